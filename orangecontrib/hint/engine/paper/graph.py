"""The incompatibility graph, computed from the data rows without materializing the partition matrix."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Codes, Ints
from ..runtime.jit import bare_kernel
from .function import NO_ROW


class IncompatibilityGraph(NamedTuple):
    """For each pair of partition matrix columns, the numbers of matrix rows in which their entries differ and agree.

    The diagonal of `agreements` is positive for non-empty columns.
    """

    conflicts: Ints  # (columns, columns)
    agreements: Ints


def build_graph(columns: Ints, n_columns: int, y: Codes, previous: Ints) -> IncompatibilityGraph:
    """Build the graph from each data row's matrix column and the `previous` links of rows with equal free sets."""
    counts = np.zeros((2, n_columns, n_columns), np.int32)
    _count_pairs(columns, y, previous, counts)
    return IncompatibilityGraph(counts[0], counts[1])


@bare_kernel
def _count_pairs(columns: Ints, y: Codes, previous: Ints, counts: Ints) -> None:
    for row in range(len(y)):
        column, other_row = columns[row], previous[row]
        counts[1, column, column] = 1
        while other_row != NO_ROW:
            counts[int(y[other_row] == y[row]), column, columns[other_row]] += 1
            other_row = previous[other_row]
    for kind in range(2):
        for first in range(counts.shape[1]):
            for second in range(first):
                counts[kind, first, second] += counts[kind, second, first]
                counts[kind, second, first] = counts[kind, first, second]
