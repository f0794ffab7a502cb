"""Pessimistic error pruning with subtree raising."""

from statistics import NormalDist

import numpy as np

from ..runtime.arrays import Floats, Ints, compute_offsets
from ..runtime.monitor import Monitor
from .batch import NodeBatch
from .gains import TOLERANCE
from .mutable_tree import MutableTree
from .tree import TreeOptions

#: The simpler tree is preferred unless its estimated errors are higher by this many rows.
_PRUNING_MARGIN = 0.1 + TOLERANCE


def prune_tree(tree: MutableTree, options: TreeOptions, monitor: Monitor) -> None:
    """Prune `tree` in place, bottom-up: replace a subtree by a leaf or its largest branch if that is no worse."""
    _Pruner(tree, options, monitor).prune_subtrees(tree.data.root_batch)


def estimate_pessimistic_errors(counts: Floats, confidence: float) -> Floats:
    """Return the errors of leaves with `counts` (leaves, classes) at the upper confidence limit of the error rate.

    The binomial limit is exact for zero errors, a normal approximation with continuity correction for one or more,
    and linearly interpolated in between.
    """
    totals = counts.sum(1)
    errors = totals - counts.max(1)
    n, z = np.maximum(totals, TOLERANCE), NormalDist().inv_cdf(1 - confidence)
    clipped_errors = np.maximum(errors, 1)
    rate = np.minimum((clipped_errors + 0.5) / n, 1)
    upper_limit = (rate + z * z / (2 * n) + z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))) / (1 + z * z / n)
    extra_errors = np.maximum(upper_limit * n - clipped_errors, 0)
    extra_errors_at_zero = totals * (1 - confidence ** (1 / n))
    return errors + extra_errors_at_zero + np.minimum(errors, 1) * (extra_errors - extra_errors_at_zero)


class _Pruner:
    def __init__(self, tree: MutableTree, options: TreeOptions, monitor: Monitor) -> None:
        self._tree, self._options, self._monitor = tree, options, monitor
        self._progress = 0.0

    def prune_subtrees(self, batch: NodeBatch) -> Floats:
        """Prune the subtree of each node in `batch`, and return the estimated errors of each."""
        tree, nodes = self._tree, batch.nodes
        leaf_errors = self._estimate_leaf_errors(batch)
        is_inner = tree.count_children(nodes) > 0
        if not is_inner.any():
            return leaf_errors
        child_batch = tree.route_to_children(batch)
        subtree_errors = tree.sum_by_parent(nodes, child_batch.map_chunks(self.prune_subtrees))
        # Progress approaches 1 geometrically, because the number of subtrees to raise and prune again is unknown.
        self._progress += (1 - self._progress) / 20
        branch_errors, largest_children = np.full(len(nodes), np.inf), nodes.copy()
        if self._options.subtree_raising:
            largest_children[is_inner] = _find_largest_children(child_batch, tree.count_children(nodes[is_inner]))
            branch_errors[is_inner] = self._estimate_subtree_errors(
                batch._replace(nodes=largest_children).select_nodes(is_inner)
            )
        is_leaf = ~is_inner | (leaf_errors < np.minimum(subtree_errors, branch_errors) + _PRUNING_MARGIN)
        is_raised = ~is_leaf & (branch_errors < subtree_errors + _PRUNING_MARGIN)
        tree.make_leaves(nodes[is_leaf])
        errors = np.where(is_leaf, leaf_errors, subtree_errors)
        if is_raised.any():
            tree.replace_nodes(nodes[is_raised], largest_children[is_raised])
            errors[is_raised] = self.prune_subtrees(batch.select_nodes(is_raised))
        return errors

    def _estimate_leaf_errors(self, batch: NodeBatch) -> Floats:
        self._monitor.report_progress(self._progress)
        return estimate_pessimistic_errors(self._tree.data.compute_class_counts(batch), self._options.confidence)

    def _estimate_subtree_errors(self, batch: NodeBatch) -> Floats:
        """Return the estimated errors of each node's subtree on the entries in `batch`, without pruning."""
        is_inner = self._tree.count_children(batch.nodes) > 0
        errors = np.zeros(len(is_inner))
        errors[~is_inner] = self._estimate_leaf_errors(batch.select_nodes(~is_inner))
        if is_inner.any():
            errors += self._tree.sum_by_parent(
                batch.nodes, self._tree.route_to_children(batch).map_chunks(self._estimate_subtree_errors)
            )
        return errors


def _find_largest_children(children: NodeBatch, child_counts: Ints) -> Ints:
    """Return each parent's child with the largest weight. A tie goes to the last child."""
    weights = np.bincount(children.entry_node_indices, children.weights, len(children.nodes)).round(6)
    order = np.lexsort((weights, np.repeat(np.arange(len(child_counts)), child_counts)))
    return children.nodes[order[compute_offsets(child_counts)[1:] - 1]]
