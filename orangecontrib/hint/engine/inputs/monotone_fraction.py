"""A measure of how monotonic an effect is."""

from scipy.optimize import isotonic_regression

from ..runtime.arrays import Floats


def compute_monotone_fraction(means: Floats, weights: Floats, increasing: bool) -> float:
    """Return the fraction of the weighted sum of squares of `means` that their isotonic regression retains."""
    isotonic_means = isotonic_regression(means, weights=weights, increasing=increasing).x
    return float((weights @ isotonic_means**2 + 1e-300) / (weights @ means**2 + 1e-300))
