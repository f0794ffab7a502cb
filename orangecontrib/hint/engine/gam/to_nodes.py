"""Conversion of a fitted scorecard to hierarchy nodes over the original columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..assembly.nodes import ConceptSpec
from ..data.examples import Examples
from ..data.feature import Feature
from ..data.huber_loss import HuberLoss
from ..data.intervals import format_interval_labels, with_merged_intervals
from ..data.losses import OrdinalLogitLoss
from ..model.lookup import Lookup
from ..model.sums import Sum, Term
from ..runtime.arrays import CODE, MISSING, Floats, Ints
from ..tree.postprocessing.isotonic import fit_isotonic
from ..tree.postprocessing.to_nodes import HierarchySpec, with_missing_value
from .curves import between, simplified, spread_over
from .interactions.tabulation import with_floor
from .regression import Block
from .scorecard import Scorecard, Subtotal
from .variables import Variable

# Pruning a knot may cost factor × training loss ** power, in nats. Higher values give straighter curves.
_KNOT_TOLERANCE_FACTOR, _KNOT_TOLERANCE_POWER = 0.003, 0.7
_QUANTILE_LEVELS = np.linspace(0, 1, 21)  # stored to display a numeric input's distribution
_MIN_GROUPING_SAVINGS = 8  # rules that a table must save to read an input through a value-grouping concept


def build_scorecard_spec(scorecard: Scorecard, examples: Examples, gains: Mapping[Variable, float]) -> HierarchySpec:
    """Convert `scorecard` to nodes. `gains` maps a concept's variable to the fraction of held-out loss it saves."""
    return _ScorecardSpecBuilder(scorecard, examples, gains).build_spec()


