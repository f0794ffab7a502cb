"""Monotonic constraints suggested from the data."""

import numpy as np
from Orange.data import Table
from scipy.stats import rankdata
from sklearn.linear_model import Ridge

from ..conversion.tables import to_dataset
from ..engine.inputs.monotone_fraction import compute_monotone_fraction
from ..engine.runtime.arrays import Floats

_MAX_ROWS = 3000  # A larger sample detects weaker trends, but makes the widget's button slow.
_RIDGE_ALPHA_PER_ROW = 0.05  # The ridge penalty per row. It stabilizes the signs of collinear features.
_MIN_Z_SCORE = 3.0  # In standard errors. A lower value suggests more features, with more false positives.
_N_BINS = 6  # quantile bins in which the monotonicity of an effect is tested
_MIN_MONOTONE_FRACTION = 0.85  # the fraction of the effect's sum of squares that its isotonic regression must retain


def suggest_directions(data: Table) -> dict[str, int]:
    """Return 1 or -1 for each feature with a significant monotone effect on the target, given the other features.

    The effects come from a ridge regression on standardized ranks.
    """
    dataset = to_dataset(data)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(dataset.y)))[:_MAX_ROWS]
    x, y = _compute_standardized_ranks(dataset.x[rows]), _compute_standardized_ranks(dataset.y[rows])
    coefficients = Ridge(_RIDGE_ALPHA_PER_ROW * len(rows), fit_intercept=False).fit(x, y).coef_
    residuals = y - x @ coefficients
    return {
        column.name: int(np.sign(coefficient))
        for column, ranks, coefficient in zip(dataset.columns, x.T, coefficients, strict=True)
        if abs(coefficient) * np.sqrt(len(rows)) > _MIN_Z_SCORE * residuals.std()
        and _is_monotone(ranks, residuals + coefficient * ranks, coefficient > 0)
    }


def _compute_standardized_ranks(values: Floats) -> Floats:
    """Return the ranks along axis 0, scaled to mean 0 and standard deviation 1. Missing values become 0."""
    ranks = rankdata(values, axis=0, nan_policy="omit") - ((~np.isnan(values)).sum(0) + 1) / 2
    ranks = np.nan_to_num(ranks)
    return np.asarray(ranks / (ranks.std(0) + 1e-9))


def _is_monotone(ranks: Floats, partial_residuals: Floats, is_increasing: bool) -> bool:
    """Return True if the means of `partial_residuals` in quantile bins of `ranks` mostly follow the direction."""
    edges = np.quantile(ranks, np.linspace(0, 1, _N_BINS, endpoint=False))
    _, bins, counts = np.unique(np.searchsorted(edges, ranks, "right"), return_inverse=True, return_counts=True)
    means = np.bincount(bins, partial_residuals) / counts
    return compute_monotone_fraction(means, counts, bool(is_increasing)) >= _MIN_MONOTONE_FRACTION
