"""Helpers for synthetic datasets with a planted structure."""

import numpy as np

from orangecontrib.hint.engine.dataset import Column, Dataset
from orangecontrib.hint.engine.fit import learn_hierarchy
from orangecontrib.hint.engine.model.evaluation import encode_rows, evaluate_hierarchy
from orangecontrib.hint.engine.options import Options

PLANTED_LEAF_SETS = [{"x0", "x1"}, {"x2", "x3"}, {"x4", "x5"}]


def compute_three_pair_target(x):
    """Return one of three classes per row, computed from three pairs of ternary inputs (PLANTED_LEAF_SETS)."""
    low, high, is_equal = np.minimum(x[:, 0], x[:, 1]), np.maximum(x[:, 2], x[:, 3]), x[:, 4] == x[:, 5]
    return np.clip(low + high + 2 * is_equal - 2, 0, 2)


def make_dataset(x, y, numeric=(), weights=None):
    columns = tuple(
        Column(f"x{index}", None if index in numeric else tuple(f"v{v}" for v in range(int(np.nanmax(values)) + 1)))
        for index, values in enumerate(x.T)
    )
    classes = tuple(f"y{label}" for label in range(int(y.max()) + 1))
    return Dataset(columns, x.astype(float), Column("y", classes), y.astype(float), weights)


def fit_hierarchy(data, effort=0.5, **options):
    return learn_hierarchy(data, Options(effort=effort, **options))


def predict_probabilities(hierarchy, data, x):
    return evaluate_hierarchy(hierarchy, *encode_rows(hierarchy, data.columns, x.astype(float))).probabilities


def compute_error_rate(hierarchy, data, x, y):
    return np.mean(predict_probabilities(hierarchy, data, x).argmax(1) != y)


def get_feature_names(hierarchy):
    return {feature.name for feature in hierarchy.features}
