"""A partition matrix and its incompatibility graph, truncated for display."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..paper.function import link_rows_by_key
from ..paper.graph import build_graph
from ..paper.step import PartitionMatrix
from ..runtime.arrays import CODE, MISSING, Codes, Flags, Floats, Ints
from ..runtime.monitor import NULL_MONITOR, Monitor

MAX_ROWS = 10
MAX_COLUMNS = 36
_MAX_CANDIDATE_ROWS = 400


class ValueScale(NamedTuple):
    """The name and value labels of a feature or concept."""

    name: str
    values: tuple[str, ...]
    value_indices: Ints  # the index into `values` of each code of the tabulated function


class MatrixPreview(NamedTuple):
    """The displayed part of a partition matrix. Rows and columns are those of the matrix, not of the data."""

    bound: tuple[str, ...]
    free: tuple[str, ...]
    columns: list[tuple[str, ...]]  # the values of the bound set in each displayed column
    rows: list[tuple[str, ...]]  # the values of the free set in each displayed row
    classes: tuple[str, ...]
    counts: Floats  # (rows, columns, classes)
    labels: Codes  # (columns,): the concept's value
    is_observed: Flags  # (columns,): whether the column has an entry in any row, displayed or not
    conflicts: Ints  # (columns, columns): the number of rows, displayed or not, whose majority classes differ
    n_columns: int  # in the full matrix
    n_rows: int  # non-empty rows in the full matrix


def build_matrix_preview(
    partition: PartitionMatrix,
    scales: Sequence[ValueScale],
    outputs: Codes,
    classes: tuple[str, ...],
    monitor: Monitor = NULL_MONITOR,
) -> MatrixPreview:
    """Select at most `MAX_ROWS` rows and the `MAX_COLUMNS` columns with the largest weights from `partition`.

    `scales` is indexed by node ID. `outputs` is the table of H, with one axis per input of the bound set.
    """
    function, bound = partition.function, partition.bound
    free = tuple(node for node in function.inputs if node not in bound)
    weights = np.bincount(partition.columns, function.weights, partition.n_columns)
    columns = np.argsort(-weights, kind="stable")[:MAX_COLUMNS]
    column_value_indices = _get_value_indices(scales, bound, partition.get_column_codes(columns))
    order = np.lexsort(column_value_indices.T[::-1])
    columns, column_value_indices = columns[order], column_value_indices[order]
    column_positions = np.full(partition.n_columns, MISSING, np.int32)
    column_positions[columns] = np.arange(len(columns))

    _, first_rows, matrix_rows = np.unique(function.hash_free_set(bound), return_index=True, return_inverse=True)
    monitor.report_progress(0.25)
    is_visible = column_positions[partition.columns] != MISSING
    all_entries = _Entries(matrix_rows, column_positions[partition.columns], function.y, function.weights)
    entries = all_entries.select_entries(is_visible)
    majority_entries = entries.select_majority_entries(len(columns), len(classes))
    monitor.report_progress(0.5)
    graph = build_graph(
        majority_entries.columns,
        len(columns),
        majority_entries.y,
        link_rows_by_key(majority_entries.rows.astype(np.uint64)),
    )
    monitor.report_progress(0.75)
    selected_rows = _select_informative_rows(majority_entries, len(columns), len(classes))
    row_value_indices = _get_value_indices(scales, free, function.get_codes(free, first_rows[selected_rows]))
    order = np.lexsort([selected_rows, *row_value_indices.T[::-1]])
    visible_entries = entries.select_rows(selected_rows[order], len(first_rows))
    counts = np.zeros((len(selected_rows), len(columns), len(classes)))
    np.add.at(counts, (visible_entries.rows, visible_entries.columns, visible_entries.y), visible_entries.weights)
    return MatrixPreview(
        bound=tuple(scales[node].name for node in bound),
        free=tuple(scales[node].name for node in free),
        columns=_get_value_labels(scales, bound, column_value_indices),
        rows=_get_value_labels(scales, free, row_value_indices[order]),
        classes=classes,
        counts=counts,
        labels=outputs[tuple(column_value_indices.T)],
        is_observed=weights[columns] > 0,
        conflicts=graph.conflicts,
        n_columns=outputs.size,
        n_rows=len(first_rows),
    )


class _Entries(NamedTuple):
    """The entries of a partition matrix in coordinate format, one per data row."""

    rows: Ints
    columns: Ints
    y: Codes
    weights: Floats

    def select_entries(self, selection: Flags | Ints) -> "_Entries":
        return _Entries(*(array[selection] for array in self))

    def select_rows(self, selected_rows: Ints, n_rows: int) -> "_Entries":
        """Return the entries in `selected_rows`, with the rows renumbered in that order."""
        row_positions = np.full(n_rows, MISSING)
        row_positions[selected_rows] = np.arange(len(selected_rows))
        return self._replace(rows=row_positions[self.rows]).select_entries(row_positions[self.rows] != MISSING)

    def select_majority_entries(self, n_columns: int, n_classes: int) -> "_Entries":
        """Return one entry per cell, of the class with the largest weight."""
        cells = self.rows * n_columns + self.columns
        keys, first, inverse = np.unique(cells * n_classes + self.y, return_index=True, return_inverse=True)
        order = np.lexsort((-np.bincount(inverse, self.weights), keys // n_classes))
        return self.select_entries(first[order[np.unique(keys[order] // n_classes, return_index=True)[1]]])


def _select_informative_rows(entries: _Entries, n_columns: int, n_classes: int) -> Ints:
    """Greedily select up to `MAX_ROWS` matrix rows that cover the most edges of the incompatibility graph.

    Ties go to the row with the most conflicts, and then the most entries.
    """
    n_entries = np.bincount(entries.rows)
    keys, class_counts = np.unique(entries.rows * n_classes + entries.y, return_counts=True)
    n_conflicts = n_entries**2 - np.bincount(keys // n_classes, class_counts**2)
    candidate_rows = np.lexsort((-n_entries, -n_conflicts))[: min(_MAX_CANDIDATE_ROWS, np.count_nonzero(n_entries))]
    candidate_entries = entries.select_rows(candidate_rows, len(n_entries))
    cells = np.full((len(candidate_rows), n_columns), MISSING, CODE)
    cells[candidate_entries.rows, candidate_entries.columns] = candidate_entries.y
    is_known = cells != MISSING
    uncovered_edges = (cells[:, :, None] != cells[:, None]) & is_known[:, :, None] & is_known[:, None]
    selected_indices: list[int] = []
    for _ in range(min(MAX_ROWS, len(candidate_rows))):
        new_edge_counts = uncovered_edges.sum((1, 2))
        new_edge_counts[selected_indices] = -1
        selected_indices.append(int(new_edge_counts.argmax()))
        uncovered_edges &= ~uncovered_edges[selected_indices[-1]]
    return candidate_rows[selected_indices]


def _get_value_indices(scales: Sequence[ValueScale], nodes: Sequence[int], codes: Codes) -> Ints:
    """Map `codes` (rows, nodes) to indices into the `values` of each node's scale."""
    value_indices = [scales[node].value_indices[codes[:, axis]] for axis, node in enumerate(nodes)]
    return np.array(value_indices, np.int64).reshape(len(nodes), len(codes)).T


def _get_value_labels(scales: Sequence[ValueScale], nodes: Sequence[int], value_indices: Ints) -> list[tuple[str, ...]]:
    return [tuple(scales[node].values[index] for node, index in zip(nodes, row, strict=True)) for row in value_indices]
