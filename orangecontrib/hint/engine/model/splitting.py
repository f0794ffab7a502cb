"""Lossless decomposition of a dense table, in which a bound set of inputs becomes a new concept."""

import math
from collections.abc import Sequence

import numpy as np

from ..runtime.arrays import Ints


def label_columns(grid: Ints, bound: Sequence[int]) -> Ints:
    """Label each combination of the `bound` axes of `grid`, with equal labels for equal partition matrix columns."""
    columns = np.moveaxis(grid, bound, range(len(bound))).reshape(math.prod(grid.shape[axis] for axis in bound), -1)
    labels: dict[bytes, int] = {}
    return np.array([labels.setdefault(column.tobytes(), len(labels)) for column in columns])


def get_remaining_rules(shape: tuple[int, ...], bound: Sequence[int], labels: Ints) -> Ints:
    """Return the original rule index of each rule in the table where `labels` replace `bound`, at axis min(bound)."""
    rules = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), bound, range(len(bound)))
    rules = rules.reshape(len(labels), *rules.shape[len(bound) :])[np.unique(labels, return_index=True)[1]]
    return np.moveaxis(rules, 0, min(bound))
