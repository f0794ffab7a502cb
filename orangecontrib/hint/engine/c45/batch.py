"""Batches of tree nodes with their training rows, and the routing of rows to child nodes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import MISSING, Flags, Floats, Ints, compute_offsets
from ..runtime.jit import bare_kernel, subkernel

#: The `cut` of a nominal split, which has one branch per value.
NOMINAL = -1

#: Entries per chunk. Missing values multiply the entries at every level, so chunks bound the memory use.
_MAX_CHUNK_ENTRIES = 1 << 17


class NodeBatch(NamedTuple):
    """Tree nodes and their entries in CSR layout. An entry is a training row with all or part of its weight."""

    nodes: Ints
    entry_offsets: Ints  # (nodes + 1,): the index of each node's first entry
    rows: Ints  # (entries,)
    weights: Floats  # (entries,)

    @property
    def entry_node_indices(self) -> Ints:
        """The (entries,) index into `nodes` of each entry's node."""
        return np.repeat(np.arange(len(self.nodes)), np.diff(self.entry_offsets))

    def select_nodes(self, node_mask: Flags) -> NodeBatch:
        lengths = np.diff(self.entry_offsets)
        entry_mask = np.repeat(node_mask, lengths)
        return NodeBatch(
            self.nodes[node_mask], compute_offsets(lengths[node_mask]), self.rows[entry_mask], self.weights[entry_mask]
        )

    def split_into_chunks(self) -> list[NodeBatch]:
        """Split the batch at node boundaries into chunks of about `_MAX_CHUNK_ENTRIES` entries."""
        boundaries = np.flatnonzero(np.diff(self.entry_offsets[:-1] // _MAX_CHUNK_ENTRIES)) + 1
        return [self._slice_nodes(first, end) for first, end in pairwise([0, *boundaries, len(self.nodes)])]

    def map_chunks(self, function: Callable[[NodeBatch], Floats]) -> Floats:
        """Apply `function`, which returns one value per node, to each chunk and concatenate the results."""
        return np.concatenate([function(chunk) for chunk in self.split_into_chunks()])

    def route_to_children(self, codes: Ints, column: Ints, cut: Ints, first_child: Ints, n_children: Ints) -> NodeBatch:
        """Return the batch of the nodes' children.

        `codes` is (columns, rows); the other arguments have one element per node. An entry with a missing value in
        the split column goes to every branch, weighted by the branch's fraction of the known weight.
        """
        child_offsets = compute_offsets(n_children)
        children = np.arange(child_offsets[-1]) + np.repeat(first_child - child_offsets[:-1], n_children)
        lengths, fractions = np.zeros(len(children), np.int64), np.zeros(len(children))
        kernel_args = (codes, column, cut, child_offsets, self.entry_offsets, self.rows, self.weights)
        _measure_branches(*kernel_args, lengths, fractions)
        entry_offsets = compute_offsets(lengths)
        child_batch = NodeBatch(
            children, entry_offsets, np.empty(entry_offsets[-1], np.int32), np.empty(entry_offsets[-1])
        )
        _fill_branches(*kernel_args, fractions, entry_offsets.copy(), child_batch.rows, child_batch.weights)
        return child_batch

    def _slice_nodes(self, first: int, end: int) -> NodeBatch:
        entry_offsets = self.entry_offsets[first : end + 1]
        entries = slice(entry_offsets[0], entry_offsets[-1])
        return NodeBatch(
            self.nodes[first:end], entry_offsets - entry_offsets[0], self.rows[entries], self.weights[entries]
        )


@subkernel
def _get_branch_index(code: int, cut: int) -> int:
    return code if cut == NOMINAL else int(code > cut)


@bare_kernel
def _measure_branches(
    codes: Ints,
    column: Ints,
    cut: Ints,
    child_offsets: Ints,
    entry_offsets: Ints,
    rows: Ints,
    weights: Floats,
    lengths: Ints,
    fractions: Floats,
) -> None:
    """Fill `lengths` with each child's entry count and `fractions` with its fraction of the known weight."""
    for node in range(len(column)):
        if child_offsets[node] == child_offsets[node + 1]:
            continue
        n_missing, known_weight = 0, 0.0
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            code = codes[column[node], rows[entry]]
            if code == MISSING:
                n_missing += 1
            else:
                child = child_offsets[node] + _get_branch_index(code, cut[node])
                lengths[child] += 1
                fractions[child] += weights[entry]
                known_weight += weights[entry]
        for child in range(child_offsets[node], child_offsets[node + 1]):
            if fractions[child] > 0:
                lengths[child] += n_missing
                fractions[child] /= known_weight


@bare_kernel
def _fill_branches(
    codes: Ints,
    column: Ints,
    cut: Ints,
    child_offsets: Ints,
    entry_offsets: Ints,
    rows: Ints,
    weights: Floats,
    fractions: Floats,
    cursor: Ints,
    child_rows: Ints,
    child_weights: Floats,
) -> None:
    """Write the entries to `child_rows` and `child_weights`. `cursor` holds each child's next write index."""
    for node in range(len(column)):
        if child_offsets[node] == child_offsets[node + 1]:
            continue
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            code = codes[column[node], rows[entry]]
            if code != MISSING:
                child = child_offsets[node] + _get_branch_index(code, cut[node])
                child_rows[cursor[child]], child_weights[cursor[child]] = rows[entry], weights[entry]
                cursor[child] += 1
                continue
            for child in range(child_offsets[node], child_offsets[node + 1]):
                if fractions[child] > 0:
                    child_rows[cursor[child]] = rows[entry]
                    child_weights[cursor[child]] = weights[entry] * fractions[child]
                    cursor[child] += 1
