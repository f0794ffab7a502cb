"""The log likelihood of a tree of soft tables and its gradient, by an upward and a downward message pass.

`upward` holds a vector for each value of each node: its probability given the features below the node.
`downward` holds the derivative of each row's weighted log likelihood with respect to that probability.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Codes, Floats, Ints
from ...runtime.jit import inlined_subkernel, subkernel
from ...runtime.simd import N_PARTIAL_SUMS, SIMD_WIDTH, accumulate_vector, load_vector, splat, store_vector
from .blocks import RowBlocks

# Columns of `concepts`, which has a row for each table, children first.
(
    FIRST_INPUT,
    END_INPUT,
    SIZE,
    N_CELLS,
    TABLE_OFFSET,
    MESSAGE_OFFSET,
    JOINT_OFFSET,
    IS_INDEXED,
    PRIOR_OFFSET,
    N_CONCEPT_COLUMNS,
) = range(10)
# Columns of `inputs`, which has a row for each input of each table.
INPUT_SIZE, INPUT_OFFSET, FEATURE, DIRECTION, N_INPUT_COLUMNS = range(5)
NO_FEATURE = -1


class EMBuffers(NamedTuple):
    """Preallocated working memory for EM."""

    upward: Floats  # (blocks, values, SIMD_WIDTH) to store every block's messages, else (1, values, SIMD_WIDTH)
    downward: Floats
    joints: Floats  # (joint cells, SIMD_WIDTH)
    cells: Ints  # (concepts, SIMD_WIDTH): offset of each row's cell in an indexed table
    partial_gradient: Floats  # (entries, N_PARTIAL_SUMS), all zero between passes
    prior_workspace: Floats  # scratch space for `fit_prior`
    weight_indices: Ints  # scratch space for `fit_prior`


@inlined_subkernel
def compute_likelihood_gradient(
    concepts: Ints,
    inputs: Ints,
    tables: Floats,
    gradient: Floats,
    blocks: RowBlocks,
    buffers: EMBuffers,
    is_scored: bool,
) -> float:
    """Write the derivative of the log likelihood with respect to each entry of `tables` into `gradient`.

    Return the log likelihood if `is_scored`, else 0.
    """
    all_upward, all_downward, joints, cells, partial_gradient = buffers[:5]
    for entry in range(len(gradient)):
        gradient[entry] = 0.0
    root, log_likelihood = len(concepts) - 1, 0.0
    for block in range(len(blocks.labels)):
        buffer_index = min(block, len(all_upward) - 1)
        upward, downward, label = all_upward[buffer_index], all_downward[buffer_index], blocks.labels[block]
        for concept in range(root + 1):
            first_value, end_value = (
                (label, label + 1) if concept == root and len(all_upward) == 1 else (0, concepts[concept, SIZE])
            )
            if concepts[concept, IS_INDEXED]:
                _propagate_up_indexed(
                    concepts[concept],
                    inputs,
                    tables,
                    first_value,
                    end_value,
                    blocks.codes[block],
                    cells[concept],
                    upward,
                )
            else:
                _copy_feature_indicators(
                    concepts[concept], inputs, blocks.indicators[block], blocks.value_offsets, upward
                )
                _propagate_up_dense(concepts[concept], inputs, tables, first_value, end_value, joints, upward)
        offset = concepts[root, MESSAGE_OFFSET] + label
        store_vector(downward, offset, load_vector(blocks.weights, block) / load_vector(upward, offset))
        for lane in range(SIMD_WIDTH if is_scored else 0):
            log_likelihood += blocks.weights[block, lane] * math.log(upward[offset, lane])
        for concept in range(root, -1, -1):
            first_value, end_value = (label, label + 1) if concept == root else (0, concepts[concept, SIZE])
            if concepts[concept, IS_INDEXED]:
                _propagate_down_indexed(concepts[concept], first_value, end_value, cells[concept], downward, gradient)
            else:
                _propagate_down_dense(
                    concepts[concept],
                    inputs,
                    tables,
                    first_value,
                    end_value,
                    joints,
                    upward,
                    downward,
                    partial_gradient,
                )
    for concept in range(root + 1):
        start = concepts[concept, TABLE_OFFSET]
        for entry in range(
            start,
            start if concepts[concept, IS_INDEXED] else start + concepts[concept, N_CELLS] * concepts[concept, SIZE],
        ):
            for partial_index in range(N_PARTIAL_SUMS):
                gradient[entry] += partial_gradient[entry, partial_index]
                partial_gradient[entry, partial_index] = 0.0
    return log_likelihood


@subkernel
def _propagate_up_indexed(
    concept: Ints,
    inputs: Ints,
    tables: Floats,
    first_value: int,
    end_value: int,
    codes: Codes,
    cells: Ints,
    upward: Floats,
) -> None:
    """Compute the upward message by indexing, for a table whose inputs are all features without missing values."""
    for lane in range(SIMD_WIDTH):
        cells[lane] = 0
    stride = concept[SIZE]
    for input_index in range(concept[END_INPUT] - 1, concept[FIRST_INPUT] - 1, -1):
        column = codes[inputs[input_index, FEATURE]]
        for lane in range(SIMD_WIDTH):
            cells[lane] += column[lane] * stride
        stride *= inputs[input_index, INPUT_SIZE]
    for value in range(first_value, end_value):
        table, message = tables[concept[TABLE_OFFSET] + value :], upward[concept[MESSAGE_OFFSET] + value]
        for lane in range(SIMD_WIDTH):
            message[lane] = table[cells[lane]]


@subkernel
def _propagate_down_indexed(
    concept: Ints, first_value: int, end_value: int, cells: Ints, downward: Floats, gradient: Floats
) -> None:
    """Add each row's downward message to the `gradient` of the cell that the upward pass stored in `cells`."""
    for value in range(first_value, end_value):
        table_gradient, message = gradient[concept[TABLE_OFFSET] + value :], downward[concept[MESSAGE_OFFSET] + value]
        for lane in range(SIMD_WIDTH):
            table_gradient[cells[lane]] += message[lane]


