"""A fast approximate additive model: an ordering of the classes, and each feature's effect on the class rank."""

from typing import NamedTuple

import numpy as np

from ..data.correspondence import compute_first_axis
from ..runtime.arrays import MISSING, Floats
from .rows import Rows

_BACKFITTING_SWEEPS = 3  # enough for an approximate fit
_VALUES_PER_PRIOR_ROW = 10  # the ridge penalty grows with the total number of values, or wide data would overfit


class MainEffects(NamedTuple):
    effects: list[Floats]  # per feature, the effect of each value
    z_scores: Floats  # per feature, in standard deviations above the null expectation
    residuals: Floats  # per row, scaled by the square root of its weight


def compute_class_ranks(rows: Rows) -> Floats:
    """Return the rank of each class on the first axis of a correspondence analysis."""
    feature_counts = [rows.count_classes(codes, size)[:-1] for codes, size in zip(rows.x, rows.sizes, strict=True)]
    class_counts = np.vstack([np.full(rows.n_classes, 1e-9), *feature_counts]) + 1e-9
    axis, is_observed = compute_first_axis(class_counts, damping=1), class_counts.sum(0) > 1e-3
    return np.searchsorted(np.sort(axis[is_observed]), axis).astype(float)


def fit_main_effects(rows: Rows, ranks: Floats) -> MainEffects:
    """Fit a ridge regression of the class `ranks` on the features of `rows` by backfitting."""
    weights, target = rows.weights, ranks[rows.y]
    residuals = target - np.average(target, weights=weights)
    indices = rows.x.astype(np.intp) - MISSING
    value_weights = [np.bincount(codes, weights, size + 1) for codes, size in zip(indices, rows.sizes, strict=True)]
    effects = [np.zeros(len(weight_sums)) for weight_sums in value_weights]
    prior_rows = 1 + rows.sizes.sum() / _VALUES_PER_PRIOR_ROW
    initial_variance = np.average(residuals**2, weights=weights)
    for _ in range(_BACKFITTING_SWEEPS):
        for codes, weight_sums, effect in zip(indices, value_weights, effects, strict=True):
            change = (np.bincount(codes, residuals * weights, len(weight_sums)) - prior_rows * effect) / (
                weight_sums + prior_rows
            )
            effect += change
            residuals -= change[codes]
    overfit_variance = initial_variance * rows.sizes.sum() / (weights.sum() + rows.sizes.sum())
    variance = np.average(residuals**2, weights=weights) + overfit_variance + 1e-9
    sums_of_squares = [
        (value_effects**2 * (weight_sums + prior_rows) ** 2 / (weight_sums + 1e-9)).sum()
        for value_effects, weight_sums in zip(effects, value_weights, strict=True)
    ]
    z_scores = (np.array(sums_of_squares) / variance - rows.sizes + 1) / np.sqrt(2 * rows.sizes)
    scaled_residuals = (residuals * np.sqrt(weights)).astype(np.float32)
    return MainEffects([effect[1:] for effect in effects], z_scores, scaled_residuals)
