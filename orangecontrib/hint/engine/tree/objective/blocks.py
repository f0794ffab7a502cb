"""Training rows in SIMD blocks, as the likelihood kernels read them."""

from typing import NamedTuple

import numpy as np

from ...inputs.rows import Rows
from ...runtime.arrays import MISSING, Codes, Flags, Floats, Ints, compute_offsets
from ...runtime.simd import SIMD_WIDTH, allocate_aligned_zeros


class RowBlocks(NamedTuple):
    """Blocks of SIMD_WIDTH rows of one class, so that the root evaluates only that class's column of its table."""

    labels: Ints  # (blocks,)
    weights: Floats  # (blocks, SIMD_WIDTH); 0 in the padding
    codes: Codes  # (blocks, features, SIMD_WIDTH)
    indicators: Floats  # (blocks, values, SIMD_WIDTH): one-hot, or the marginal distribution for a missing value
    value_offsets: Ints  # (features + 1,): offset of each feature in `indicators`
    is_complete: Flags  # (features,): True if the feature has no missing values


def build_row_blocks(rows: Rows) -> tuple[RowBlocks, Ints]:
    """Return the blocks and the row index of each lane, flattened. Padding repeats the last row of its class."""
    x, sizes, y, weights, _ = rows
    class_indices = [np.flatnonzero(y == label) for label in np.unique(y)]
    padded_indices = np.concatenate([np.pad(rows, (0, -len(rows) % SIMD_WIDTH), "edge") for rows in class_indices])
    is_valid = np.concatenate([np.arange(len(rows) + -len(rows) % SIMD_WIDTH) < len(rows) for rows in class_indices])
    block_indices = padded_indices.reshape(-1, SIMD_WIDTH)
    codes = np.ascontiguousarray(x[:, block_indices].transpose(1, 0, 2))
    value_offsets = compute_offsets(sizes)
    indicators = allocate_aligned_zeros((len(block_indices), value_offsets[-1]))
    for feature, size in enumerate(sizes):
        value_counts = np.bincount(x[feature] - MISSING, weights, size + 1)[1:] + 1e-9
        indicators_by_code = np.vstack([np.eye(size), value_counts / value_counts.sum()]).astype(np.float32)
        feature_slice = slice(value_offsets[feature], value_offsets[feature + 1])
        indicators[:, feature_slice] = indicators_by_code[codes[:, feature]].transpose(0, 2, 1)
    block_weights = (weights[padded_indices] * is_valid).astype(np.float32).reshape(-1, SIMD_WIDTH)
    labels = y[block_indices[:, 0]].astype(np.int64)
    return RowBlocks(labels, block_weights, codes, indicators, value_offsets, (x != MISSING).all(1)), padded_indices
