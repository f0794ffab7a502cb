"""The tree representation used during growing and pruning."""

from collections.abc import Iterator

import numpy as np

from ..runtime.arrays import Floats, Ints, compute_offsets
from ..runtime.monitor import Monitor
from .batch import NOMINAL, NodeBatch
from .training_data import TrainingData
from .tree import DecisionTree

_NODE_DTYPE = np.dtype([(name, np.int64) for name in ("column", "cut", "first_child", "n_children")])


class MutableTree:
    """A tree that stores only its splits. Class counts are computed by routing the training rows."""

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self._nodes: Ints = np.zeros(1, _NODE_DTYPE)
        self._n_nodes = 1

    def count_children(self, nodes: Ints) -> Ints:
        return self._nodes["n_children"][nodes]

    def split_leaves(self, nodes: Ints, columns: Ints, cuts: Ints) -> None:
        """Split the leaves `nodes` on `columns` at `cuts`, and append their children as new leaves."""
        sizes = self.data.branch_counts[columns]
        child_offsets = self._n_nodes + compute_offsets(sizes)
        self._n_nodes = int(child_offsets[-1])
        if self._n_nodes > len(self._nodes):
            self._nodes = np.concatenate([self._nodes, np.zeros(self._n_nodes, _NODE_DTYPE)])
        for name, values in zip(_NODE_DTYPE.names or (), (columns, cuts, child_offsets[:-1], sizes), strict=True):
            self._nodes[name][nodes] = values

    def make_leaves(self, nodes: Ints) -> None:
        self._nodes["n_children"][nodes] = 0

    def replace_nodes(self, nodes: Ints, subtrees: Ints) -> None:
        """Replace each of `nodes` by the subtree whose root is the matching element of `subtrees`."""
        self._nodes[nodes] = self._nodes[subtrees]

    def route_to_children(self, batch: NodeBatch) -> NodeBatch:
        return batch.route_to_children(
            self.data.codes, *(self._nodes[name][batch.nodes] for name in _NODE_DTYPE.names or ())
        )

    def sum_by_parent(self, nodes: Ints, child_values: Floats) -> Floats:
        """Sum `child_values`, in the order of `route_to_children`, for each of `nodes`."""
        parents = np.repeat(np.arange(len(nodes)), self.count_children(nodes))
        return np.bincount(parents, child_values, len(nodes))

    def iter_subtree_batches(self, batch: NodeBatch) -> Iterator[NodeBatch]:
        """Yield `batch` and then all its descendants, in chunks."""
        yield batch
        if self.count_children(batch.nodes).any():
            for chunk in self.route_to_children(batch).split_into_chunks():
                yield from self.iter_subtree_batches(chunk)

    def to_decision_tree(self, monitor: Monitor) -> tuple[DecisionTree, list[Ints]]:
        """Return the reachable nodes as a `DecisionTree`, and the indices of the rows to display in each node.

        These are the rows that reach the node with their full weight or, if there are none, with a fraction of it.
        """
        data = self.data
        row_weights = np.zeros(len(data.y))
        row_weights[data.root_batch.rows] = data.root_batch.weights
        node_ids, counts, node_rows = [], [], []
        for batch in self.iter_subtree_batches(data.root_batch):
            monitor.report_progress(1)
            node_ids.append(batch.nodes)
            counts.append(data.compute_class_counts(batch))
            has_full_weight = batch.weights == row_weights[batch.rows]
            entry_node_indices = batch.entry_node_indices
            is_member = (
                has_full_weight
                | (np.bincount(entry_node_indices, has_full_weight, len(batch.nodes)) == 0)[entry_node_indices]
            )
            node_rows += np.split(batch.rows[is_member], compute_offsets(is_member)[batch.entry_offsets[1:-1]])
        monitor.report_progress(1)
        old_ids = np.concatenate(node_ids)
        order = np.argsort(old_ids)
        nodes = self._nodes[old_ids[order]]
        thresholds = np.full(len(nodes), np.nan)
        for node in np.flatnonzero((nodes["n_children"] > 0) & (nodes["cut"] != NOMINAL)):
            thresholds[node] = data.unique_values[nodes["column"][node]][nodes["cut"][node]]
        first_child = np.searchsorted(old_ids[order], nodes["first_child"])
        tree = DecisionTree(
            nodes["column"].copy(), thresholds, first_child, nodes["n_children"].copy(), np.concatenate(counts)[order]
        )
        return tree, [node_rows[node] for node in order]
