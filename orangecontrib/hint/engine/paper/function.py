"""Tabulated functions, the input and output of every decomposition step."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from hashlib import blake2b

import numpy as np

from ..runtime.arrays import CODE, Codes, Flags, Floats, Ints
from ..runtime.jit import bare_kernel
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.sorting import compute_row_order

#: The node IDs of a new concept's inputs.
type BoundSet = tuple[int, ...]

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class TabulatedFunction:
    """A function given by distinct weighted rows without missing values. In noisy data, rows may differ only in `y`.

    A row's key is a linear hash: the sum of its codes, each times a pseudo-random 64-bit multiplier of its input.
    Subtracting the terms of a few inputs matches rows on all the others, in time independent of the number of inputs.
    """

    columns: Mapping[int, Codes]  # the (rows,) codes of each input, by node ID
    sizes: Mapping[int, int]
    y: Codes
    n_values: int
    weights: Floats
    keys: Ints

    @classmethod
    def from_columns(
        cls, columns: Mapping[int, Codes], sizes: Mapping[int, int], y: Codes, n_values: int, weights: Floats
    ) -> TabulatedFunction:
        keys = np.zeros(len(y), np.uint64)
        for node, codes in columns.items():
            _add_to_keys(keys, codes, _get_hash_multiplier(node, 1))
        return cls(columns, {node: sizes[node] for node in columns}, y, n_values, weights, keys)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def inputs(self) -> BoundSet:
        return tuple(self.columns)

    @cached_property
    def prior(self) -> Floats:
        return np.bincount(self.y, self.weights, self.n_values) / self.weights.sum()

    def get_shape(self, bound: BoundSet) -> tuple[int, ...]:
        return tuple(self.sizes[node] for node in bound)

    def count_combinations(self, bound: BoundSet) -> int:
        """Return the number of value combinations of `bound`, which is the width of its partition matrix."""
        return math.prod(self.get_shape(bound))

    def compute_column_indices(self, bound: BoundSet) -> Ints:
        """Return each row's column index in the partition matrix of `bound`, the last input varying fastest."""
        indices = np.zeros(len(self), np.int32)
        for node in bound:
            _append_digit(indices, self.columns[node], self.sizes[node])
        return indices

    def hash_free_set(self, bound: BoundSet) -> Ints:
        """Return each row's hash over the inputs outside `bound`, which identifies its partition matrix row."""
        keys = self.keys.copy()
        for node in bound:
            _add_to_keys(keys, self.columns[node], _get_hash_multiplier(node, -1))
        return keys

    def get_codes(self, inputs: Sequence[int], rows: Ints) -> Codes:
        """Return the (rows, inputs) matrix of codes."""
        return np.array([self.columns[node][rows] for node in inputs], CODE).reshape(len(inputs), len(rows)).T

    def find_unique_combinations(self, inputs: BoundSet, monitor: Monitor = NULL_MONITOR) -> tuple[Codes, Ints]:
        """Return the sorted combinations of `inputs` that occur, and each row's index into them."""
        keys = self.hash_free_set(tuple(set(self.inputs) - set(inputs)))
        _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        monitor.report_progress(1)
        codes = self.get_codes(inputs, first_rows)
        order = compute_row_order(codes, self.get_shape(inputs), monitor)
        monitor.report_progress(1)
        return codes[order], np.argsort(order)[inverse]

    def take_rows(self, rows: Ints | Flags | slice) -> TabulatedFunction:
        columns = {node: codes[rows] for node, codes in self.columns.items()}
        return TabulatedFunction(columns, self.sizes, self.y[rows], self.n_values, self.weights[rows], self.keys[rows])

    def substitute_inputs(
        self, bound: BoundSet, node: int | None = None, codes: Codes | None = None, size: int = 1
    ) -> TabulatedFunction:
        """Return G: the function with `bound` replaced by the input `node`, or removed if `node` is None."""
        columns, sizes, keys = {**self.columns}, {**self.sizes}, self.hash_free_set(bound)
        for member in bound:
            del columns[member], sizes[member]
        if node is not None and codes is not None:
            columns[node], sizes[node] = codes, size
            _add_to_keys(keys, codes, _get_hash_multiplier(node, 1))
        return TabulatedFunction(columns, sizes, self.y, self.n_values, self.weights, keys).merge_duplicates()

    def merge_duplicates(self) -> TabulatedFunction:
        """Merge equal rows into their first occurrence, summing the weights. This keeps the row order random."""
        keys, weights = self.keys.copy(), self.weights.copy()
        _add_to_keys(keys, self.y, _get_hash_multiplier(-1, 1))
        previous = link_rows_by_key(keys)
        first_rows = np.flatnonzero(previous == NO_ROW)
        if len(first_rows) == len(self):
            return self
        _accumulate_duplicate_weights(previous, weights)
        return replace(self, weights=weights).take_rows(first_rows)

    def find_contradictory_rows(self) -> Flags:
        """Return a mask of the rows that have the same inputs as another row, and hence a different output."""
        previous = link_rows_by_key(self.keys)
        is_contradictory = previous != NO_ROW
        is_contradictory[previous[is_contradictory]] = True
        return is_contradictory


def link_rows_by_key(keys: Ints) -> Ints:
    """Return, for each row, the index of the previous row with the same key, or NO_ROW."""
    previous = np.empty(len(keys), np.int32)
    _fill_row_links(keys, np.full(4 << len(keys).bit_length(), NO_ROW, np.int32), previous)
    return previous


@cache
def _get_hash_multiplier(node: int, sign: int) -> np.uint64:
    """Return the odd 64-bit multiplier of `node`, negated modulo 2**64 if `sign` is -1."""
    multiplier = int.from_bytes(blake2b(str(node).encode(), digest_size=8).digest()) | 1
    return np.uint64(sign * multiplier % 2**64)


@bare_kernel
def _add_to_keys(keys: Ints, codes: Codes, multiplier: np.uint64) -> None:
    for row in range(len(keys)):
        keys[row] += np.uint64(codes[row]) * multiplier


@bare_kernel
def _append_digit(indices: Ints, codes: Codes, size: int) -> None:
    for row in range(len(indices)):
        indices[row] = indices[row] * size + codes[row]


@bare_kernel
def _fill_row_links(keys: Ints, slots: Ints, previous: Ints) -> None:
    """Fill `previous`, using `slots` as a hash table with linear probing. Its length must be a power of two."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        key = keys[row]
        slot = ((key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[slot] != NO_ROW and keys[slots[slot]] != key:
            slot = (slot + np.uint64(1)) & mask
        previous[row] = slots[slot]
        slots[slot] = row


@bare_kernel
def _accumulate_duplicate_weights(previous: Ints, weights: Floats) -> None:
    for row in range(len(previous) - 1, 0, -1):
        if previous[row] != NO_ROW:
            weights[previous[row]] += weights[row]
