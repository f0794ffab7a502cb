"""Conversion of a sum tree to a tree of soft tables, whose rules may then depart from the sums."""

import math

import numpy as np
from scipy.special import expit

from ...runtime.arrays import Floats
from ..objective.structure import ROOT, SoftConcept, Tree
from .likelihood import LOG_NOISE, LOGISTIC_SCALE, SCALARS
from .structure import ROOT_NODE, SumTree

_MIN_NOISE_RATIO = 0.15  # relative to the weight scale; a softer table is easier for EM to move, and less informative
_MIN_PROBABILITY = 1e-3


def to_table_tree(sum_tree: SumTree, n_classes: int) -> Tree:
    tree, keys = Tree({}, score=sum_tree.score), dict(sum_tree.features)
    for node in filter(sum_tree.children.__contains__, sum_tree.get_topological_order()):
        table = compute_soft_table(sum_tree, node)
        table = (table @ np.eye(n_classes)[list(sum_tree.classes)] if node == ROOT_NODE else table) + _MIN_PROBABILITY
        inputs = tuple(keys[child] for child in sum_tree.children[node])
        concept = SoftConcept(
            inputs, table / table.sum(-1, keepdims=True), np.ones(table.shape[:-1]), sum_tree.names.get(node)
        )
        keys[node] = ROOT if node == ROOT_NODE else tree.add_concept(concept)
        tree.concepts[keys[node]] = concept
    return tree


def compute_soft_table(sum_tree: SumTree, concept: int) -> Floats:
    """Return P(value | cell) for `concept`, with shape (*input sizes, values) and values by increasing total."""
    totals = np.zeros(())
    for child in sum_tree.children[concept]:
        totals = np.add.outer(totals, sum_tree.get_weights(child))
    noise_std = max(
        math.exp(sum_tree.parameters[concept, SCALARS, LOG_NOISE]),
        _MIN_NOISE_RATIO * sum_tree.compute_weight_scale(concept),
    )
    tails = expit(LOGISTIC_SCALE * (totals[..., None] - sum_tree.get_cuts(concept)) / noise_std)
    return np.asarray(np.abs(np.diff(tails, prepend=1, append=0)))
