"""Where a scorecard's errors point: to a jump in a curve, to a box, or to an index."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from ...inputs.interactions import compute_interaction_scores
from ...runtime.arrays import CODE, Floats, compute_offsets
from ..basis import main_blocks, of_levels
from ..regression import Block, Regression
from ..variables import Formula, Variable
from . import indexes
from .boxes import Box, BoxSide, best_step, best_subset, coarse_conditions, refined, scan
from .codes import grouped_levels, may_hold_codes
from .selection import Proposal

# Nats of evidence. Higher prices show fewer concepts, which recur more surely; lower ones predict a little better.
_CLAIM_PRICE = 1.5  # for saying that some columns act together, beyond the log of the number of such sets
_CLAIM_SHARE = 0.001  # and this share of the loss, since on a long table even a trifle is significant
_BOX_PRICE = 2.0  # for each box, beyond naming its conditions
_RIVAL_PRICE = 1.0  # for a wider box that came with another
_STEP_PRICE = 2.5  # for a jump in a curve, beyond naming its place
_INDEX_PRICE = 3.0  # for picking a formula
_CODES_PRICE = 4.0  # for grouping the values of a column
_NATS_PER_CODE = 0.4  # for each bit that says in which group a code is
_BOX_VARIANCE, _STEP_VARIANCE, _INDEX_VARIANCE = 2.0, 4.0, 0.3  # squared logits, as first guesses

# The work of a round. More finds concepts in fewer rounds, and more of the marginal ones.
_MAX_CONDITIONS = 4  # in a box: each doubles the boxes that it is compared with
_MAX_HOSTS, _MAX_BOXES, _MAX_FORMULAS, _MAX_STEPS, _MAX_PATTERNS = 150, 30, 6, 12, 12
_MAX_PATTERN_CELLS = 400
_KEPT_CURVES = 4 * _MAX_FORMULAS  # those of two rounds
_MAX_SCANNED_SCORES = 3  # with more classes, only so many main directions of the errors are scanned
# What is weaker in a scan is not looked at closely: chi-squares beyond their freedom, and standard deviations.
_LEAST_BOX, _LEAST_STEP, _LEAST_PATTERN = 9, 4, 5
# After the strongest few, a set of variables is looked at again only if the call for it has grown by this factor.
_ALWAYS_LOOKED_AT, _LOUDER = 8, 1.2


class ConceptProposer:
    """Proposes terms over some variables: jumps for all of `numeric`, and concepts among `joinable`."""

    def __init__(
        self,
        model: Regression,
        numeric: Sequence[Variable],
        joinable: Sequence[Variable],
        with_indexes: bool = True,
        near_copies: Sequence[tuple[Variable, Variable]] = (),
    ) -> None:
        self._model, self._numeric = model, numeric
        by_variable = {variable: own for variable in joinable if (own := coarse_conditions(variable))}
        self._variables = list(by_variable)
        self._conditions = [condition for own in by_variable.values() for condition in own]
        self._starts = compute_offsets([len(own) for own in by_variable.values()])
        self._indicators = np.array([condition.by_row() for condition in self._conditions], np.float32)
        self._measured = [
            v for v in self._variables if v.numbers is not None and v.n_levels >= indexes.LEAST_LEVELS and with_indexes
        ]
        self._many_valued = [
            own for own in self._variables if own.numbers is None and 2 < own.n_levels < _MAX_PATTERN_CELLS / 3
        ]
        self._coded = [own for own in dict.fromkeys([*numeric, *joinable]) if may_hold_codes(own)]
        self._calls: dict[frozenset[Variable], float] = {}
        self._joints: dict[tuple[Variable, Variable], Variable] = {}
        # The same pairs and formulas come up round after round.
        self._binned, self._curve = cache(indexes.binned_formulas), lru_cache(_KEPT_CURVES)(_index_curve)
        self._near_copies = list(near_copies[:_MAX_FORMULAS])

    def claim_price(self, n_leaves: int) -> float:
        n_sets = math.comb(max(len(self._variables), n_leaves), n_leaves)
        return _CLAIM_PRICE + math.log(n_sets) + _CLAIM_SHARE * self._model.training_loss

    def propose(self) -> list[Proposal]:
        self._slopes, self._informations = _main_directions(self._model)
        owners = list(dict.fromkeys(block.owner for block in self._model.blocks))
        formulas = [owner for owner in owners if isinstance(owner, Variable) and owner.formula]
        proposals = list(self._steps([*self._numeric, *formulas]))
        proposals += self._codes()
        if len(self._variables) > 1:
            boxes = [owner for owner in owners if isinstance(owner, Box) and len(owner.leaves) > 1]
            pairings = self._pairings(boxes, formulas)
            proposals += self._boxes([pair for pair in pairings if not pair[0].conditions[0].variable.formula], owners)
            proposals += self._patterns(owners)
            proposals += self._indexes(pairings, formulas)
        return proposals

    def _steps(self, variables: Sequence[Variable]) -> Iterator[Proposal]:
        steps = [(*best_step(v, self._slopes, self._informations), v) for v in variables if v.n_levels > 2]
        for statistic, above, variable in sorted(steps, key=lambda step: -step[0])[:_MAX_STEPS]:
            if statistic > _LEAST_STEP + len(self._slopes):
                block = of_levels(variable, "step", above[None], _STEP_VARIANCE)
                block.price = _STEP_PRICE
                yield Proposal(
                    block,
                    _STEP_PRICE + math.log((variable.n_levels - 1) * len(variables)) / 2,
                )

    def _codes(self) -> Iterator[Proposal]:
        """Tables that group the values of one column: whole numbers that are codes, or labels too many to score."""
        for variable in self._coded:
            if table := grouped_levels(variable, self._model):
                price = _CODES_PRICE + _NATS_PER_CODE * variable.n_levels * math.log2(table.n_levels)
                yield Proposal(main_blocks(table)[0], price, (), variable.leaves)
        self._coded = []

    def _pairings(self, boxes: Sequence[Box], formulas: Sequence[Variable]) -> list[tuple[Box, BoxSide]]:
        """The pairs of a host and a condition that interact most, the strongest first, and one for each two."""
        hosts = [Box((condition,)) for condition in self._conditions]
        families = [[Box((condition,)) for condition in coarse_conditions(index)] for index in formulas]
        families += [_corners(box) for box in boxes[::-1] if len(box.conditions) < _MAX_CONDITIONS]
        families = [
            own
            for own, end in zip(families, compute_offsets(list(map(len, families))), strict=False)
            if end < _MAX_HOSTS and own
        ]
        starts = np.append(self._starts[:-1], len(hosts) + compute_offsets(list(map(len, families))))
        more = [host for own in families for host in own]
        indicators = np.concatenate([self._indicators, *(host.by_row()[None] for host in more)])
        statistics = scan(indicators, self._indicators, self._slopes, self._informations)
        best = np.maximum.reduceat(np.maximum.reduceat(statistics, starts[:-1], 0), self._starts[:-1], 1)
        best[np.tril_indices(len(self._variables))] = 0
        pairings, hosts = list[tuple[Box, BoxSide]](), hosts + more
        for place in np.argsort(-best, axis=None, kind="stable")[: 2 * _MAX_BOXES]:
            line, column = divmod(int(place), best.shape[1])
            if best[line, column] < _LEAST_BOX + len(self._slopes):
                break
            part = statistics[starts[line] : starts[line + 1], self._starts[column] : self._starts[column + 1]]
            host, guest = divmod(int(part.argmax()), part.shape[1])
            box, side = hosts[starts[line] + host], self._conditions[self._starts[column] + guest]
            variables = frozenset(own.variable for own in (*box.conditions, side))
            if len(pairings) < _ALWAYS_LOOKED_AT or best[line, column] > _LOUDER * self._calls.get(variables, 0.0):
                pairings.append((box, side))
                self._calls[variables] = best[line, column]
        return pairings

    def _boxes(self, pairings: Sequence[tuple[Box, BoxSide]], owners: Sequence[object]) -> Iterator[Proposal]:
        present = {frozenset(owner.conditions) for owner in owners if isinstance(owner, Box)}
        seen = set(present)
        for host, guest in pairings[:_MAX_BOXES]:
            box = refined(host, guest, self._slopes, self._informations)
            if frozenset(box.conditions) not in seen:
                seen.add(frozenset(box.conditions))
                yield self._box_proposal(box, present)

    def _patterns(self, owners: Sequence[object]) -> Iterator[Proposal]:
        """Sets of combinations of two nominal variables that form no box, such as those in which the two are equal."""
        if len(nominal := self._many_valued) < 2:
            return
        codes, sizes = np.array([own.codes for own in nominal], CODE), np.array([own.n_levels for own in nominal])
        residuals = self._slopes[-1] / np.sqrt(
            self._informations[-1].mean() * np.maximum(self._model.loss.weights, 1) + 1e-30
        )
        strengths = {
            (nominal[other], nominal[one]): strength
            for one in range(1, len(nominal))
            for other, strength in enumerate(
                compute_interaction_scores(
                    codes[one], sizes[one], codes[:one], sizes[:one], residuals.astype(np.float32)
                )
            )
            if strength > _LEAST_PATTERN and sizes[one] * sizes[other] <= _MAX_PATTERN_CELLS
        }
        for pair in sorted(strengths, key=lambda pair: -strengths[pair])[:_MAX_PATTERNS]:
            if pair not in self._joints:
                self._joints[pair] = Variable.of_pair(*pair)
            box = Box((best_subset(self._joints[pair], self._slopes[-1], self._informations[-1]),))
            if box not in owners:
                yield self._box_proposal(box, set())

    def _box_proposal(self, box: Box, present: set[frozenset[BoxSide]]) -> Proposal:
        """A box must say more than its wider boxes do, or it would take credit for a jump or a smaller concept."""
        rivals = [
            _box_block(wider, _RIVAL_PRICE)
            for wider in box.wider()
            if frozenset(wider.conditions) not in present and not self._is_a_main_effect(wider)
        ]
        price = _BOX_PRICE + sum(condition.choice for condition in box.conditions)
        return Proposal(_box_block(box, _BOX_PRICE), price, rivals, box.leaves, self.claim_price(len(box.leaves)))

    def _is_a_main_effect(self, box: Box) -> bool:
        """Whether the points that one variable has already can say what the box does."""
        (condition, *others), variable = box.conditions, box.conditions[0].variable
        kind = "blank" if condition.reads_blank else "values" if variable.numbers is None else "line"
        is_spanned = any(block.owner is variable and block.kind == kind for block in self._model.blocks)
        return not others and is_spanned and (kind != "line" or variable.n_levels == 2)

    def _indexes(self, pairings: Sequence[tuple[Box, BoxSide]], present: Sequence[Variable]) -> Iterator[Proposal]:
        pairs = [(host.conditions[0].variable, guest.variable) for host, guest in pairings if len(host.conditions) == 1]
        pairs = [
            (first, second)
            for first, second in pairs
            if second in self._measured
            and (first in self._measured or first.formula)
            and len(first.leaves) < len(first.leaves | second.leaves) <= indexes.MAX_PARTS
        ]
        for first, second in dict.fromkeys([*pairs[:_MAX_FORMULAS], *self._near_copies]):
            if any(index.leaves == first.leaves | second.leaves for index in present):
                continue
            for formula in indexes.best_formulas(self._binned(first, second), self._slopes, self._informations):
                index, columns = self._curve(formula)
                if columns:
                    curve = Block(index, "index", np.concatenate(columns), _INDEX_VARIANCE)
                    yield Proposal(curve, _INDEX_PRICE, (), index.leaves, self.claim_price(len(index.leaves)))
        self._near_copies = []  # their differences do not depend on the other terms


def _index_curve(formula: Formula) -> tuple[Variable, list[Floats]]:
    index = Variable.of_formula(formula)
    return index, [block.columns for block in main_blocks(index) if block.kind != "blank"]


def _corners(box: Box) -> list[Box]:
    """The box, and its neighbours with one condition turned round."""
    conditions = box.conditions
    turned = ((*conditions[:place], own.negated(), *conditions[place + 1 :]) for place, own in enumerate(conditions))
    return [box, *map(Box, turned)]


def _box_block(box: Box, price: float) -> Block:
    column, weights = box.by_row(), box.conditions[0].variable.weights
    return Block(box, "box", (column - np.float32(column @ weights / weights.sum()))[None], _BOX_VARIANCE, price)


def _main_directions(model: Regression) -> tuple[Floats, Floats]:
    """The slopes of the loss and their variances, (directions, rows). A large error counts as its own variance."""
    slopes, informations = model.gradient, model.curvature
    if len(slopes) > _MAX_SCANNED_SCORES or model.loss.free_score_fraction < 1:
        axes = np.linalg.eigh(slopes @ slopes.T)[1][:, 1:][:, -_MAX_SCANNED_SCORES:].T
        slopes, informations = axes @ slopes, axes**2 @ informations
    return slopes.astype(np.float32), ((informations + slopes**2 / model.n_draws) / 2).astype(np.float32)
