"""Tests of the cancellable row sort."""

import numpy as np
import pytest

from orangecontrib.hint.engine.runtime.arrays import CODE
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR, Monitor
from orangecontrib.hint.engine.runtime.sorting import compute_row_order


@pytest.mark.parametrize("shape", [(), (1,), (3, 1, 2), (256, 256), (2,) * 70, (2, 30_000, 3, 1, 300)])
def test_rows_are_sorted_lexicographically(shape):
    rows = np.random.default_rng(0).integers(shape, size=(300, len(shape))).astype(CODE)
    assert compute_row_order(rows, shape, NULL_MONITOR).tolist() == sorted(
        range(300), key=lambda row: rows[row].tolist()
    )


def test_wide_rows_are_sorted_in_several_reported_steps():
    reports = []
    compute_row_order(np.zeros((5, 70), CODE), (2,) * 70, Monitor(reports.append))
    assert len(reports) > 1
