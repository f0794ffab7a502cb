"""Datasets and helpers for the tests of the paper's method."""

import numpy as np

from orangecontrib.hint.conversion.tables import to_dataset
from orangecontrib.hint.engine.data.encoding import encode_features
from orangecontrib.hint.engine.dataset import Column, Dataset
from orangecontrib.hint.engine.fit import learn_hierarchy
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.engine.paper.function import TabulatedFunction
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from orangecontrib.hint.samples import load_sample


def load_dataset(name):
    return to_dataset(load_sample(name))


def make_nominal_dataset(x, y, weights=None):
    """Return a dataset with nominal columns x1, x2, ... and the class y."""

    def make_column(name, codes):
        return Column(name, tuple(map(str, range(int(np.nanmax(codes)) + 1))))

    x, y = np.asarray(x, float), np.asarray(y, float)
    columns = tuple(make_column(f"x{number}", codes) for number, codes in enumerate(x.T, 1))
    return Dataset(columns, x, make_column("y", y), y, weights)


def make_random_function(rng, shape, n_classes, density, noisy=False):
    """Return a function on a fraction `density` of the cells. If `noisy`, a cell can have several classes."""
    x = enumerate_combinations((*shape, n_classes) if noisy else shape)
    x = x[rng.permutation(len(x))[: max(1, int(density * len(x)))]]
    y = x[:, -1].copy() if noisy else rng.integers(n_classes, size=len(x), dtype=x.dtype)
    columns = {node: x[:, node].copy() for node in range(len(shape))}
    return TabulatedFunction.from_columns(columns, dict(enumerate(shape)), y, n_classes, rng.uniform(0.5, 4, len(x)))


def fit_hierarchy(dataset, method="min_complexity", monitor=NULL_MONITOR, **options):
    return learn_hierarchy(dataset, Options(method, **options), monitor)


def predict_probabilities(hierarchy, dataset):
    return evaluate_hierarchy(hierarchy, encode_features(hierarchy.features, dataset.columns, dataset.x)).probabilities


def compute_error_rate(hierarchy, dataset):
    return (predict_probabilities(hierarchy, dataset).argmax(1) != dataset.y).mean()


def list_concept_leaves(hierarchy):
    return [sorted(concept.leaves) for concept in hierarchy.inner_concepts]
