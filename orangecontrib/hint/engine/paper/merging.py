"""The minimal-error step: greedy merging of partition matrix columns while the expected error does not increase.

A cell with N rows, n_c of them in class c, has the expected error N (1 - max_c (n_c + m p_c) / (N + m)),
where p is the class prior. The gain of a merge is the reduction in expected error.
"""

import numpy as np

from ..runtime.arrays import CODE, MISSING, Codes, Flags, Floats, Ints, compute_offsets
from ..runtime.jit import bare_kernel
from ..runtime.monitor import Monitor
from .function import NO_ROW, TabulatedFunction

#: Absolute tolerance for comparing gains, which absorbs rounding errors.
TOLERANCE = 1e-9


def merge_columns(
    function: TabulatedFunction, columns: Ints, n_columns: int, previous: Ints, m: float, monitor: Monitor
) -> tuple[Codes, int, float]:
    """Return the label of each column (MISSING for an empty one), the number of labels, and the total gain.

    `columns` and `previous` are the fields of a `PartitionMatrix`.
    """
    rows, starts = np.empty(len(function), np.int32), np.zeros(len(function) + 1, np.int32)
    n_matrix_rows = _group_by_matrix_row(previous, np.zeros(len(function), np.bool_), rows, starts)
    rows = rows[: starts[n_matrix_rows]]
    is_observed = np.bincount(columns, minlength=n_columns) > 0
    representatives, columns = np.where(is_observed, np.arange(n_columns), MISSING), columns[rows]
    sizes = np.bincount(columns, minlength=n_columns)
    column_starts, rows_by_column = compute_offsets(sizes), np.empty(len(rows), np.int32)
    _index_matrix_rows(starts[: n_matrix_rows + 1], columns, column_starts.copy(), rows_by_column)
    entries = starts, columns, function.y[rows], function.weights[rows], m * function.prior, float(m), representatives
    gains, upper_bounds = np.zeros((n_columns, n_columns)), np.full(n_columns, np.inf)
    scratch = np.zeros((n_columns, function.n_values)), *np.zeros((3, n_columns))
    is_listed, row_buffer = np.zeros(n_matrix_rows, np.bool_), np.empty(n_matrix_rows, np.int32)

    def list_matrix_rows(column: int) -> Ints:
        row_count = _list_matrix_rows(column, representatives, column_starts, rows_by_column, is_listed, row_buffer)
        return row_buffer[:row_count]

    for column in np.flatnonzero(sizes).tolist():
        monitor.report_progress(column / (2 * n_columns))
        _add_gains(*entries, list_matrix_rows(column), column, 1.0, gains[column], *scratch)
    total_gain = 0.0
    for n_merges in range(n_columns):
        monitor.report_progress((n_columns + n_merges) / (2 * n_columns))
        target, source = _find_best_pair(gains, representatives, upper_bounds)
        if target == MISSING:
            break
        total_gain += gains[target, source]
        # The merged column has the gains of the larger column, except in the matrix rows of the smaller. Updating only
        # those keeps the work about linear in the data rows, although more rows give concepts more values to combine.
        smaller_column, larger_column = (source, target) if sizes[source] <= sizes[target] else (target, source)
        matrix_rows, sizes[target] = list_matrix_rows(smaller_column), sizes[target] + sizes[source]
        _add_gains(*entries, matrix_rows, larger_column, -1.0, gains[larger_column], *scratch)
        representatives[representatives == source] = target
        _add_gains(*entries, matrix_rows, target, 1.0, gains[larger_column], *scratch)
        _copy_gains(gains, larger_column, target, upper_bounds)
    ranks = np.cumsum(representatives == np.arange(n_columns))
    return np.where(is_observed, ranks[representatives] - 1, MISSING).astype(CODE), int(ranks[-1]), float(total_gain)


def compute_expected_error(function: TabulatedFunction, m: float) -> float:
    """Return the expected number of misclassified rows if `function` is stored as a single table."""
    _, cells = np.unique(function.keys, return_inverse=True)
    totals = np.bincount(cells, function.weights)
    max_counts = np.full(len(totals), m * function.prior.max())
    np.maximum.at(max_counts, cells, function.weights + m * function.prior[function.y])
    return float((totals * (1 - max_counts / (totals + m))).sum())


@bare_kernel
def _group_by_matrix_row(previous: Ints, is_visited: Ints, rows: Ints, starts: Ints) -> int:
    """Group the data rows by matrix row into `rows`, with offsets in `starts`, and return the number of groups.

    Matrix rows with a single entry cannot affect a gain and are omitted.
    """
    n_matrix_rows, end = 0, 0
    for last in range(len(previous) - 1, 0, -1):
        if not is_visited[last] and previous[last] != NO_ROW:
            row = last
            while row != NO_ROW:
                rows[end], is_visited[row] = row, True
                row, end = previous[row], end + 1
            n_matrix_rows += 1
            starts[n_matrix_rows] = end
    return n_matrix_rows


