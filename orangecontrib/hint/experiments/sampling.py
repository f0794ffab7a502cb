"""Stratified samples that depend on the seed and the contents of the rows, not on the row order."""

import numpy as np
import pandas as pd
from Orange.data import Table

from ..conversion.tables import get_row_weights, get_training_data_error, to_dense
from ..engine.dataset import require_valid_weights
from ..engine.errors import InputError
from ..engine.options import validate_integer
from ..engine.runtime.arrays import Floats, Ints
from ..engine.runtime.monitor import Monitor
from ..engine.runtime.workers import make_row_slices

_N_TARGET_BINS = 10  # quantile bins that stratify a numeric target


def select_usable_rows(data: Table, monitor: Monitor) -> Table:
    """Return the rows with a known target and a nonzero weight, sorted by a hash of their contents."""
    if error_message := get_training_data_error(data):
        raise InputError(error_message)
    y, weights = to_dense(data.Y).ravel(), get_row_weights(data)
    if np.isinf(y).any():
        raise InputError(f"The target '{data.domain.class_var.name}' has infinite values. Remove them in Select Rows.")
    require_valid_weights(weights[~np.isnan(y)])
    hashes = np.empty(len(data), np.uint64)
    for block in make_row_slices(len(data), 4096):
        monitor.report_progress(block.start / len(data))
        cells = np.column_stack([to_dense(data.X[block]), y[block], weights[block]])
        hashes[block] = pd.util.hash_pandas_object(pd.DataFrame(cells), index=False)
    order = np.argsort(hashes, kind="stable")
    order = order[(~np.isnan(y) & (weights != 0))[order]]
    if len(order) < 2:
        raise InputError("An experiment needs at least two rows with a target: one to learn from and one to test on.")
    return data[order]


def make_stratified_permutations(data: Table, repeats: int, random_state: int) -> list[Ints]:
    """Return `repeats` random permutations of the row indices, in which every prefix is a stratified sample."""
    validate_integer("repeats", repeats, 1)
    sizes = np.unique(_compute_strata(data), return_counts=True)[1]
    permutations = []
    for repeat in range(repeats):
        rng = _make_rng(random_state, repeat)
        sort_keys = np.concatenate([(np.arange(size) + rng.random()) / size for size in sizes])
        permutations.append(_shuffle_within_strata(data, rng)[np.argsort(sort_keys, kind="stable")])
    return permutations


def compute_training_size(fraction: float, n_rows: int) -> int:
    """Return `fraction` of `n_rows`, clipped so that the training set and the test set are both non-empty."""
    if not 0 < fraction < 1:
        raise InputError(f"A training share must be above 0 and below 1, not {fraction!r}.")
    return min(max(round(fraction * n_rows), 1), n_rows - 1)


def make_training_folds(data: Table, n_folds: int, random_state: int) -> list[Ints]:
    """Return the training row indices for each fold of a stratified cross-validation."""
    validate_integer("folds", n_folds, 2)
    if n_folds > len(data):
        raise InputError(f"{len(data)} rows are too few for {n_folds} folds. Choose fewer folds.")
    order = _shuffle_within_strata(data, _make_rng(random_state, 0))
    return [np.delete(order, slice(fold, None, n_folds)) for fold in range(n_folds)]


def split_train_test(data: Table, training_rows: Ints) -> tuple[Table, Table]:
    is_training = np.zeros(len(data), bool)
    is_training[training_rows] = True
    return data[np.flatnonzero(is_training)], data[np.flatnonzero(~is_training)]


def _make_rng(random_state: int, repeat: int) -> np.random.Generator:
    validate_integer("random_state", random_state, 0)
    return np.random.default_rng([random_state, repeat])


def _shuffle_within_strata(data: Table, rng: np.random.Generator) -> Ints:
    """Return the row indices sorted by stratum, and shuffled within each stratum."""
    shuffled = rng.permutation(len(data)).astype(np.int32)
    return shuffled[np.argsort(_compute_strata(data)[shuffled], kind="stable")]


def _compute_strata(data: Table) -> Floats:
    """Return each row's class index, or its quantile bin for a numeric target."""
    y = to_dense(data.Y).ravel()
    return y if data.domain.has_discrete_class else np.searchsorted(np.sort(y), y) * _N_TARGET_BINS // len(y)
