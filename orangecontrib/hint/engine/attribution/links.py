"""Rescaling of Shapley values from a scorecard's points to its probability or numeric prediction.

The multiplier between a row and a reference row is the change in the prediction per point. A feature's contribution is
its difference in points times that multiplier, averaged over the reference rows. This is the rescale rule of Deep SHAP
(Lundberg and Lee, 2017).
"""

import numpy as np
from scipy.special import softmax

from ..model.sums import Sum
from ..runtime.arrays import Floats

_N_REFERENCE_ROWS = 64
_MIN_STEP = 1e-6  # in points; below this, rounding error dominates the difference quotient


def rescale_contributions(
    table: Sum, target: int, values: Floats, background: Floats, base_points: Floats
) -> tuple[Floats, float]:
    """Return contributions to the prediction for `target`, of shape (rows, features), and the base value.

    `values` and `background` are the outputs of `compute_scorecard_shapley` for the explained rows and the background
    rows, of shape (rows, features, scores). `base_points` is the expected total.
    """
    if table.link == "identity":
        return values[:, :, 0], float(base_points[0])
    if table.link == "softmax" and target not in table.classes:
        return np.zeros(values.shape[:2]), 0.0

    def apply_link(totals: Floats) -> Floats:
        return np.exp(totals[:, 0]) if table.link == "factors" else table.compute_probabilities(totals)[:, target]

    # Group the background rows by prediction. With one score, a group's mean is a good reference row.
    sort_keys = apply_link(background.sum(1) + base_points) if table.n_scores > 1 else background.sum(1)[:, 0]
    groups = background[np.argsort(sort_keys, kind="stable")].reshape(
        _N_REFERENCE_ROWS, len(background) // _N_REFERENCE_ROWS, *background.shape[1:]
    )
    references = groups.mean(1) if table.n_scores == 1 else groups[:, groups.shape[1] // 2]
    row_totals, reference_totals = values.sum(1) + base_points, references.sum(1) + base_points
    if table.link == "softmax":
        multipliers = _compute_softmax_multipliers(row_totals, reference_totals, table.classes.index(target))
    else:
        steps = row_totals - reference_totals.T
        gradient = (apply_link(reference_totals + _MIN_STEP) - apply_link(reference_totals)) / _MIN_STEP
        multipliers = np.tile(gradient, (1, len(row_totals), 1))
        np.divide(
            apply_link(row_totals)[:, None] - apply_link(reference_totals),
            steps,
            out=multipliers[0],
            where=np.abs(steps) > _MIN_STEP,
        )
    score_contributions = (
        values[:, :, s] * multiplier.sum(1)[:, None] - multiplier @ references[:, :, s]
        for s, multiplier in enumerate(multipliers)
    )
    return np.asarray(sum(score_contributions) / _N_REFERENCE_ROWS), float(apply_link(reference_totals).mean())


def _compute_softmax_multipliers(row_totals: Floats, reference_totals: Floats, target: int) -> Floats:
    """Return multipliers of shape (scores, rows, reference rows).

    They are the softmax derivatives at the logarithmic means of the probabilities, so contributions sum exactly.
    """
    row_probabilities, reference_probabilities = (
        softmax(totals, axis=1).T + 1e-300 for totals in (row_totals, reference_totals)
    )
    log_ratios = np.log(row_probabilities)[:, :, None] - np.log(reference_probabilities)[:, None]
    means = row_probabilities[:, :, None].repeat(len(reference_totals), 2)
    np.divide(means - reference_probabilities[:, None], log_ratios, out=means, where=np.abs(log_ratios) > _MIN_STEP)
    multipliers = means * (-means[target] / means.sum(0))
    multipliers[target] += means[target]
    return multipliers
