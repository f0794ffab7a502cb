"""A number's fitted points as a curve of few knots."""

import numpy as np
from scipy.ndimage import median_filter

from ..data.intervals import find_round_midpoints
from ..runtime.arrays import Floats
from .variables import Variable

_GRID = 28  # quantiles at which a knot may stand: more place the bends better, and take longer to thin out
_FEW_LEVELS = 32  # up to which each level starts with a knot of its own
_JUMP = 4  # times the usual change between two levels, from which a change gets a knot on each side
_JUMP_WINDOW, _JUMP_SHARE = (
    7,
    0.05,
)  # levels that say what is usual; and the least jump, as a share of the curve's range
_TAIL = 0.02  # share of the rows outside one more knot at each end, where curves often turn


def simplified(variable: Variable, points: Floats, costs: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Knots, and their (knots, scores) points. `points` and `costs`, of changing them, are (scores, rows).

    It starts with many knots, and drops the one that matters least while that loses under `tolerance` nats.
    """
    is_known = ~np.isnan(variable.amounts)
    cost = costs.mean(0) * is_known
    weights = variable.totals(cost)[:-1]
    is_seen = weights > 0
    knots = _first_knots(
        variable, np.array([variable.totals(line * cost)[:-1][is_seen] for line in points]) / weights[is_seen], is_seen
    )
    if len(knots) < 2:
        return knots, np.average(points, 1, cost + 1e-300)[None]
    lower, share = between(knots, variable.amounts[is_known])
    cost, n = cost[is_known], len(knots)
    pull = np.array([spread_over(knots, lower, share, cost * line[is_known]) for line in points]).T
    own = np.bincount(lower, cost * (1 - share) ** 2, n) + np.bincount(lower + 1, cost * share**2, n)
    mixed = np.bincount(lower, cost * share * (1 - share), n - 1)
    steps = np.diff(np.eye(n), axis=0)
    # A knot that few rows reach stays level with its neighbours.
    spread = np.linalg.inv(np.diag(own) + np.diag(mixed, 1) + np.diag(mixed, -1) + 1e-6 * cost.sum() * steps.T @ steps)
    heights = spread @ pull
    # A knot is spare if the slope does not change there. Beyond the ends the slope is 0.
    gaps = np.diff(knots / 2)
    bends = np.diff(steps * (gaps.min() / gaps)[:, None], axis=0, prepend=0, append=0)
    bends /= np.abs(bends).max(1, keepdims=True) + 1e-300
    sizes, covariance, kept = bends @ heights, bends @ spread @ bends.T, np.ones(n, bool)
    follows = spread @ bends.T
    while kept.sum() > 2:
        losses = np.where(kept, (sizes**2).sum(1) / np.maximum(covariance.diagonal(), 1e-300), np.inf)
        if not losses[knot := int(losses.argmin())] < 2 * tolerance:
            break
        effect, own_size = covariance[knot] / covariance[knot, knot], sizes[knot].copy()
        heights -= np.outer(follows[:, knot] / covariance[knot, knot], own_size)
        follows -= np.outer(follows[:, knot], effect)
        sizes -= np.outer(effect, own_size)
        covariance -= np.outer(covariance[knot], effect)
        kept[knot] = False
    return knots[kept], heights[kept]


def between(knots: Floats, numbers: Floats) -> tuple[Floats, Floats]:
    """The knot below each number, and how far it is on the way to the next."""
    places = np.interp(numbers, knots, np.arange(len(knots)))
    lower = np.minimum(places.astype(int), max(len(knots) - 2, 0))
    return lower, places - lower


def spread_over(knots: Floats, lower: Floats, share: Floats, amounts: Floats) -> Floats:
    """The sum at each knot, with each row's amount shared by the two around it."""
    n = len(knots) + 1
    return (np.bincount(lower, amounts * (1 - share), n) + np.bincount(lower + 1, amounts * share, n))[:-1]


def _first_knots(variable: Variable, points: Floats, is_seen: Floats) -> Floats:
    """Round numbers near the quantiles, and exact ones on both sides of a jump. `points` is (scores, levels seen)."""
    numbers = np.sort(variable.amounts[~np.isnan(variable.amounts)])
    finite = numbers[np.isfinite(numbers)]
    counts = variable.totals(np.ones(len(variable.codes)))[:-1][is_seen].cumsum().astype(int)
    changes = np.abs(np.diff(points)).max(0, initial=0)
    usual = median_filter(changes, _JUMP_WINDOW, mode="mirror")
    is_jump = (changes > _JUMP * usual) & (changes > _JUMP_SHARE * np.ptp(points, axis=1).max()) | (
        len(counts) <= _FEW_LEVELS
    )
    exact = np.concatenate([numbers[counts[:-1][is_jump] - 1], numbers[counts[:-1][is_jump]]])
    if len(finite) < len(numbers) and len(finite):  # an infinite number lies just beyond the others
        reach = max(1.0, np.abs(finite).max() / 1000)
        exact = np.nan_to_num(np.clip(exact, finite[0] - reach, finite[-1] + reach))
    if len(counts) <= _FEW_LEVELS or not len(finite):
        return np.unique(exact[np.isfinite(exact)]) if len(exact) and len(finite) else np.append(finite, 0.0)[:1]
    low, high = variable.usual_range
    grid = np.unique(
        np.clip(np.quantile(finite, np.r_[_TAIL, 1 - _TAIL, np.linspace(0, 1, _GRID + 1)], method="nearest"), low, high)
    )
    reach = (
        np.minimum(np.diff(grid, prepend=-np.inf), np.diff(grid, append=np.inf)) / 2 if len(grid) > 1 else np.zeros(1)
    )
    rounded = find_round_midpoints(grid - reach, grid + reach)
    return np.unique(np.append(rounded, exact))
