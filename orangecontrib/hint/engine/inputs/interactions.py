"""Score tests for interactions: how much of a model's residuals a table over several features would explain."""

import math
from itertools import combinations

import numpy as np

from ..runtime.arrays import Codes, Floats, Ints
from ..runtime.jit import bare_kernel
from ..runtime.monitor import Monitor
from .rows import Rows

_MIN_RESIDUAL = 0.01  # rows with a smaller absolute residual are skipped: faster, with nearly the same result
_RIDGE = 0.1  # added to each cell's sum of squared residuals, so that a single row is not significant
_NULL_STATISTIC_PER_CELL = 0.7  # below its expectation of 1, so that large tables are not at a disadvantage
_SIGNIFICANCE_MARGIN = 2  # standard deviations above the expected maximum under the null hypothesis
_STRONG_EXCESS_Z_SCORE = 1  # once a set exceeds this, larger sets get the smaller work budget
# Limits on the set size and on the work per size. Higher limits find wider parities, but slow down every fit.
_MAX_SET_SIZE, _MAX_ROW_VISITS, _MAX_PREFIXES, _EFFORT_WITHOUT_SIGNAL = 6, 2e7, 400, 8
_MAX_CELLS = 1024  # in a set's table, counting its last feature as binary
_SETS_PER_SIZE = 4  # number of best sets that are kept


def compute_interaction_scores(
    first_codes: Codes, first_size: int, other_codes: Codes, sizes: Ints, residuals: Floats
) -> Floats:
    """Return the z-score of a score test on `residuals` for `first_codes` crossed with each row of `other_codes`."""
    z_scores, sums = np.empty(len(other_codes)), np.empty((first_size + 1, sizes.max() + 1, 2), np.float32)
    rows = np.flatnonzero(np.abs(residuals) > _MIN_RESIDUAL)
    _score_pairs(first_codes, other_codes, rows, residuals, sums, z_scores)
    return z_scores


@bare_kernel
def _score_pairs(
    first_codes: Codes, other_codes: Codes, rows: Ints, residuals: Floats, sums: Floats, z_scores: Floats
) -> None:
    for other in range(len(other_codes)):
        for i in range(sums.shape[0]):
            for j in range(sums.shape[1]):
                sums[i, j, 0] = sums[i, j, 1] = 0.0
        second_codes = other_codes[other]
        for row in rows:
            residual = residuals[np.uint64(row)]
            first_index = np.uint16(first_codes[np.uint64(row)] + 1)
            second_index = np.uint16(second_codes[np.uint64(row)] + 1)
            sums[first_index, second_index, 0] += residual
            sums[first_index, second_index, 1] += residual * residual
        statistic, degrees_of_freedom = 0.0, 0.0
        for i in range(1, sums.shape[0]):
            for j in range(1, sums.shape[1]):
                statistic += sums[i, j, 0] ** 2 / (sums[i, j, 1] + _RIDGE)
                degrees_of_freedom += sums[i, j, 1] / (sums[i, j, 1] + _RIDGE)
        z_scores[other] = (statistic - _NULL_STATISTIC_PER_CELL * degrees_of_freedom) / np.sqrt(
            2 * degrees_of_freedom + 1
        )


def find_interacting_sets(
    rows: Rows, residuals: Floats, has_signal: bool, monitor: Monitor
) -> list[tuple[float, tuple[int, ...]]]:
    """Return the best feature sets of each size that can be enumerated, as (excess z-score, features), best first.

    This finds interactions without main effects, such as parity. The excess is over the expected maximum under the null
    hypothesis plus a margin. The work budget is larger while `has_signal` is False and no strong set has been found.
    """
    n_features = len(rows.x)
    best_sets: list[tuple[float, tuple[int, ...]]] = []
    for set_size in range(2, min(n_features, _MAX_SET_SIZE) + 1):
        n_sets = math.comb(n_features, set_size)
        effort = (
            1
            if has_signal or any(excess_z_score > _STRONG_EXCESS_Z_SCORE for excess_z_score, _ in best_sets)
            else _EFFORT_WITHOUT_SIGNAL
        )
        work = max(n_sets * len(rows.y) / _MAX_ROW_VISITS, math.comb(n_features - 1, set_size - 1) / _MAX_PREFIXES)
        if set_size > 2 and work > effort:
            continue
        scored_sets = []
        for prefix in combinations(range(n_features - 1), set_size - 1):
            monitor.report_progress(0)
            n_cells, next_feature = math.prod(rows.sizes[list(prefix)].tolist()), prefix[-1] + 1
            if n_cells * 2 <= min(len(rows.y), _MAX_CELLS):
                z_scores = compute_interaction_scores(
                    rows.compute_cell_indices(prefix),
                    n_cells,
                    rows.x[next_feature:],
                    rows.sizes[next_feature:],
                    residuals,
                )
                excess_z_score = z_scores.max() - math.sqrt(2 * math.log(n_sets)) - _SIGNIFICANCE_MARGIN
                scored_sets.append((excess_z_score, (*prefix, next_feature + int(z_scores.argmax()))))
        best_sets += sorted(scored_sets, reverse=True)[:_SETS_PER_SIZE]
    return sorted(best_sets, reverse=True)
