"""Packing of a tree into the flat arrays that the kernels take."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.simd import N_PARTIAL_SUMS, SIMD_WIDTH, allocate_aligned_zeros
from .likelihood import N_CONCEPT_COLUMNS, N_INPUT_COLUMNS, NO_FEATURE, EMBuffers
from .structure import ROOT, Tree

# Rows of `entries`, which has a column for each entry of each table. The last three are internal to EM.
PROBABILITIES, COUNTS, PRIOR_MEAN, NOISY_PROBABILITIES, GRADIENT, VELOCITY, ACCELERATION, _N_ENTRY_ARRAYS = range(8)

# Cost model of a pass, in measured nanoseconds. Counting work instead of reading a clock makes a fit reproducible.
_ENTRY_WORK, _CUBED_PARAMETERS_PER_NANOSECOND = 33, 10  # for a table and its prior
_CONCEPT_WORK, _INDEXED_OUTPUT_WORK, _CELL_WORK, _CELL_OUTPUT_WORK = 30, 50, 6, 3  # for a block of rows


class PackedTree(NamedTuple):
    """The kernel arguments for a tree. `order` has the concept key of each row of `concepts`."""

    order: list[int]
    concepts: Ints
    inputs: Ints
    entries: Floats
    priors: Floats
    buffers: EMBuffers
    work_per_block: int  # approximate nanoseconds on one core
    work_per_pass: int  # for the tables and their priors, independent of the row count


def pack_tree(
    tree: Tree, is_indexed: Callable[[tuple[int, ...]], bool], directions: Mapping[int, int], n_stored_blocks: int = 1
) -> PackedTree:
    """Pack `tree` and allocate buffers for the messages of `n_stored_blocks` blocks.

    `is_indexed` tells whether a table with the given inputs can be evaluated by indexing.
    `directions` has an entry for each node with a monotonic constraint.
    """
    order = tree.get_topological_order()
    concepts: list[int] = []
    inputs: list[int] = []
    message_offsets: dict[int, int] = {}
    tables, priors = [], []
    message_offset = table_offset = joint_offset = prior_offset = max_prior_length = block_work = table_work = 0
    for key in order:
        concept = tree.concepts[key]
        *sizes, size = concept.table.shape
        first_input, n_cells, uses_index = len(inputs) // N_INPUT_COLUMNS, concept.mass.size, is_indexed(concept.inputs)
        for child, child_size in zip(concept.inputs, sizes, strict=True):
            inputs += (
                (child_size, message_offsets[child], NO_FEATURE) if child < 0 else (child_size, message_offset, child)
            )
            inputs.append(directions.get(child, 0))
            message_offset += 0 if child < 0 else child_size
        concepts += (
            first_input,
            len(inputs) // N_INPUT_COLUMNS,
            size,
            n_cells,
            table_offset,
            message_offset,
            joint_offset,
            uses_index,
            prior_offset,
        )
        tables.append(concept.table.ravel())
        priors.append(np.full(2 * size - 1 + sum(sizes), -1.0) if concept.prior is None else concept.prior)
        message_offsets[key], max_prior_length = message_offset, max(max_prior_length, len(priors[-1]))
        message_offset += size
        table_offset += n_cells * size
        prior_offset += len(priors[-1])
        joint_offset += 0 if uses_index else (2 + sizes.count(1)) * n_cells
        table_work += (
            n_cells * size * (_ENTRY_WORK + size // 2) + len(priors[-1]) ** 3 // _CUBED_PARAMETERS_PER_NANOSECOND
        )
        n_outputs = 1 if key == ROOT else size
        block_work += _CONCEPT_WORK
        block_work += (
            _INDEXED_OUTPUT_WORK * n_outputs if uses_index else n_cells * (_CELL_WORK + _CELL_OUTPUT_WORK * n_outputs)
        )
    entries = np.zeros((_N_ENTRY_ARRAYS, table_offset), np.float32)
    np.concatenate(tables, out=entries[PROBABILITIES])
    n_message_vectors = n_stored_blocks * message_offset
    memory = allocate_aligned_zeros((2 * n_message_vectors + joint_offset,))
    buffers = EMBuffers(
        memory[:n_message_vectors].reshape(n_stored_blocks, message_offset, SIMD_WIDTH),
        memory[n_message_vectors : 2 * n_message_vectors].reshape(n_stored_blocks, message_offset, SIMD_WIDTH),
        memory[2 * n_message_vectors :],
        np.empty((len(order), SIMD_WIDTH), np.uint32),
        np.zeros((table_offset, N_PARTIAL_SUMS), np.float32),
        np.empty((max_prior_length + 3, max_prior_length + 1)),
        np.empty(len(inputs), np.int64),
    )
    concept_rows = np.array(concepts, np.int64).reshape(-1, N_CONCEPT_COLUMNS)
    input_rows = np.array(inputs, np.int64).reshape(-1, N_INPUT_COLUMNS)
    return PackedTree(order, concept_rows, input_rows, entries, np.concatenate(priors), buffers, block_work, table_work)
