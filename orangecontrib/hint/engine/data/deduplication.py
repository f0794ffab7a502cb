"""Merging of duplicate rows, in an order that depends only on their contents."""

from collections.abc import Iterable

import numpy as np

from ..runtime.arrays import Codes, Floats, Ints
from ..runtime.jit import bare_kernel, subkernel


def deduplicate_rows(
    x: Codes, y: Codes, weights: Floats, numeric_columns: Iterable[Floats] = ()
) -> tuple[Codes, Codes, Floats, Ints, Ints]:
    """Return the distinct rows of positive weight, sorted by hash.

    The result is (x, y, summed weights, index of one source row for each distinct row, inverse indices). The inverse
    indices map each input row to its distinct row, and are 0 for rows of zero weight. Rows that differ in any of
    `numeric_columns` are not merged.
    """
    hashes = np.zeros(len(y), np.uint64)
    for column_values in numeric_columns:
        # Canonicalize NaN and -0.0, so that equal values have equal bits.
        hashes += np.where(np.isnan(column_values), np.nan, column_values + 0.0).astype(float).view(np.uint64)
        hashes ^= hashes >> np.uint64(29)
        hashes *= np.uint64(0xBF58476D1CE4E5B9)
    _hash_rows(x, y, hashes)
    merged_arrays = np.empty_like(x), np.empty_like(y), np.empty_like(weights)
    order, inverse_indices = np.argsort(hashes), np.zeros(len(y), np.int64)
    n_distinct = _merge_adjacent_duplicates(x, y, weights, hashes, order, inverse_indices, *merged_arrays)
    return (
        merged_arrays[0][:n_distinct],
        merged_arrays[1][:n_distinct],
        merged_arrays[2][:n_distinct],
        order[:n_distinct],
        inverse_indices,
    )


@bare_kernel
def _hash_rows(x: Codes, y: Codes, hashes: Ints) -> None:
    """Mix each row's `x` and `y` into its entry of `hashes`, in place."""
    for row in range(len(y)):
        state = hashes[row] + (np.uint64(y[row] + 1) << np.uint64(32))
        for code in x[row]:
            state = (state + np.uint64(code + 2)) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(29)
        hashes[row] = state * np.uint64(0xBF58476D1CE4E5B9)


@bare_kernel
def _merge_adjacent_duplicates(
    x: Codes,
    y: Codes,
    weights: Floats,
    hashes: Ints,
    order: Ints,
    inverse_indices: Ints,
    new_x: Codes,
    new_y: Codes,
    new_weights: Floats,
) -> int:
    """Merge equal rows that are adjacent in `order` into the `new_*` arrays, and return the number of distinct rows.

    Fills `inverse_indices`, and overwrites the prefix of `order` with the source row of each distinct row.
    """
    n_distinct, previous_row = 0, 0
    for row in order:
        if weights[row] == 0:
            continue
        if (
            n_distinct > 0
            and hashes[row] == hashes[previous_row]
            and y[row] == y[previous_row]
            and _is_same_row(x[row], x[previous_row])
        ):
            new_weights[n_distinct - 1] += weights[row]
            inverse_indices[row] = n_distinct - 1
            continue
        for column in range(x.shape[1]):
            new_x[n_distinct, column] = x[row, column]
        new_y[n_distinct], new_weights[n_distinct], previous_row = y[row], weights[row], row
        order[n_distinct], inverse_indices[row] = row, n_distinct  # safe: this prefix of `order` is already consumed
        n_distinct += 1
    return n_distinct


@subkernel
def _is_same_row(first: Codes, second: Codes) -> bool:
    n_differences = 0
    for column in range(len(first)):
        n_differences += first[column] != second[column]
    return n_differences == 0
