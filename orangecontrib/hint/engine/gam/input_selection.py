"""The columns that a scorecard starts from, as many as its budget of work allows."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..data.examples import Examples, find_uninformative_features
from ..data.intervals import compute_mid_ranks
from ..data.targets import CategoricalTarget, compute_information_gain
from ..runtime.monitor import Monitor
from .basis import MAX_LABELS, N_CURVE_COLUMNS, main_blocks
from .interactions.indexes import near_copies
from .regression import Block
from .variables import Variable

# A step of the fit takes rows × scores × columns² operations. More columns read more inputs, and bend more curves.
_MAX_OPERATIONS, _LEAST_COLUMNS, _MOST_COLUMNS = 1.5e10, 250, 800
_ROWS_PER_BENDING_INPUT = 2.5  # with fewer, the curves of so many inputs follow the noise
_SCREENING_BINS = 3  # in which a number is set against the target: more find turns, and drown a weak trend
_TWIN = 0.9999  # the correlation from which a number adds nothing to an earlier one, but perhaps their difference


class Inputs(NamedTuple):
    variables: dict[int, Variable]  # every column that may be read
    scored: dict[Variable, bool]  # those that start with points, and whether each may bend
    near_copies: list[tuple[Variable, Variable]]
    twins: set[Variable]
    selection_bias: float  # nats that each scored one may gain by having been picked from more, with a margin

    def blocks(self) -> list[Block]:
        return [block for variable, may_bend in self.scored.items() for block in main_blocks(variable, may_bend)]


def choose_inputs(sample: Examples, needed: Collection[int], searched: Collection[int], monitor: Monitor) -> Inputs:
    """The strongest columns get a line first, and then a bend while there is room. Those `needed` get both."""
    unread = find_uninformative_features(sample, missing_is_value=True)
    strengths = {}
    for column, feature in enumerate(sample.features):
        monitor.report_progress(0)
        if column in needed or column not in unread:
            strengths[column] = math.inf if column in needed else _strength(sample, column, feature.cuts is not None)
    n_scores = len(sample.classes) if len(sample.classes) > 2 else 1
    room = np.clip(math.sqrt(_MAX_OPERATIONS / len(sample.y) / n_scores), _LEAST_COLUMNS, _MOST_COLUMNS)
    chosen, bending = list[int](), set[int]()
    for column in sorted(strengths, key=lambda column: -strengths[column]):
        size = len(sample.features[column].values)
        width = 1 if sample.features[column].cuts is not None or size == 2 else min(size, MAX_LABELS)
        if width <= room or column in needed or not chosen:
            chosen.append(column)
            room -= width
    has_rows = len(sample.y) >= _ROWS_PER_BENDING_INPUT * len(chosen)
    for column in chosen:
        if sample.features[column].cuts is not None and ((has_rows and room >= N_CURVE_COLUMNS) or column in needed):
            bending.add(column)
            room -= min(N_CURVE_COLUMNS, len(sample.features[column].values) - 2)
    variables = {column: _variable(sample, column) for column in sorted({*chosen, *searched} & strengths.keys())}
    copies = near_copies([variable for column, variable in variables.items() if column not in needed])
    twins = {second for correlation, _, second in copies if correlation > _TWIN}
    scored = {own: column in bending for column, own in variables.items() if column in chosen and own not in twins}
    bias = 2 * math.log(len(strengths) / len(chosen)) if chosen else 0.0
    return Inputs(variables, scored, [(first, second) for _, first, second in copies], twins, bias)


def _variable(sample: Examples, column: int) -> Variable:
    feature = sample.features[column]
    numbers = None if feature.cuts is None else sample.get_raw_column(column)
    direction = sample.columns[column].direction
    return Variable(sample.x[:, column], len(feature.values), sample.weights, numbers, column, direction=direction)


def _strength(sample: Examples, column: int, is_numeric: bool) -> float:
    """How clearly the target differs between its values, in standard deviations above chance."""
    codes, shares = sample.x[:, column], np.array(sample.features[column].proportions)
    if is_numeric and len(shares) > 4 * _SCREENING_BINS:
        codes = np.append((compute_mid_ranks(shares) * _SCREENING_BINS).astype(int), -1)[codes]
    target = CategoricalTarget(len(sample.classes))
    statistics = target.compute_statistics(codes, int(codes.max()) + 1, sample.y, sample.weights)
    freedom = (np.count_nonzero(statistics.any(1)) - 1) * (np.count_nonzero(statistics.any(0)) - 1)
    return (2 * compute_information_gain(target, statistics) - freedom) / math.sqrt(2 * freedom + 1)
