"""A cancellable radix sort for rows of codes."""

from collections.abc import Sequence

import numpy as np

from .arrays import Codes, Ints
from .monitor import Monitor

_MAX_KEY = 1 << 16  # NumPy sorts 16-bit keys in linear time


def compute_row_order(rows: Codes, shape: Sequence[int], monitor: Monitor) -> Ints:
    """Return the indices that sort `rows` lexicographically. No code may be missing.

    `shape` has the number of values of each column. Each pass reports a progress of 1, so that `monitor` can cancel.
    """
    order, end = np.arange(len(rows)), len(shape)
    while end:
        monitor.report_progress(1)
        keys, key_range = np.zeros(len(rows), np.int64), 1
        while end and (key_range == 1 or key_range * shape[end - 1] <= _MAX_KEY):
            end -= 1
            keys += rows[:, end] * np.int64(key_range)
            key_range *= shape[end]
        order = order[np.argsort(keys.astype(np.min_scalar_type(key_range - 1))[order], kind="stable")]
    return order
