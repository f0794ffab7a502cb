"""Binning of a numeric target, so that the tree search can treat the bins as classes."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats
from .intervals import compute_quantile_cuts

_MAX_COMPONENTS = 8  # more approximate the target better, but make the tables harder to learn
_N_QUANTILE_BINS = 4  # used if the target has no distinct modes
_N_QUANTILES, _EM_ITERATIONS = 200, 40  # the mixture is fitted to this many quantiles
_MIN_SEPARATION = 3  # standard deviations between the means of a two-component mixture: less is one skewed mode
_MAX_SQUARED_DISTANCE = 100  # squared standard deviations; prevents the density from underflowing
_TRIMMED_FRACTION = 0.002  # fraction of the weight that is ignored in each tail


class _GaussianMixture(NamedTuple):
    means: Floats
    std: float


def compute_target_cuts(values: Floats, weights: Floats) -> tuple[float, ...]:
    """Return cuts between the modes of the sorted distinct `values`, or at quartiles if there are no clear modes."""
    if len(values) <= _MAX_COMPONENTS:
        return compute_quantile_cuts(values, weights, _MAX_COMPONENTS)
    quantile_levels = np.linspace(_TRIMMED_FRACTION, 1 - _TRIMMED_FRACTION, _N_QUANTILES)
    quantiles = values[np.minimum(np.searchsorted(weights.cumsum(), quantile_levels * weights.sum()), len(values) - 1)]
    low, half_span = quantiles[0], quantiles[-1] / 2 - quantiles[0] / 2
    if half_span > 0:
        scaled_quantiles = (quantiles / 2 - low / 2) / half_span
        mixture = _fit_gaussian_mixture(scaled_quantiles, len(values))
        if len(mixture.means) > 2 or (
            len(mixture.means) == 2 and np.ptp(mixture.means) > _MIN_SEPARATION * mixture.std
        ):
            return tuple((low + half_span * (mixture.means[1:] + mixture.means[:-1])).tolist())
    return compute_quantile_cuts(values, weights, _N_QUANTILE_BINS, max_codes=0)


def _fit_gaussian_mixture(samples: Floats, n_rows: int) -> _GaussianMixture:
    """Fit equal-variance Gaussian mixtures to `samples` in [0, 1] by EM, and return the one with the best BIC.

    All component counts are fitted at once, in arrays of the shape (mixtures, components, samples).
    """
    component_counts = np.arange(1, _MAX_COMPONENTS + 1)[:, None, None]
    component_indices = np.arange(_MAX_COMPONENTS)[:, None]
    means, stds, mixing_weights = (
        np.divide(numerator, component_counts, dtype="f4")
        for numerator in (component_indices + 0.5, 0.25, component_indices < component_counts)
    )
    samples = samples.astype(np.float32)
    for _ in range(_EM_ITERATIONS):
        distances = np.minimum(((samples - means) / stds) ** 2, _MAX_SQUARED_DISTANCE)
        densities = mixing_weights / stds * np.exp(-distances / 2)
        responsibilities = densities / densities.sum(1, keepdims=True)
        mixing_weights = responsibilities.mean(2, keepdims=True)
        means = responsibilities @ samples[:, None] / (len(samples) * mixing_weights + 1e-30)
        stds = np.sqrt((responsibilities * (samples - means) ** 2).sum((1, 2), keepdims=True) / len(samples)) + 1e-3
    bic_scores = -np.log(densities.sum(1)).mean(1) * n_rows + component_counts.ravel() * (np.log(n_rows) + 1e-9)
    best_index = int(bic_scores.argmin())
    return _GaussianMixture(
        np.sort(means[best_index, : best_index + 1, 0]).astype(float), float(stds[best_index, 0, 0])
    )
