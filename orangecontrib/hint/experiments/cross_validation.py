"""Cross-validation of a fitted model's learner parameters on its training data."""

from typing import Literal

import numpy as np
from Orange.data import Table

from ..analysis.usage import compute_accuracy_or_rmse
from ..conversion.tables import get_row_weights, to_dense
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..learner import HINTLearner
from ..model import HINTModel
from ..transform import ConceptValue
from .sampling import make_training_folds, select_usable_rows, split_train_test

N_FOLDS = 5
_SUFFICIENT_TEST_ROWS = 4000  # Folds are skipped once this many rows are tested: more cost time and add little.


def get_training_overlap(model: object, data: Table) -> Literal["all", "some", "none", "unknown"]:
    """Return which rows of `data` the model was trained on. It is "unknown" for an unpickled or a DEXi model.

    Rows are matched by id. A file that is read twice gets new ids, so a table with the same domain and the same values
    also counts as "all".
    """
    if (training_data := getattr(model, "original_data", None)) is None:
        return "unknown"
    is_training_row = np.isin(data.ids, training_data.ids)
    if is_training_row.any():
        return "all" if is_training_row.all() else "some"
    if data.domain != training_data.domain:
        return "unknown"
    return "all" if _has_same_values(data, training_data) else "none"


def can_cross_validate(model: object) -> bool:
    """Return True if `model` has its learner parameters and enough training rows, and the folds would not leak.

    Preprocessors, a start model and concept columns may have been fitted on the rows of every fold.
    """
    if not isinstance(model, HINTModel) or not model.learner_params or model.learner_params.get("start") is not None:
        return False
    training_data = getattr(model, "original_data", None)
    if (
        training_data is None
        or len(training_data) < 2 * N_FOLDS
        or any(map(_is_concept, training_data.domain.attributes))
    ):
        return False
    return not model.was_preprocessed


def cross_validate_model(model: HINTModel, monitor: Monitor = NULL_MONITOR) -> float:
    """Return the cross-validated accuracy, or RMSE, of the model's learner parameters on its training data."""
    learner = HINTLearner(**vars(model)["learner_params"])
    data = select_usable_rows(model.original_data, monitor.create_submonitor(0, 0))
    folds = make_training_folds(data, N_FOLDS, 0)[: int(np.ceil(N_FOLDS * _SUFFICIENT_TEST_ROWS / len(data)))]
    fold_results = []
    for fold, rows in enumerate(folds):
        train, test = split_train_test(data, rows)
        fold_model = learner(train, monitor=monitor.create_submonitor(fold / len(folds), (fold + 1) / len(folds)))
        fold_results.append([to_dense(test.Y).ravel(), fold_model(test), get_row_weights(test)])
    actual, predicted, weights = np.hstack(fold_results)
    accuracy = compute_accuracy_or_rmse(actual, predicted, weights, model.hierarchy.gives_amounts)
    assert accuracy is not None
    return accuracy


def _has_same_values(data: Table, other: Table) -> bool:
    pairs = ((data.Y, other.Y), (data.X, other.X))
    return all(np.array_equal(to_dense(first), to_dense(second), equal_nan=True) for first, second in pairs)


def _is_concept(variable: object) -> bool:
    return isinstance(getattr(variable, "compute_value", None), ConceptValue)
