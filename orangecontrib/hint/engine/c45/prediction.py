"""Prediction of class probabilities with a C4.5 tree."""

import math

import numpy as np

from ..data.encoding import to_kernel_array
from ..runtime.arrays import Floats, Ints
from ..runtime.jit import bare_kernel
from ..runtime.workers import make_row_slices
from .tree import DecisionTree


def predict_probabilities(tree: DecisionTree, x: Floats) -> Floats:
    """Return the (rows, classes) probabilities for `x` (rows, columns).

    A row with a missing value in a split column follows every branch, weighted by the branches' training weights.
    """
    probabilities = np.zeros((len(x), tree.counts.shape[1]))
    totals = tree.counts.sum(1)
    node_stack, fraction_stack = np.empty(len(totals), np.int64), np.empty(len(totals))
    # Models unpickled by joblib may hold read-only arrays, for which Numba would compile another specialization.
    tree = DecisionTree(*(array.copy() for array in tree))
    for block in make_row_slices(len(x)):
        _predict_rows(to_kernel_array(x[block]), *tree, totals, node_stack, fraction_stack, probabilities[block])
    return probabilities


@bare_kernel
def _predict_rows(
    x: Floats,
    column: Ints,
    threshold: Floats,
    first_child: Ints,
    n_children: Ints,
    counts: Floats,
    totals: Floats,
    node_stack: Ints,
    fraction_stack: Floats,
    probabilities: Floats,
) -> None:
    for row in range(len(x)):
        node_stack[0], fraction_stack[0], stack_size = 0, 1.0, 1
        while stack_size:
            stack_size -= 1
            node, fraction = node_stack[stack_size], fraction_stack[stack_size]
            is_missing = False
            while n_children[node]:
                value = x[row, column[node]]
                is_nominal = math.isnan(threshold[node])
                is_missing = not 0 <= value < n_children[node] if is_nominal else math.isnan(value)
                if is_missing:
                    break
                child = first_child[node] + (int(value) if is_nominal else int(value > threshold[node]))
                if totals[child] == 0:  # empty branch: use the parent's class distribution
                    break
                node = child
            if is_missing:
                for child in range(first_child[node], first_child[node] + n_children[node]):
                    if totals[child] > 0:
                        node_stack[stack_size] = child
                        fraction_stack[stack_size] = fraction * totals[child] / totals[node]
                        stack_size += 1
            else:
                for label in range(counts.shape[1]):
                    probabilities[row, label] += fraction * counts[node, label] / totals[node]