@subkernel
def _copy_feature_indicators(
    concept: Ints, inputs: Ints, indicators: Floats, value_offsets: Ints, upward: Floats
) -> None:
    """Copy the `indicators` of the concept's input features into `upward`."""
    for input_index in range(concept[FIRST_INPUT], concept[END_INPUT]):
        if inputs[input_index, FEATURE] != NO_FEATURE:
            for value in range(inputs[input_index, INPUT_SIZE]):
                store_vector(
                    upward,
                    inputs[input_index, INPUT_OFFSET] + value,
                    load_vector(indicators, value_offsets[inputs[input_index, FEATURE]] + value),
                )


@subkernel
def _propagate_up_dense(
    concept: Ints, inputs: Ints, tables: Floats, first_value: int, end_value: int, joints: Floats, upward: Floats
) -> None:
    """Compute the upward message by summing over all cells.

    `joints` receives the joint distribution of the first k inputs, for each k from 0 up.
    """
    start, n_cells = concept[JOINT_OFFSET], 1
    store_vector(joints, start, splat(1.0))
    for input_index in range(concept[FIRST_INPUT], concept[END_INPUT]):
        size, offset = inputs[input_index, INPUT_SIZE], inputs[input_index, INPUT_OFFSET]
        for cell in range(n_cells):
            joint = load_vector(joints, start + cell)
            for value in range(size):
                store_vector(joints, start + n_cells + cell * size + value, joint * load_vector(upward, offset + value))
        start, n_cells = start + n_cells, n_cells * size
    size, offset = concept[SIZE], concept[MESSAGE_OFFSET]
    for value in range(first_value, end_value):
        table, total = tables[concept[TABLE_OFFSET] + value :], splat(0.0)
        for cell in range(n_cells):
            total += load_vector(joints, start + cell) * splat(table[np.uint64(cell * size)])
        store_vector(upward, offset + value, total)


@subkernel
def _propagate_down_dense(
    concept: Ints,
    inputs: Ints,
    tables: Floats,
    first_value: int,
    end_value: int,
    joints: Floats,
    upward: Floats,
    downward: Floats,
    partial_gradient: Floats,
) -> None:
    """Accumulate the table's gradient and compute the downward messages of its inputs.

    Each distribution in `joints` is overwritten, after its last use, with the derivative with respect to it.
    """
    start, n_cells = concept[JOINT_OFFSET], 1
    for input_index in range(concept[FIRST_INPUT], concept[END_INPUT]):
        start, n_cells = start + n_cells, n_cells * inputs[input_index, INPUT_SIZE]
    size, offset, table_offset = concept[SIZE], concept[MESSAGE_OFFSET], concept[TABLE_OFFSET]
    for cell in range(n_cells):
        joint, total = load_vector(joints, start + cell), splat(0.0)
        for value in range(first_value, end_value):
            entry, message = table_offset + cell * size + value, load_vector(downward, offset + value)
            total += message * splat(tables[np.uint64(entry)])
            accumulate_vector(partial_gradient, entry, joint * message)
        store_vector(joints, start + cell, total)
    for input_index in range(concept[END_INPUT] - 1, concept[FIRST_INPUT] - 1, -1):
        size, offset = inputs[input_index, INPUT_SIZE], inputs[input_index, INPUT_OFFSET]
        n_cells //= size
        start -= n_cells
        for value in range(size):
            total = splat(0.0)
            for cell in range(n_cells):
                total += load_vector(joints, start + cell) * load_vector(joints, start + n_cells + cell * size + value)
            store_vector(downward, offset + value, total)
        for cell in range(n_cells):
            total = splat(0.0)
            for value in range(size):
                total += load_vector(upward, offset + value) * load_vector(
                    joints, start + n_cells + cell * size + value
                )
            store_vector(joints, start + cell, total)
