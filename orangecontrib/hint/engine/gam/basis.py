"""The blocks of columns by which one variable earns points."""

import numpy as np

from ..data.intervals import MAX_CODES, compute_mid_ranks
from ..runtime.arrays import MISSING, Floats
from .regression import Block
from .variables import Variable

# The first guess at each kind's variance, in squared logits. It matters only with few rows, or few blocks of a kind.
_VARIANCES = {
    "values": 0.3,
    "blank": 0.2,
    "concept": 2.0,
    "line": 0.2,
    "trend": 0.1,
    "log": 0.1,
    "bend": 0.05,
    "spike": 0.6,
}
SMOOTH_KINDS = ("line", "trend", "log", "bend", "index")

MAX_LABELS = 300  # values with points of their own; rarer ones get the average. Each adds a column to every step.
_LEAST_BLANKS = 2  # rows, for a blank to be tried as a value
_BLANK_PRICE = 0.3  # nats of evidence that being missing tells something
_LEAST_DEVIATION = 0.1  # of a number's range: scaled by less, the few rows of a rare flag could take any points
_WAVES = 9  # cosines in a bend: more can follow finer turns, at a column each
N_CURVE_COLUMNS = _WAVES + 2  # that a number takes to bend
_RANK_SHARE = 0.75  # of a wave's scale that follows the ranks and not the numbers: it spends the waves where rows are
_SPIKE_SHARE, _SPIKE_FACTOR = 0.015, 4  # of the rows, and of the usual share: so common a number, as 0, may be a code


def main_blocks(variable: Variable, may_bend: bool = True) -> list[Block]:
    """A nominal variable has points for each value. A number has a line, and smooth departures from it."""
    if variable.grid:
        return [_centred(variable, "concept", variable.grid.memberships())]
    blocks = [_values(variable)] if variable.numbers is None else _curve(variable, may_bend)
    if variable.direction and variable.numbers is None and variable.n_levels > 2:
        blocks.append(of_levels(variable, "line", np.linspace(-1.5, 1.5, variable.n_levels)[None]))
    if variable.masses[-1] >= _LEAST_BLANKS:
        blocks.append(_centred(variable, "blank", (variable.codes == MISSING)[None]))
        blocks[-1].price = _BLANK_PRICE
    return [block for block in blocks if block.columns.any()]


def _centred(variable: Variable, kind: str, columns: Floats) -> Block:
    columns = columns.astype(np.float32)
    columns -= (columns @ (variable.weights / variable.weights.sum()).astype(np.float32))[:, None]
    return Block(variable, kind, columns, _VARIANCES[kind])


def of_levels(variable: Variable, kind: str, by_level: Floats, variance: float | None = None) -> Block:
    """`by_level` is (columns, levels). A blank gets the average."""
    centred = np.zeros((len(by_level), variable.n_levels + 1), np.float32)
    centred[:, :-1] = by_level - (by_level @ variable.shares)[:, None]
    return Block(variable, kind, variable.by_row(centred), variance or _VARIANCES[kind])


def _values(variable: Variable) -> Block:
    if variable.n_levels == 2:
        return of_levels(variable, "values", np.array([[-1, 1]]) / np.sqrt(2))
    commonest = np.argsort(-variable.shares, kind="stable")[:MAX_LABELS]
    return of_levels(variable, "values", (commonest[:, None] == np.arange(variable.n_levels)) * 1.0)


def _curve(variable: Variable, may_bend: bool) -> list[Block]:
    """Straight in the numbers, in their ranks and in their logs; waves; and points for single common numbers."""
    places = variable.clipped
    blocks = [_straight(variable, "line", places)]
    if not may_bend or variable.n_levels <= 2:
        return blocks
    means = variable.totals(np.nan_to_num(places) * variable.weights)[:-1] / (variable.masses[:-1] + 1e-12)
    ranks = compute_mid_ranks(variable.shares)
    waves = np.arange(2, min(_WAVES + 1, variable.n_levels - 1) + 1)[:, None]
    cosines = np.sqrt(2) * np.cos(np.pi * waves * (_RANK_SHARE * ranks + (1 - _RANK_SHARE) * means))
    blocks += [
        of_levels(variable, "trend", np.sqrt(12) * ranks[None]),
        of_levels(variable, "bend", cosines * 2 / waves),
    ]
    low, high = variable.usual_range
    if 0 < 2 * low < high:
        logs = np.log(np.clip(variable.amounts, low, high)) - np.log(low)
        blocks.append(_straight(variable, "log", logs / (np.log(high) - np.log(low))))
    spikes = np.flatnonzero(variable.shares > max(_SPIKE_SHARE, _SPIKE_FACTOR * float(np.median(variable.shares))))
    if variable.n_levels > MAX_CODES and len(spikes):
        blocks.append(of_levels(variable, "spike", (spikes[:, None] == np.arange(variable.n_levels)) * 1.0))
    return blocks


def _straight(variable: Variable, kind: str, places: Floats) -> Block:
    """`places` run from 0 to 1."""
    is_known = ~np.isnan(places)
    weights, places = variable.weights * is_known + 1e-12, np.nan_to_num(places)
    shares = weights / weights.sum()
    line = (places - places @ shares) * is_known
    line /= max(np.sqrt(line**2 @ shares), _LEAST_DEVIATION)
    return Block(variable, kind, line[None].astype(np.float32), _VARIANCES[kind])