class _ScorecardSpecBuilder:
    def __init__(self, scorecard: Scorecard, examples: Examples, gains: Mapping[Variable, float]) -> None:
        self._scorecard, self._examples, self._gains = scorecard, examples, gains
        self._row_hessians, self._terms = with_floor(scorecard.model), scorecard.terms
        self._features = list(examples.features)
        # For each recoded column: the output code of each level, and last of a missing value.
        self._code_maps: dict[int, Ints] = {}
        self._nodes: list[ConceptSpec] = []
        self._node_indices: dict[Variable, int] = {}

    def build_spec(self) -> HierarchySpec:
        self._remap_columns()
        terms = {
            variable: self._enforce_direction(variable, self._build_term(variable, blocks))
            for variable, blocks in self._terms.items()
        }
        if isinstance(loss := self._scorecard.model.loss, HuberLoss) and not loss.is_multiplicative:
            terms = {variable: replace(term, points=term.points * loss.scale) for variable, term in terms.items()}
        node_terms = [self._add_subtotal(subtotal, terms) for subtotal in self._scorecard.subtotals]
        node_terms += [
            (self._get_or_add_node(variable), terms[variable])
            for variable in sorted(terms, key=lambda term_variable: -_compute_term_variance(terms[term_variable]))
        ]
        root = self._build_root(tuple(term for _, term in node_terms))
        x = self._examples.x.copy() if self._code_maps else self._examples.x
        for column, codes in self._code_maps.items():
            x[:, column] = codes.astype(CODE)[x[:, column]]
        examples = replace(self._examples, features=tuple(self._features), x=x)
        return HierarchySpec(examples, [*self._nodes, ConceptSpec(tuple(node for node, _ in node_terms), root)])

    def _build_root(self, terms: tuple[Term, ...]) -> Sum:
        model, classes = self._scorecard.model, tuple(self._scorecard.classes.tolist())
        loss, intercept, n_classes = model.loss, model.constant.coefficients[:, 0], len(self._examples.classes)
        if isinstance(loss, HuberLoss):
            intercept = (
                intercept + np.log(loss.scale) if loss.is_multiplicative else loss.offset + loss.scale * intercept
            )
            return Sum("factors" if loss.is_multiplicative else "identity", terms, intercept, is_root=True)
        if not isinstance(loss, OrdinalLogitLoss):
            return Sum("softmax", terms, intercept, n_classes, classes, is_root=True)
        thresholds = OrdinalLogitLoss.compute_thresholds(model.extras)
        mean_threshold = thresholds.mean()
        return Sum(
            "thresholds",
            terms,
            intercept - mean_threshold,
            n_classes,
            classes,
            tuple((thresholds - mean_threshold).tolist()),
            True,
        )

    def _add_subtotal(self, subtotal: Subtotal, terms: dict[Variable, Term]) -> tuple[int, Term]:
        """Add the node of `subtotal`, pop its members from `terms`, and return its index and its pass-through term."""
        node_terms = [
            self._add_subtotal(member, terms)
            if isinstance(member, Subtotal)
            else (self._get_or_add_node(member), terms.pop(member))
            for member in subtotal.members
            if isinstance(member, Subtotal) or member in terms
        ]
        intercept = np.zeros(self._scorecard.model.loss.n_scores)
        table = Sum("identity", tuple(term for _, term in node_terms), intercept)
        node = self._add_node(ConceptSpec(tuple(node for node, _ in node_terms), table, subtotal.name))
        return node, Term("subtotal", np.empty((0, len(intercept))), np.empty(0))

    def _remap_columns(self) -> None:
        """Merge intervals that no table distinguishes, and add a missing value where it has points or a rule."""
        axes: dict[Variable, list[Ints]] = defaultdict(list)
        pending = list(self._terms)
        for variable in pending:
            for child, axis in zip(*variable.grid[:2], strict=True) if variable.grid else ():
                axes[child].append(axis)
                pending.append(child)
        for variable in dict.fromkeys(pending):
            if (column := variable.column) is None:
                continue
            feature, codes = self._features[column], np.arange(variable.n_levels)
            has_missing_value = any(axis[-1] != MISSING for axis in axes[variable])
            if variable.numbers is None:
                has_missing_value |= any(block.kind == "blank" for block in self._terms.get(variable, ()))
            elif axes[variable]:
                codes = np.append(0, np.diff(np.array(axes[variable])[:, :-1]).any(0).cumsum())
                feature = with_merged_intervals(feature, codes, self._examples.columns[column].show)
            else:
                continue
            self._features[column] = (
                with_missing_value(feature, self._examples, column) if has_missing_value else feature
            )
            self._code_maps[column] = np.append(codes, codes.max() + 1 if has_missing_value else MISSING)

    def _build_term(self, variable: Variable, blocks: Sequence[Block]) -> Term:
        points, weights = sum(block.points for block in blocks).astype(float), variable.weights  # type: ignore[union-attr]
        if variable.grid:
            memberships, coefficients = variable.grid.memberships(), sum(block.coefficients for block in blocks)
            support = memberships @ weights
            return Term("values", coefficients.T - np.average(coefficients.T, 0, support), support)  # type: ignore[union-attr]
        means = np.array([variable.totals(score_points * weights) for score_points in points]).T / (
            variable.masses[:, None] + 1e-12
        )
        if variable.numbers is None:
            assert variable.column is not None
            n_values = len(self._features[variable.column].values)
            return Term("values", means[:n_values], variable.masses[:n_values])
        tolerance = _KNOT_TOLERANCE_FACTOR * self._scorecard.model.training_loss**_KNOT_TOLERANCE_POWER
        knots, knot_points = simplified(variable, points, self._row_hessians, tolerance)
        is_known = ~np.isnan(variable.amounts)
        support = spread_over(knots, *between(knots, variable.amounts[is_known]), weights[is_known])
        if any(block.kind == "blank" for block in blocks):
            knot_points, support = np.vstack([knot_points, means[-1]]), np.append(support, variable.masses[-1])
        if variable.column is not None:
            self._update_numeric_feature(variable, knots)
        return Term("curve", knot_points, support, knots)

    def _enforce_direction(self, variable: Variable, term: Term) -> Term:
        """Return `term` with its points made monotonic by isotonic regression, if `variable` is constrained."""
        if not variable.direction:
            return term
        points, known_slice = term.points.copy(), slice(variable.n_levels if term.knots is None else len(term.knots))
        points[known_slice, 0] = fit_isotonic(points[known_slice, 0], term.support[known_slice], [variable.direction])
        return replace(term, points=points)

    def _update_numeric_feature(self, variable: Variable, knots: Floats) -> None:
        """Store the feature's quantiles. If no table reads it, use `knots` as its cuts."""
        assert variable.column is not None
        column, feature = variable.column, self._features[variable.column]
        if column not in self._code_maps or (not feature.cuts and feature.quantiles):
            cuts, is_known = tuple(knots.tolist()), ~np.isnan(variable.amounts)
            bin_indices = np.searchsorted(knots, variable.amounts[is_known], "right")
            bin_weights = np.bincount(bin_indices, variable.weights[is_known], len(cuts) + 1) + 1e-9
            labels = format_interval_labels(cuts, self._examples.columns[column].show)
            feature = Feature(feature.name, labels, tuple((bin_weights / bin_weights.sum()).tolist()), cuts)
            fine_cuts = np.array(self._examples.features[column].cuts)
            self._code_maps[column] = np.append(np.searchsorted(knots, np.append(-np.inf, fine_cuts), "right"), MISSING)
        self._features[column] = replace(feature, quantiles=_compute_quantiles(variable))

    def _get_or_add_node(self, variable: Variable) -> int:
        if variable.column is not None:
            return variable.column
        if variable not in self._node_indices:
            inputs, table = self._build_table(variable) if variable.grid else self._build_index(variable)
            self._node_indices[variable] = self._add_node(
                ConceptSpec(inputs, table, variable.name, self._gains.get(variable))
            )
        return self._node_indices[variable]

    def _add_node(self, node: ConceptSpec) -> int:
        self._nodes.append(node)
        return len(self._features) + len(self._nodes) - 1

    def _build_index(self, variable: Variable) -> tuple[tuple[int, ...], Sum]:
        """Return the input nodes and the linear combination or product that define the index `variable`."""
        assert variable.formula is not None
        is_product, operands = variable.formula
        for operand, _ in operands:
            if not self._features[self._get_or_add_node(operand)].quantiles:
                self._update_numeric_feature(operand, np.empty(0))
        terms = tuple(
            Term("coefficient", np.array([[coefficient]]), variable.masses[:-1].sum()[None])
            for _, coefficient in operands
        )
        index = Sum("product" if is_product else "identity", terms, np.zeros(1), quantiles=_compute_quantiles(variable))
        return tuple(self._get_or_add_node(operand) for operand, _ in operands), index

    def _build_table(self, variable: Variable) -> tuple[tuple[int, ...], Lookup]:
        """Return the input nodes and the lookup table of `variable`, adding value-grouping nodes that save rules."""
        assert variable.grid is not None
        inputs, outputs = [], variable.grid.outputs
        for position, (child, axis) in enumerate(zip(*variable.grid[:2], strict=True)):
            node, size = self._get_or_add_node(child), outputs.shape[position]
            codes = (
                np.append(np.arange(child.n_levels), MISSING) if child.column is None else self._code_maps[child.column]
            )
            # If only another term gives missing entries a value, map that value to this axis's most frequent index.
            axis_indices = np.full(codes.max() + 1, child.shares_on(axis, size).argmax())
            is_mapped = (codes != MISSING) & (axis != MISSING)
            axis_indices[codes[is_mapped]] = axis[is_mapped]
            if (
                not variable.name
                and outputs.size // size * (len(axis_indices) - size) >= len(axis_indices) + _MIN_GROUPING_SAVINGS
            ):
                node = self._add_node(ConceptSpec((node,), Lookup(axis_indices.shape, size, axis_indices)))
            else:
                outputs = outputs.take(axis_indices, position)
            inputs.append(node)
        return tuple(inputs), Lookup(outputs.shape, variable.n_levels, outputs.ravel())


def _compute_term_variance(term: Term) -> float:
    return float(np.average((term.points - term.mean_points) ** 2, 0, term.support + 1e-300).sum())


def _compute_quantiles(variable: Variable) -> tuple[float, ...]:
    is_finite = np.isfinite(variable.amounts)
    if not is_finite.any():
        return (0.0,) * len(_QUANTILE_LEVELS)
    quantiles = np.quantile(
        variable.amounts[is_finite], _QUANTILE_LEVELS, method="inverted_cdf", weights=variable.weights[is_finite]
    )
    return tuple(quantiles.tolist())
