"""Approximation of sums by tables. Terms are added pairwise, and each partial sum is quantized into *grades*."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from Orange.data.util import get_unique_names, get_unique_names_duplicates

from ...engine.data.feature import Feature
from ...engine.dataset import Column
from ...engine.errors import InputError
from ...engine.interpretation.sums.formatting import MISSING_LABEL, get_score_names
from ...engine.interpretation.sums.notation import format_number
from ...engine.model.hierarchy import Concept, Hierarchy
from ...engine.model.lookup import Lookup
from ...engine.model.sums import Term
from ...engine.runtime.arrays import CODE, Floats, Ints
from ...engine.runtime.monitor import Monitor
from ..limits import MAX_TABLE_RULES, MAX_VALUES
from .intervals import compute_effect_scale, compute_symmetric_log, refine_discretization

_MAX_AXIS_SIZE = math.isqrt(MAX_TABLE_RULES)
_LLOYD_ITERATIONS = 20
# Below the 1% quantile of the maximum class score, where a class rarely wins, grades are ten times as wide.
_MIN_ARGMAX_PROBABILITY, _LOW_SCORE_SCALE = 0.01, 0.1
_MIN_PROBABILITY = 1e-6  # added to each combination, since the independence assumption may underestimate it


class GradedNode(NamedTuple):
    """A node of the export, with the number that each of its values represents."""

    name: str
    centers: Floats  # (values,)
    probabilities: Floats  # (values,), assuming independent inputs

    @property
    def variance(self) -> float:
        return float(self.probabilities @ (self.centers - self.probabilities @ self.centers) ** 2)


def grade_sums(hierarchy: Hierarchy, columns: Iterable[Column], n_grades: int, monitor: Monitor) -> Hierarchy:
    """Return `hierarchy` with each sum replaced by tables that quantize partial sums into `n_grades` grades.

    A numeric output becomes one graded output per score.
    """
    return _SumGrader(hierarchy, columns, n_grades).grade_hierarchy(monitor)


class _SumGrader:
    def __init__(self, hierarchy: Hierarchy, columns: Iterable[Column], n_grades: int) -> None:
        self.hierarchy, self.n_grades = hierarchy, n_grades
        self.nodes: dict[str, Feature | Concept] = {feature.name: feature for feature in hierarchy.features}
        self.used_names = set(hierarchy.positions)
        self.graded_nodes: dict[str, list[GradedNode]] = {}  # per continuous feature and numeric sum, one per score
        self.coarse_table_names: dict[str, str] = {}  # per refined feature: the table that restores its intervals
        columns_by_name = {column.name: column for column in columns}
        for feature in hierarchy.continuous_features:
            self._discretize_feature(feature, columns_by_name[feature.name])

    def grade_hierarchy(self, monitor: Monitor) -> Hierarchy:
        for index, concept in enumerate(self.hierarchy.concepts):
            monitor.report_progress(index / len(self.hierarchy.concepts))
            if concept.kind == "table":
                self.nodes[concept.name] = replace(
                    concept, inputs=tuple(self.coarse_table_names.get(n, n) for n in concept.inputs)
                )
            elif concept.values:
                self._add_decision_tables(concept)
            elif concept.sum.is_index:
                self.graded_nodes[concept.name] = [self._grade_index(concept)]
            else:
                self.graded_nodes[concept.name] = self._grade_totals(concept)
        outputs: list[str] = []
        for name in self.hierarchy.outputs:
            outputs += (
                [graded_node.name for graded_node in self.graded_nodes[name]] if name in self.graded_nodes else [name]
            )
        features = tuple(node for node in self.nodes.values() if isinstance(node, Feature))
        concepts = tuple(node for node in self.nodes.values() if isinstance(node, Concept))
        return replace(self.hierarchy, features=features, concepts=concepts, outputs=tuple(outputs)).below(outputs)

    def _discretize_feature(self, feature: Feature, column: Column) -> None:
        """Refine the cuts of `feature`, and add a table that restores its original intervals if they are used."""
        fine_feature, centers, is_read_by_value = refine_discretization(self.hierarchy, feature, column, self.n_grades)
        self.nodes[feature.name] = fine_feature
        self.graded_nodes[feature.name] = [GradedNode(feature.name, centers, np.array(fine_feature.proportions))]
        if is_read_by_value:
            missing_code = len(feature.values) - 1 if feature.missing_is_value else np.argmax(feature.proportions)
            codes = np.where(np.isnan(centers), missing_code, np.searchsorted(feature.cuts or (), centers, "right"))
            name = self.coarse_table_names[feature.name] = self._allocate_name(f"{feature.name} (grouped)")
            self._add_table(name, [feature.name], feature.values, codes)

    def _convert_term(self, name: str, term: Term, score_index: int) -> GradedNode:
        """Return the node that provides input `name`, with the points of `term` for `score_index` as its centers."""
        if term.form == "values":
            weights = term.support + 1e-300
            return GradedNode(
                self.coarse_table_names.get(name, name), term.points[:, score_index], weights / weights.sum()
            )
        if term.form == "subtotal":
            return self.graded_nodes[name][score_index]
        node = self.graded_nodes[name][0]
        return node._replace(centers=term.interpolate_points(node.centers)[:, score_index])

    def _convert_terms(self, concept: Concept, score_index: int) -> list[GradedNode]:
        return [
            self._convert_term(name, term, score_index)
            for name, term in zip(concept.inputs, concept.sum.terms, strict=True)
        ]

    def _grade_index(self, concept: Concept) -> GradedNode:
        """Add the tables that approximate the index `concept`, and return the top one."""
        is_product = concept.sum.link == "product"
        operation = np.multiply if is_product else np.add
        with np.errstate(all="ignore"):  # division by zero gives inf or NaN, and a curve accepts both
            operands = [
                operand._replace(centers=(np.power if is_product else np.multiply)(operand.centers, term.points[0, 0]))
                for term, (operand,) in zip(
                    concept.sum.terms, map(self.graded_nodes.__getitem__, concept.inputs), strict=True
                )
            ]
            operands = [self._limit_value_count(operand) for operand in operands]
            while len(operands) > 2:
                pair, operands = operands[:2], operands[2:]
                values = _combine_centers(pair, operation)
                scale = compute_symmetric_log(values) if is_product else values
                name = self._allocate_name(f"{concept.name}: part")
                operands.insert(0, self._add_grade_table(name, pair, values, self.n_grades, scale))
            values = _combine_centers(operands, operation) + (0 if is_product else concept.sum.intercept[0])
            return self._add_grade_table(
                concept.name,
                operands,
                values,
                self.n_grades,
                compute_effect_scale(self.hierarchy, concept.name, values),
            )

    def _grade_totals(self, concept: Concept) -> list[GradedNode]:
        """Add the tables that approximate each score of `concept`, and return the top one per score."""
        totals = []
        for score_index, label in enumerate(get_score_names(self.hierarchy, concept)):
            name = self._allocate_name(f"{concept.name} ({label})") if label else concept.name
            operands = self._reduce_operands(name, self._convert_terms(concept, score_index))
            totals.append(
                self._add_grade_table(
                    name, operands, _combine_centers(operands) + concept.sum.intercept[score_index], self.n_grades
                )
            )
        return totals

    def _reduce_operands(self, name: str, operands: list[GradedNode]) -> list[GradedNode]:
        """Add `operands` pairwise until the remaining ones fit in one table, and return those.

        The lowest variances are added first, so that small terms are not lost in the quantization of large ones.
        """
        operands = [self._limit_value_count(operand) for operand in operands] if len(operands) > 1 else operands
        while len(operands) > 2 and not self._can_share_table(operands):
            first, second, *operands = sorted(operands, key=lambda operand: operand.variance)
            pair = [first, second]
            operands.append(
                self._add_grade_table(self._allocate_name(f"{name}: part"), pair, _combine_centers(pair), self.n_grades)
            )
        return operands

    def _can_share_table(self, operands: Sequence[GradedNode]) -> bool:
        return math.prod(len(operand.centers) for operand in operands) <= self.n_grades**2

    def _limit_value_count(self, operand: GradedNode) -> GradedNode:
        """Quantize `operand` if it has more than `_MAX_AXIS_SIZE` values."""
        if len(operand.centers) <= _MAX_AXIS_SIZE:
            return operand
        return self._add_grade_table(
            self._allocate_name(f"{operand.name} (graded)"), [operand], operand.centers, self.n_grades
        )

    def _add_decision_tables(self, concept: Concept) -> None:
        """Add the tables that predict the class of the sum `concept`."""
        table = concept.sum
        operands_by_score = [self._convert_terms(concept, score_index) for score_index in range(table.n_scores)]
        if table.n_scores == 1:
            operands_by_score = [self._reduce_operands(concept.name, operands_by_score[0])]
        elif any(term.form == "subtotal" for term in table.terms) or not (
            len(table.terms) == 1 or self._can_share_table(operands_by_score[0])
        ):
            self._add_argmax_tables(concept)
            return
        totals = np.column_stack([_combine_centers(operands) for operands in operands_by_score]) + table.intercept
        self._add_table(
            concept.name,
            [operand.name for operand in operands_by_score[0]],
            concept.values,
            table.predict_classes(totals),
        )

    def _add_argmax_tables(self, concept: Concept) -> None:
        """Add a chain of tables that compute the running argmax of the class scores as (class, grade) pairs."""
        if concept.sum.costs is not None:
            raise InputError("DEXi cannot hold the costs of this scorecard. Save the model without its costs.")
        classes = concept.sum.classes
        first, *others = self._coarsen_totals(self._grade_totals(concept))
        best_name, centers, best_classes = first.name, first.centers, np.full(len(first.centers), classes[0])
        for class_index, candidate in zip(classes[1:], others, strict=True):
            keeps_best = centers[:, None] >= candidate.centers
            argmax_indices = np.where(
                keeps_best, np.arange(len(centers))[:, None], len(centers) + np.arange(len(candidate.centers))
            )
            centers = np.r_[centers, candidate.centers]
            best_classes = np.r_[best_classes, [class_index] * len(candidate.centers)]
            if candidate is others[-1]:
                self._add_table(
                    concept.name, [best_name, candidate.name], concept.values, best_classes[argmax_indices.ravel()]
                )
                return
            used_indices, codes = np.unique(argmax_indices.ravel(), return_inverse=True)
            centers = centers[used_indices]
            best_classes = best_classes[used_indices]
            name = self._allocate_name(f"{concept.name}: best so far")
            labels = [
                f"{concept.values[code]} at {label}"
                for code, label in zip(best_classes, _format_grade_labels(centers), strict=True)
            ]
            self._add_table(name, [best_name, candidate.name], labels, codes)
            best_name = name

    def _coarsen_totals(self, totals: list[GradedNode]) -> list[GradedNode]:
        """Requantize `totals` so that the running argmax fits in `MAX_VALUES`, most finely where a class can win."""
        n_grades = max(1, MAX_VALUES // (len(totals) - 1))  # the running argmax has a value per class and grade
        if n_grades >= self.n_grades:
            return totals
        levels = np.sort(np.concatenate([total.centers for total in totals]))
        max_cdf = np.prod([(total.centers <= levels[:, None]) @ total.probabilities for total in totals], 0)
        floor = levels[np.searchsorted(max_cdf, _MIN_ARGMAX_PROBABILITY)]
        scales = [np.maximum(total.centers - floor, (total.centers - floor) * _LOW_SCORE_SCALE) for total in totals]
        return [
            self._add_grade_table(
                self._allocate_name(f"{total.name}, coarsely"), [total], total.centers, n_grades, scale
            )
            for total, scale in zip(totals, scales, strict=True)
        ]

    def _add_grade_table(
        self, name: str, operands: Sequence[GradedNode], values: Floats, n_grades: int, scale: Floats | None = None
    ) -> GradedNode:
        """Add table `name`, which quantizes `values` into at most `n_grades` grades, plus one for NaN.

        `values` has one entry per combination of `operands`. It is clustered by `scale`, which defaults to `values`.
        """
        probabilities = (
            reduce(np.multiply.outer, [operand.probabilities for operand in operands], np.ones(())).ravel()
            + _MIN_PROBABILITY
        )
        is_known = ~np.isnan(values)
        values = _clip_infinite(values)
        codes = np.zeros(len(values), int)
        if is_known.any():
            positions = values if scale is None else _clip_infinite(scale)
            codes[is_known] = _cluster_values(positions[is_known], probabilities[is_known], n_grades)
            codes[~is_known] = codes.max() + 1
        grade_weights = np.bincount(codes, probabilities)
        centers = np.bincount(codes, probabilities * values) / grade_weights
        self._add_table(name, [operand.name for operand in operands], _format_grade_labels(centers), codes)
        return GradedNode(name, centers, grade_weights / grade_weights.sum())

    def _add_table(self, name: str, inputs: Sequence[str], values: Sequence[str], codes: Ints) -> None:
        """Add table `name` with outputs `codes`. A node that is repeated in `inputs` becomes a single axis."""
        unique_inputs = tuple(dict.fromkeys(inputs))
        shape = tuple(len(self.nodes[child].values) for child in unique_inputs)
        grid = codes.reshape([shape[unique_inputs.index(child)] for child in inputs])
        indices = np.indices(shape, sparse=True)
        outputs = np.ravel(grid[tuple(indices[unique_inputs.index(child)] for child in inputs)]).astype(CODE)
        labels = tuple(get_unique_names_duplicates(list(values)))
        self.nodes[name] = Concept(name, labels, unique_inputs, Lookup(shape, len(labels), outputs))

    def _allocate_name(self, proposed_name: str) -> str:
        name = (
            get_unique_names(list(self.used_names), proposed_name)
            if proposed_name in self.used_names
            else proposed_name
        )
        self.used_names.add(name)
        return str(name)


def _combine_centers(operands: Sequence[GradedNode], operation: np.ufunc = np.add) -> Floats:
    """Apply `operation` to every combination of the centers of `operands`, in rule order."""
    return np.ravel(
        reduce(operation.outer, [operand.centers for operand in operands], np.array(float(operation.identity)))
    )


def _clip_infinite(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.asarray(values.clip(finite.min(), finite.max())) if len(finite) else values


def _cluster_values(positions: Floats, probabilities: Floats, n_grades: int) -> Ints:
    """Return a grade for each of `positions` by weighted 1-D k-means (Lloyd's algorithm), in ascending order.

    The initial grades have a density proportional to the cube root of the data's, which is asymptotically optimal.
    """
    unique_positions, codes = np.unique(positions, return_inverse=True)
    if len(unique_positions) <= n_grades:
        return codes
    weights = np.bincount(codes, probabilities)
    cumulative_density = np.cumsum(np.cbrt(weights * np.gradient(unique_positions) ** 2))
    grades = np.minimum(cumulative_density / cumulative_density[-1] * n_grades, n_grades - 1).astype(int)
    for _ in range(_LLOYD_ITERATIONS):
        grades = np.unique(grades, return_inverse=True)[1]
        centers = np.bincount(grades, weights * unique_positions) / np.bincount(grades, weights)
        grades = np.searchsorted(centers[:-1] / 2 + centers[1:] / 2, unique_positions)
    return np.asarray(np.unique(grades, return_inverse=True)[1][codes])


def _format_grade_labels(centers: Floats) -> list[str]:
    return [MISSING_LABEL if np.isnan(center) else f"≈ {format_number(float(f'{center:.3g}'))}" for center in centers]
