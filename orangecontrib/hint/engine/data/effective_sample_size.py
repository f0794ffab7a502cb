"""Effective sample size of duplicated and weighted rows.

With three categorical columns, rows repeat by chance and each duplicate is an independent observation. With twenty,
a duplicate is a copy or a sampling weight. Weights keep their relative sizes, but their sum is scaled to Kish's
effective sample size, with copies counted once.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import MISSING, Codes, Floats, Ints

_DENSE_COVERAGE = 0.5  # probability mass of the input space that the rows must cover for all duplicates to count
# quantile of the row counts that is treated as one observation: lower trusts more duplicates
_BASE_COUNT_QUANTILE = 0.1
_CORRELATION_FACTOR = 4  # multiplies the duplicate count expected of independent columns, since real ones correlate
_MAX_WEIGHT_RATIO = 5  # cap on an observation's weight over its class's mean: higher has less bias and more variance


class DuplicateStatistics(NamedTuple):
    """Statistics of each distinct row. All arrays have the shape (distinct rows,)."""

    effective_weights: Floats  # equivalent number of independent observations
    counts: Floats  # number of occurrences
    excess_counts: Floats  # occurrences that chance does not explain


def compute_duplicate_statistics(
    x: Codes, y: Codes, sizes: Ints, weights: Floats, inverse_indices: Ints
) -> DuplicateStatistics:
    """Compute the statistics of the distinct rows `x`, `y` from the `weights` of the original rows.

    `inverse_indices` maps each original row to its distinct row. If all weights are integers they are frequencies,
    and otherwise they are relative weights.
    """
    weight_sums = np.bincount(inverse_indices, weights, len(y))
    counts = squared_weight_sums = weight_sums
    if (weights != weights.round()).any():
        counts = np.bincount(inverse_indices, weights > 0, len(y))
        squared_weight_sums = np.bincount(inverse_indices, weights**2, len(y))
    n_draws = _estimate_independent_draws(x, y, sizes, counts)
    variances = squared_weight_sums * counts / n_draws
    trim_factors = np.ones(len(y))
    if (variances != weight_sums).any():
        weight_per_draw = weight_sums / n_draws
        class_mean_weights = np.bincount(y, weight_sums) / (np.bincount(y, n_draws) + 1e-300)
        trim_factors = np.minimum(1, _MAX_WEIGHT_RATIO * class_mean_weights[y] / weight_per_draw)
        trim_factors *= (np.bincount(y, weight_sums) / (np.bincount(y, weight_sums * trim_factors) + 1e-300))[y]
    weights = weight_sums * trim_factors
    return DuplicateStatistics(
        weights * (weights.sum() / (variances * trim_factors**2).sum()), counts, counts - n_draws
    )


def _estimate_independent_draws(x: Codes, y: Codes, sizes: Ints, counts: Floats) -> Floats:
    """Estimate how many of each row's `counts` are independent observations; at least 1."""
    n_classes, class_counts = int(y.max()) + 1, np.bincount(y, counts)
    log_probabilities, class_log_probabilities = np.zeros(len(y)), np.zeros(len(y))
    for codes, size in zip(x.T, sizes, strict=True):
        indices = codes.astype(np.intp) - MISSING
        value_counts = (
            np.bincount(indices * n_classes + y, counts, (size + 1) * n_classes).reshape(-1, n_classes) + 1e-300
        )
        log_probabilities += np.log(value_counts.sum(1) / counts.sum())[indices]
        class_log_probabilities += np.log(value_counts / (class_counts + 1e-300))[indices, y]
    likely_rows = np.flatnonzero(log_probabilities > -np.log(len(y)) - 10)  # the rest have negligible mass
    if (
        np.exp(log_probabilities[likely_rows][np.unique(x[likely_rows], axis=0, return_index=True)[1]]).sum()
        > _DENSE_COVERAGE
    ):
        return counts
    n_draws = class_counts[y] / max(1.0, float(np.quantile(counts, _BASE_COUNT_QUANTILE)))
    return np.asarray(np.clip(_CORRELATION_FACTOR * n_draws * np.exp(class_log_probabilities), 1, counts))
