"""Feature-major row storage and row sampling for the default method."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.examples import Examples
from ..data.targets import CategoricalTarget
from ..runtime.arrays import CODE, MISSING, Codes, Floats, Ints

_MAX_TOTAL_WEIGHT = 200_000  # rows: above it, rounding errors in float32 counts would exceed a table's costs


class Rows(NamedTuple):
    """Encoded weighted rows, with the number of values of each feature in `sizes`."""

    x: Codes  # (features, rows), so that each feature's codes are contiguous
    sizes: Ints
    y: Codes
    weights: Floats
    target: CategoricalTarget

    @property
    def n_classes(self) -> int:
        return self.target.n_classes

    def compute_cell_indices(self, features: tuple[int, ...]) -> Codes:
        """Return each row's cell index in a table over `features`, or MISSING if any of them is missing."""
        return combine_codes([self.x[feature] for feature in features], self.sizes[list(features)], len(self.y))

    def count_classes(self, codes: Codes, size: int) -> Floats:
        """Return the (size + 1, classes) class weights per code. The last row is for MISSING."""
        return self.target.compute_statistics(codes, size, self.y, self.weights)


def combine_codes(columns: list[Codes], sizes: Ints | tuple[int, ...], n_rows: int) -> Codes:
    """Return the row-major cell index of each row of `columns`, or MISSING if any of its codes is missing."""
    cells, is_missing = np.zeros(n_rows, np.int16), np.zeros(n_rows, bool)
    for codes, size in zip(columns, sizes, strict=True):
        cells = cells * np.int16(size) + codes
        is_missing |= codes == MISSING
    cells[is_missing] = MISSING
    return cells


def lookup_outputs(outputs: Ints, cells: Codes) -> Codes:
    """Return `outputs[cells]`, with MISSING where the cell is MISSING."""
    return np.asarray(np.append(outputs, MISSING).astype(CODE)[cells])


def sample_examples(examples: Examples, max_rows: int) -> Examples:
    """Return about `max_rows` of the distinct rows, with their effective weights.

    This is priority sampling: a row with a larger weight is more likely to be kept, which keeps the sample unbiased.
    """
    n_rows, weights = len(examples.y), examples.effective_weights
    weights = weights * min(1.0, max(_MAX_TOTAL_WEIGHT, 2 * n_rows) / weights.sum())
    if n_rows <= max_rows:
        return _with_weights(examples, weights)
    # The rows are in pseudo-random order, so a row's index serves as its uniform random number.
    priorities = weights * n_rows / np.arange(1, n_rows + 1)
    threshold = np.partition(priorities, n_rows - max_rows)[n_rows - max_rows]
    sample_indices = np.flatnonzero(priorities >= threshold)
    return _with_weights(
        examples.take_rows(sample_indices), np.maximum(weights[sample_indices] / threshold, 1.0) * min(1.0, threshold)
    )


def _with_weights(examples: Examples, weights: Floats) -> Examples:
    return replace(
        examples,
        weights=weights,
        duplicates=examples.duplicates and examples.duplicates._replace(effective_weights=weights),
    )


def to_rows(examples: Examples) -> Rows:
    target = CategoricalTarget(len(examples.classes))
    return Rows(np.ascontiguousarray(examples.x.T), examples.sizes, examples.y, examples.weights, target)


def sample_rows(examples: Examples, max_rows: int) -> Rows:
    return to_rows(sample_examples(examples, max_rows))
