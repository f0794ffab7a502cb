"""Cost-sensitive classification: cost matrices, indexed by (actual, predicted), and binary thresholds."""

from typing import Any

import numpy as np

from ..errors import InputError
from ..runtime.arrays import Floats, Ints

# Subtracted from a threshold, so that a probability equal to it is accepted despite rounding.
_THRESHOLD_TOLERANCE = 1e-9
#: Probabilities or normalized expected costs closer than this are treated as tied.
TIE_TOLERANCE = 1e-12


def predict_classes(probabilities: Floats, costs: Floats | None) -> Ints:
    """Return each row's class of minimum expected cost, or its most probable class if `costs` is None."""
    if costs is None:
        return np.asarray(probabilities.argmax(1))
    expected_costs = probabilities @ (costs / np.abs(costs).max())
    return np.asarray((expected_costs <= expected_costs.min(1, keepdims=True) + TIE_TOLERANCE).argmax(1))


def validate_costs(costs: Any, n_classes: int) -> Floats:
    """Return `costs` as a square float matrix. Raise `InputError` unless each error costs more than no error."""
    matrix = np.array(costs, float)
    if matrix.shape != (n_classes, n_classes):
        raise InputError(
            f"costs must have a row and a column for each of the {n_classes} classes, not shape {matrix.shape}."
        )
    excess_costs = (matrix - matrix.diagonal()[:, None])[~np.eye(n_classes, dtype=bool)]
    if not (np.isfinite(matrix).all() and (excess_costs > 0).all()):
        raise InputError("Each error needs a finite cost, greater than the cost of the correct prediction.")
    return matrix


def convert_threshold_to_costs(target: int, threshold: float) -> Floats:
    """Return the binary cost matrix that predicts class `target` if its probability is at least `threshold`."""
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold must be between 0 and 1, not {threshold!r}.")
    costs, false_positive_cost = np.zeros((2, 2)), max(threshold - _THRESHOLD_TOLERANCE, _THRESHOLD_TOLERANCE**2)
    costs[target, 1 - target], costs[1 - target, target] = 1 - false_positive_cost, false_positive_cost
    return costs


def convert_costs_to_threshold(costs: Floats | None, target: int) -> float:
    """Return the minimum probability at which the binary `costs` predict class `target`."""
    if costs is None:
        return 0.5
    false_negative_cost, false_positive_cost = (
        costs[actual, 1 - actual] - costs[actual, actual] for actual in (target, 1 - target)
    )
    return float(false_positive_cost / (false_negative_cost + false_positive_cost))
