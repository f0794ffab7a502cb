"""The scores of Orange's Test and Score, with support for row weights."""

import numpy as np

from ..analysis.usage import compute_root_mean_square
from ..engine.runtime.arrays import Floats, Ints

ACCURACY, RMSE, TREE_SIZE = "CA", "RMSE", "Nodes"
CLASSIFICATION_SCORES = {
    ACCURACY: "Classification accuracy",
    "AUC": "Area under ROC curve",
    "F1": "F1, averaged over classes",
    "MCC": "Matthews correlation",
    "LogLoss": "Log loss",
}
REGRESSION_SCORES = {RMSE: "Root mean squared error", "MAE": "Mean absolute error", "R2": "R², the variance explained"}
SIZE_SCORES = {TREE_SIZE: "Tree size (nodes)"}
SCORES = CLASSIFICATION_SCORES | REGRESSION_SCORES | SIZE_SCORES


def compute_classification_scores(
    actual: Ints, predicted: Ints, probabilities: Floats, weights: Floats
) -> dict[str, float]:
    """Return the `CLASSIFICATION_SCORES`. AUC is NaN if `actual` has one class, and an undefined MCC is 0."""
    row_fractions, n_classes = weights / weights.sum(), probabilities.shape[1]
    actual_rates = np.bincount(actual, row_fractions, n_classes)
    predicted_rates = np.bincount(predicted, row_fractions, n_classes)
    true_positives = np.bincount(actual, row_fractions * (actual == predicted), n_classes)
    present_classes = np.flatnonzero(actual_rates)
    variance_product = (1 - actual_rates @ actual_rates) * (1 - predicted_rates @ predicted_rates)
    likelihoods = np.maximum(probabilities[np.arange(len(actual)), actual], np.finfo(float).eps)
    auc = np.nan
    if len(present_classes) > 1:
        areas = [_compute_roc_auc(actual == label, probabilities[:, label], row_fractions) for label in present_classes]
        auc = np.average(areas, weights=(actual_rates * (1 - actual_rates))[present_classes])
    return {
        ACCURACY: float(np.average(actual == predicted, weights=weights)),
        "AUC": float(auc),
        "F1": float(
            actual_rates[present_classes]
            @ (2 * true_positives[present_classes] / (actual_rates + predicted_rates)[present_classes])
        ),
        "MCC": float((true_positives.sum() - actual_rates @ predicted_rates) / np.sqrt(variance_product))
        if variance_product > 1e-12
        else 0.0,
        "LogLoss": float(-row_fractions @ np.log(likelihoods)),
    }


def compute_regression_scores(actual: Floats, predicted: Floats, weights: Floats) -> dict[str, float]:
    """Return the `REGRESSION_SCORES`. R² is NaN if `actual` is constant."""
    rmse = compute_root_mean_square(predicted - actual, weights)
    target_std = (
        compute_root_mean_square(actual - np.average(actual, weights=weights), weights) if np.ptp(actual) else np.nan
    )
    return {
        RMSE: rmse,
        "MAE": float(np.average(np.abs(predicted - actual), weights=weights)),
        "R2": float(1 - np.square(rmse / target_std)),
    }


def count_tree_nodes(model: object) -> float:
    """Return the node count of an Orange tree or a wrapped scikit-learn tree, or NaN for any other model."""
    if hasattr(model, "node_count"):
        return float(model.node_count())
    tree = getattr(getattr(model, "skl_model", None), "tree_", None)
    return np.nan if tree is None else float(tree.node_count)


def _compute_roc_auc(is_positive: Ints, probabilities: Floats, weights: Floats) -> float:
    """Compute the weighted area under the ROC curve. Ties count as one half."""
    ranks = np.unique(probabilities, return_inverse=True)[1]
    positive, negative = np.bincount(ranks, weights * is_positive), np.bincount(ranks, weights * ~is_positive)
    return float(positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum()))
