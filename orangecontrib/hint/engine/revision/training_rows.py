"""Encoding, subsampling and multiple imputation of the training rows for a start model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.deduplication import deduplicate_rows
from ..data.effective_sample_size import compute_duplicate_statistics
from ..data.encoding import encode_features
from ..data.examples import Examples
from ..data.feature import Feature
from ..dataset import Dataset, get_validated_weights
from ..inputs.rows import sample_examples
from ..model.hierarchy import Hierarchy
from ..runtime.arrays import CODE, MISSING, Codes, Floats, Ints

_MAX_CASES = 50_000  # more cases determine rare rules better, but slow down every search step
_N_IMPUTATIONS = 12  # per incomplete row; more reduce the sampling error, but take longer


class ImputedRows(NamedTuple):
    """Training rows expanded into *cases*: one per complete row, and `_N_IMPUTATIONS` per incomplete row."""

    x: Codes  # (features, cases)
    rows: Ints  # (cases,): the row index
    case_fractions: Floats  # (cases,): 1 / the number of cases of the row
    y: Codes  # (rows,)
    weights: Floats  # (rows,)
    unused_x: Codes  # (rows, features that the model does not use)

    @property
    def are_complete(self) -> bool:
        return len(self.rows) == len(self.y)


def encode_examples(features: Sequence[Feature], dataset: Dataset) -> Examples:
    """Encode `dataset` with `features`, merging duplicate rows."""
    codes, weights = encode_features(features, dataset.columns, dataset.x), get_validated_weights(dataset)
    x, y, total_weights, _, merged_into = deduplicate_rows(codes, np.nan_to_num(dataset.y).astype(CODE), weights)
    examples = Examples(dataset.columns, tuple(features), dataset.target, x, y, total_weights)
    if (total_weights == 1).all():
        return examples
    return replace(examples, duplicates=compute_duplicate_statistics(x, y, examples.sizes, weights, merged_into))


def impute_rows(model: Hierarchy, examples: Examples, seed: int) -> ImputedRows:
    """Subsample `examples` and impute from the marginals. `examples.features` must start with `model.features`."""
    n_features = len(model.features)
    incomplete_fraction = (examples.x[:, :n_features] == MISSING).any(1).mean()
    sample = sample_examples(examples, int(_MAX_CASES / (1 + incomplete_fraction * (_N_IMPUTATIONS - 1))))
    used_x, unused_x = np.split(sample.x, [n_features], axis=1)
    case_counts = np.where((used_x == MISSING).any(1), _N_IMPUTATIONS, 1)
    rows, rng = np.repeat(np.arange(len(case_counts)), case_counts), np.random.default_rng(seed)
    x = np.ascontiguousarray(used_x[rows].T)
    for codes, observed_codes, feature in zip(x, used_x.T, model.features, strict=True):
        value_weights = (
            np.bincount(observed_codes - MISSING, sample.weights, len(feature.values) + 1)[1:] + feature.proportions
        )
        n_missing = np.count_nonzero(observed_codes == MISSING)
        # Stratified sampling, so that each row's imputations closely match the marginal distribution.
        quantiles = rng.permuted((np.arange(_N_IMPUTATIONS) + rng.random((n_missing, 1))) / _N_IMPUTATIONS, axis=1)
        codes[codes == MISSING] = np.searchsorted(value_weights.cumsum()[:-1] / value_weights.sum(), quantiles.ravel())
    return ImputedRows(x, rows, 1 / case_counts[rows], sample.y, sample.weights, unused_x)
