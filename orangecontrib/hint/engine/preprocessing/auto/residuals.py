"""A test of whether a classifier's residuals depend on a column."""

import numpy as np
from scipy.special import chdtrc

from ...runtime.arrays import MISSING, Codes, Floats

_CONFIDENCE_BIN_EDGES = (0.5, 0.7, 0.85, 0.95, 0.99)
_MAX_COMPONENTS = 3
_RIDGE = 0.25  # added to each variance, so that one error in a rare value is not significant


class ResidualScoreTest:
    """A stratified score test in the style of Cochran-Mantel-Haenszel.

    Rows are stratified by predicted class and confidence, so `probabilities` (rows, classes) need not be calibrated.
    """

    def __init__(self, probabilities: Floats, y: Codes, weights: Floats) -> None:
        predicted = probabilities.argmax(1)
        self.n_errors = float(weights[predicted != y].sum())
        strata = predicted * (len(_CONFIDENCE_BIN_EDGES) + 1) + np.searchsorted(
            _CONFIDENCE_BIN_EDGES, probabilities.max(1)
        )
        totals = np.bincount(strata, weights) + 1e-12

        def compute_stratum_means(matrix: Floats) -> Floats:
            return np.array([(np.bincount(strata, weights * vector) / totals)[strata] for vector in matrix])

        residuals = -probabilities.T.copy()
        residuals[y, np.arange(len(y))] += 1
        residuals -= compute_stratum_means(residuals)
        # With many classes, test only the leading principal components of the residuals.
        eigenvalues, eigenvectors = np.linalg.eigh((residuals * weights) @ residuals.T)
        residuals = eigenvectors[:, eigenvalues >= 0.05 * eigenvalues[-1]][:, -_MAX_COMPONENTS:].T @ residuals
        self._weighted_residuals, self._variances = weights * residuals, weights * compute_stratum_means(residuals**2)

    def compute_p_value(self, codes: Codes) -> float:
        """Return the p-value for independence of the residuals and `codes`. MISSING counts as a value."""
        cells, statistic, degrees_of_freedom = codes.astype(np.intp) - MISSING, 0.0, 0.0
        for residuals, variances in zip(self._weighted_residuals, self._variances, strict=True):
            variance = np.bincount(cells, variances)
            shrinkage = variance / (variance + _RIDGE)
            statistic += (np.bincount(cells, residuals) ** 2 / (variance + _RIDGE)).sum()
            degrees_of_freedom += shrinkage.sum() - shrinkage @ variance / (variance.sum() + 1e-12)
        # The chi-square approximation is invalid for a few errors, which can share a value by chance.
        return max(float(chdtrc(max(degrees_of_freedom, 1.0), statistic)), 0.5**self.n_errors)


def compute_fdr_threshold(p_values: Floats, rate: float) -> float:
    """Return the Benjamini-Hochberg threshold on `p_values` for the false discovery rate `rate`."""
    critical_values = rate * np.arange(1, len(p_values) + 1) / len(p_values)
    return float(critical_values[np.sort(p_values) < critical_values].max(initial=critical_values[0]))