@bare_kernel
def _index_matrix_rows(starts: Ints, columns: Ints, ends: Ints, rows_by_column: Ints) -> None:
    """Fill `rows_by_column` with each entry's matrix row, grouped by column. `ends` starts as the offsets."""
    for matrix_row in range(len(starts) - 1):
        for entry in range(starts[matrix_row], starts[matrix_row + 1]):
            rows_by_column[ends[columns[entry]]] = matrix_row
            ends[columns[entry]] += 1


@bare_kernel
def _list_matrix_rows(
    merged_column: int, representatives: Ints, starts: Ints, rows_by_column: Ints, is_listed: Flags, matrix_rows: Ints
) -> int:
    """Write the matrix rows with an entry in `merged_column` to `matrix_rows`, and return their count.

    Entries of the columns merged into it are included. `is_listed` is scratch, false on entry and on return.
    """
    n_matrix_rows = 0
    for column in range(len(representatives)):
        for index in range(starts[column], starts[column + 1] if representatives[column] == merged_column else 0):
            matrix_row = rows_by_column[index]
            if not is_listed[matrix_row]:
                matrix_rows[n_matrix_rows], is_listed[matrix_row] = matrix_row, True
                n_matrix_rows += 1
    for index in range(n_matrix_rows):
        is_listed[matrix_rows[index]] = False
    return n_matrix_rows


@bare_kernel
def _find_best_pair(gains: Floats, representatives: Ints, upper_bounds: Floats) -> tuple[int, int]:
    """Return the first pair of columns with the highest gain, or (MISSING, MISSING) if all gains are negative.

    `representatives` maps each column to the one it was merged into. `upper_bounds[i]` bounds `gains[i, j]` for j > i,
    and is tightened in place.
    """
    target, source, best_gain = MISSING, MISSING, -TOLERANCE
    for first in range(len(representatives)):
        if representatives[first] == first and upper_bounds[first] > best_gain:
            upper_bound = -np.inf
            for second in range(first + 1, len(representatives)):
                if representatives[second] == second:
                    upper_bound = max(upper_bound, gains[first, second])
                    if gains[first, second] > best_gain:
                        target, source, best_gain = first, second, gains[first, second] + TOLERANCE
            upper_bounds[first] = upper_bound
    return target, source


@bare_kernel
def _copy_gains(gains: Floats, source: int, target: int, upper_bounds: Floats) -> None:
    """Copy row `source` of `gains` to the row and column `target`, and keep `upper_bounds` valid."""
    for column in range(len(gains)):
        gains[target, column] = gains[column, target] = gains[source, column]
        upper_bounds[column] = max(upper_bounds[column], gains[target, column])
    upper_bounds[target] = np.inf


@bare_kernel
def _add_gains(
    starts: Ints,
    columns: Ints,
    y: Codes,
    weights: Floats,
    pseudocounts: Floats,
    m: float,
    representatives: Ints,
    matrix_rows: Ints,
    target: int,
    sign: float,
    gains: Floats,
    class_counts: Floats,
    totals: Floats,
    max_counts: Floats,
    merged_max_counts: Floats,
) -> None:
    """Add to `gains` (columns,) `sign` times the gain in `matrix_rows` of merging `target` with each column.

    `pseudocounts` is `m` times the class prior. The last four arrays are scratch, zero on entry and on return.
    """
    max_pseudocount = 0.0
    for pseudocount in pseudocounts:
        max_pseudocount = max(max_pseudocount, pseudocount)
    for matrix_row in matrix_rows:
        first, end, has_target = starts[matrix_row], starts[matrix_row + 1], False
        for entry in range(first, end):
            has_target |= representatives[columns[entry]] == target
        if not has_target:
            continue
        for entry in range(first, end):
            column = representatives[columns[entry]]
            class_counts[column, y[entry]] += weights[entry]
            totals[column] += weights[entry]
        for entry in range(first, end):
            column, label = representatives[columns[entry]], y[entry]
            max_counts[column] = max(max_counts[column], class_counts[column, label] + pseudocounts[label])
            merged_max_counts[column] = max(
                merged_max_counts[column],
                class_counts[column, label] + pseudocounts[label] + class_counts[target, label],
            )
        target_total, target_max_count = totals[target], max(max_counts[target], max_pseudocount)
        target_correct = target_total * target_max_count / (target_total + m)
        for entry in range(first, end):
            column = representatives[columns[entry]]
            total = totals[column]
            if total > 0.0:
                merged_correct = (
                    (total + target_total)
                    * max(merged_max_counts[column], target_max_count)
                    / (total + target_total + m)
                )
                gains[column] += sign * (
                    merged_correct - target_correct - total * max(max_counts[column], max_pseudocount) / (total + m)
                )
            totals[column] = max_counts[column] = merged_max_counts[column] = class_counts[column, y[entry]] = 0.0
