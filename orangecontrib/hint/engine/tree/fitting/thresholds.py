"""Optimization of the cuts of numeric features for a fitted tree."""

import numpy as np

from ...inputs.feature_encoding import FeatureEncoding
from ...runtime.arrays import MISSING, Floats, Ints
from ..objective.structure import Tree
from .fitter import TableFitter

# floor on a row's likelihood ratio in another interval; lower lets one noisy row fix a cut
_MIN_LIKELIHOOD_RATIO = 1e-4
_TIE_BREAK_BONUS = 1e-3  # nats per bin, so that ties keep the current cuts


def refit_cuts(tree: Tree, fitter: TableFitter, cut_penalty: float) -> list[FeatureEncoding]:
    """Return the fitter's encodings with the cuts of the ordered features optimized for `tree`.

    Each interval keeps its code in the tables, but may move or become empty. A cut costs `cut_penalty` nats.
    """
    encodings = list(fitter.encodings)
    ordered_features = [feature for feature in set(tree.get_features()) if encodings[feature].is_ordered]
    if not ordered_features:
        return encodings
    feature_gradients = fitter.copy_for_worker(dense_features=ordered_features).compute_messages(tree).feature_gradients
    weights = fitter.padded_weights
    for feature in ordered_features:
        encoding = encodings[feature]
        log_ratios = np.sum(
            [
                np.log(gradient / (weights + 1e-30) + _MIN_LIKELIHOOD_RATIO)
                for other_feature, gradient in feature_gradients
                if other_feature == feature
            ],
            0,
        )
        bins = fitter.columns.x[encoding.column, fitter.row_indices] - MISSING
        scores = np.array(
            [
                np.bincount(bins, value_log_ratios * weights, len(encoding.codes))[1:]
                for value_log_ratios in log_ratios[: encoding.n_known]
            ]
        )
        scores += _TIE_BREAK_BONUS * (encoding.codes[:-1] == np.arange(encoding.n_known)[:, None])
        path = _find_best_monotone_path(scores, cut_penalty)
        codes = np.append(path, encoding.codes[-1]).astype(encoding.codes.dtype)
        encodings[feature] = encoding._replace(codes=codes)
    return encodings


def _find_best_monotone_path(scores: Floats, cut_penalty: float) -> Ints:
    """Return the non-decreasing value of each bin that maximizes the total score, by dynamic programming.

    `scores` has shape (values, bins). Each value that is used costs `cut_penalty`.
    """
    n_values, n_bins = scores.shape
    best_scores = np.append(0.0, np.full(n_bins, -np.inf))  # by the number of bins that the values so far cover
    starts = np.empty((n_values, n_bins + 1), int)
    ends = np.arange(n_bins + 1)
    for value in range(n_values):
        cumulative_scores = np.append(0.0, scores[value].cumsum())
        best_offsets = np.maximum.accumulate(best_scores - cumulative_scores)
        candidate_scores = best_offsets + cumulative_scores - cut_penalty
        starts[value] = np.where(
            candidate_scores > best_scores,
            np.maximum.accumulate(np.where(best_scores - cumulative_scores == best_offsets, ends, 0)),
            ends,
        )
        best_scores = np.maximum(best_scores, candidate_scores)
    path, end = np.empty(n_bins, int), n_bins
    for value in reversed(range(n_values)):
        path[starts[value, end] : end] = value
        end = starts[value, end]
    return path
