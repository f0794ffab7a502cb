"""Kernels that score the split on one column at a batch of nodes.

Both write the information gain and the gain ratio to `scores` (nodes, 2), and leave a node's scores unchanged
if the column has no valid split there. The gain is computed on the entries with a known value and scaled by
their fraction of the weight. In the split information, missing values count as one more branch.
"""

import math

from ..runtime.arrays import MISSING, Floats, Ints
from ..runtime.jit import bare_kernel, subkernel

#: Absolute tolerance for comparing weights and gains.
TOLERANCE = 1e-6

#: Each side of a threshold needs a weight of 0.1 * known_weight / n_classes, capped at this value.
_MIN_SPLIT_WEIGHT_CAP = 25.0


@subkernel
def _compute_xlog2x(weight: float) -> float:
    return weight * math.log2(weight) if weight > TOLERANCE else 0.0


@subkernel
def _store_score(score: Floats, gain: float, branch_bits: float, known_weight: float, total_weight: float) -> None:
    """Write `gain` and the gain ratio to `score`. `branch_bits` is the sum of w log2(w) over the branches."""
    split_information = (
        _compute_xlog2x(total_weight) - branch_bits - _compute_xlog2x(total_weight - known_weight)
    ) / total_weight
    score[0] = gain
    score[1] = gain / split_information if split_information > 0 else 0.0


@bare_kernel
def score_nominal_splits(
    entry_offsets: Ints,
    codes: Ints,
    y: Ints,
    weights: Floats,
    min_samples_leaf: float,
    contingency: Floats,
    branch_weights: Floats,
    class_weights: Floats,
    scores: Floats,
) -> None:
    """Score the split with one branch per value at each node.

    `contingency` (values, classes), `branch_weights` and `class_weights` are scratch arrays, zero on entry and on
    return. They are read and cleared through the node's entries, so the cost is independent of the number of values.
    """
    for node in range(len(scores)):
        known_weight, total_weight = 0.0, 0.0
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            total_weight += weights[entry]
            if codes[entry] != MISSING:
                known_weight += weights[entry]
                contingency[codes[entry], y[entry]] += weights[entry]
                branch_weights[codes[entry]] += weights[entry]
        cell_bits, branch_bits, class_bits, n_large_branches = 0.0, 0.0, 0.0, 0
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            code = codes[entry]
            if code != MISSING and branch_weights[code] > 0:
                n_large_branches += branch_weights[code] > min_samples_leaf - TOLERANCE
                branch_bits += _compute_xlog2x(branch_weights[code])
                branch_weights[code] = 0
                for label in range(len(class_weights)):
                    cell_bits += _compute_xlog2x(contingency[code, label])
                    class_weights[label] += contingency[code, label]
                    contingency[code, label] = 0
        for label in range(len(class_weights)):
            class_bits += _compute_xlog2x(class_weights[label])
            class_weights[label] = 0
        if n_large_branches >= 2:
            gain = (_compute_xlog2x(known_weight) - class_bits - branch_bits + cell_bits) / total_weight
            _store_score(scores[node], gain, branch_bits, known_weight, total_weight)


@bare_kernel
def score_numeric_splits(
    entry_offsets: Ints,
    ranks: Ints,
    y: Ints,
    weights: Floats,
    min_samples_leaf: float,
    scratch: Floats,
    scores: Floats,
    split_ranks: Ints,
) -> None:
    """Score the best threshold at each node, and write the ranks on either side of it to `split_ranks` (nodes, 2).

    Each node's entries must be sorted by rank, missing values first. `scratch` is (4, classes). The gain is reduced
    by log2(n_thresholds) / total_weight, the cost of selecting the threshold.
    """
    left, right, left_bits, right_bits = scratch[0], scratch[1], scratch[2], scratch[3]
    for node in range(len(scores)):
        for label in range(len(left)):
            left[label], right[label], left_bits[label] = 0.0, 0.0, 0.0
        first_known, known_weight, total_weight = entry_offsets[node], 0.0, 0.0
        for entry in range(entry_offsets[node], entry_offsets[node + 1]):
            total_weight += weights[entry]
            if ranks[entry] == MISSING:
                first_known += 1
            else:
                known_weight += weights[entry]
                right[y[entry]] += weights[entry]
        cell_bits = 0.0
        for label in range(len(left)):
            right_bits[label] = _compute_xlog2x(right[label])
            cell_bits += right_bits[label]
        parent_bits = _compute_xlog2x(known_weight) - cell_bits
        min_side_weight = max(min_samples_leaf, min(0.1 * known_weight / len(left), _MIN_SPLIT_WEIGHT_CAP)) - TOLERANCE
        left_weight, best_gain, best_branch_bits, n_thresholds = 0.0, 0.0, 0.0, 0
        for entry in range(first_known, entry_offsets[node + 1] - 1):
            label = y[entry]
            left_weight += weights[entry]
            left[label] += weights[entry]
            right[label] -= weights[entry]
            if ranks[entry] == ranks[entry + 1] and label == y[entry + 1]:
                continue
            cell_bits -= left_bits[label] + right_bits[label]
            left_bits[label], right_bits[label] = _compute_xlog2x(left[label]), _compute_xlog2x(right[label])
            cell_bits += left_bits[label] + right_bits[label]
            if ranks[entry] == ranks[entry + 1] or min(left_weight, known_weight - left_weight) < min_side_weight:
                continue
            n_thresholds += 1
            branch_bits = _compute_xlog2x(left_weight) + _compute_xlog2x(known_weight - left_weight)
            gain = (parent_bits - branch_bits + cell_bits) / total_weight
            if gain > best_gain + TOLERANCE:
                best_gain, best_branch_bits = gain, branch_bits
                split_ranks[node, 0], split_ranks[node, 1] = ranks[entry], ranks[entry + 1]
        best_gain -= math.log2(max(n_thresholds, 1)) / total_weight
        if best_gain > TOLERANCE:
            _store_score(scores[node], best_gain, best_branch_bits, known_weight, total_weight)
