"""Selection of the m-estimate parameter of minimal error by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..assembly.nodes import ConceptSpec, build_unnamed_hierarchy, get_used_features
from ..data.feature import Feature
from ..model.evaluation import evaluate_hierarchy
from ..runtime.arrays import Floats
from ..runtime.monitor import Monitor
from .function import TabulatedFunction

#: In order of preference: a tie goes to the first.
M_CHOICES = (2.0, 0.5, 5.0, 0.1, 15.0)
N_FOLDS = 5
MAX_ROWS = 20_000
#: Above this many rows, an m with significantly more errors than the best is eliminated after each fold. A low m on
#: noisy data builds concepts with hundreds of values, whose cost grows much faster than the row count.
RACING_ROW_THRESHOLD = 4000
_RACING_Z_THRESHOLD = 3  # in standard deviations of the difference between two error counts


def choose_m(
    function: TabulatedFunction,
    features: Sequence[Feature],
    fit: Callable[[TabulatedFunction, float, Monitor], list[ConceptSpec]],
    seed: int,
    monitor: Monitor,
) -> float:
    """Return the m in `M_CHOICES` with the lowest cross-validated error on the first `MAX_ROWS` rows."""
    function = function.take_rows(slice(MAX_ROWS))
    fold_weights = _split_weights_into_folds(function.weights, seed)
    errors = dict.fromkeys(M_CHOICES, 0.0)
    n_fits = N_FOLDS * len(M_CHOICES)
    for fold in range(N_FOLDS):
        training_weights = np.delete(fold_weights, fold, axis=1).sum(1)
        if len(errors) == 1 or not (training_weights.any() and fold_weights[:, fold].any()):
            continue
        training = replace(function, weights=training_weights).take_rows(training_weights > 0)
        test = replace(function, weights=fold_weights[:, fold]).take_rows(fold_weights[:, fold] > 0)
        for fit_index, m in enumerate(errors, fold * len(M_CHOICES)):
            errors[m] += _compute_test_error(
                test,
                features,
                fit(training, m, monitor.create_submonitor(fit_index / n_fits, (fit_index + 1) / n_fits)),
            )
        if len(function) > RACING_ROW_THRESHOLD:
            min_error, mean_weight = min(errors.values()), test.weights.mean()
            errors = {
                m: error
                for m, error in errors.items()
                if error - min_error <= _RACING_Z_THRESHOLD * np.sqrt((error + min_error) * mean_weight)
            }
    return min(errors, key=lambda m: round(errors[m], 9))


def _split_weights_into_folds(weights: Floats, seed: int) -> Floats:
    """Return each row's weight per fold, (rows, folds). Duplicates of a row are assigned independently."""
    rng, fold_probabilities = np.random.default_rng(seed), [1 / N_FOLDS] * N_FOLDS
    duplicate_counts = np.clip(weights.round(), 1, 1e9).astype(np.int64)
    return rng.multinomial(duplicate_counts, fold_probabilities) * (weights / duplicate_counts)[:, None]


def _compute_test_error(test: TabulatedFunction, features: Sequence[Feature], nodes: Sequence[ConceptSpec]) -> float:
    codes = test.get_codes(get_used_features(nodes, len(features)), np.arange(len(test)))
    predicted = evaluate_hierarchy(build_unnamed_hierarchy(features, nodes), codes, n_jobs=1).values[:, -1]
    return float(test.weights[predicted != test.y].sum())
