"""Tree growing by gain ratio."""

import numpy as np

from ..runtime.arrays import Flags, Floats, Ints
from ..runtime.monitor import Monitor
from .batch import NOMINAL, NodeBatch
from .gains import TOLERANCE, score_nominal_splits, score_numeric_splits
from .mutable_tree import MutableTree
from .training_data import TrainingData
from .tree import MAX_DEPTH

#: Tolerance for comparing a gain with the mean gain, and a subtree's training errors with a leaf's.
_COMPARISON_TOLERANCE = 1e-3

#: A nominal column with at least this many values per row has an inflated gain, which is excluded from the mean.
_HIGH_CARDINALITY_RATIO = 0.3


def grow_tree(data: TrainingData, min_samples_leaf: float, monitor: Monitor) -> MutableTree:
    """Grow an unpruned tree on `data`."""
    builder = _TreeBuilder(data, float(min_samples_leaf), monitor)
    builder.grow_subtrees(data.root_batch, 0)
    return builder.tree


class _TreeBuilder:
    def __init__(self, data: TrainingData, min_samples_leaf: float, monitor: Monitor) -> None:
        self.tree = MutableTree(data)
        self._data, self._min_samples_leaf, self._monitor = data, min_samples_leaf, monitor
        self._total_weight, self._progress = data.total_weight, 0.0
        is_high_cardinality = data.branch_counts >= _HIGH_CARDINALITY_RATIO * self._total_weight
        is_high_cardinality[list(data.unique_values)] = False
        self._is_averaged = ~is_high_cardinality | is_high_cardinality.all()
        self._contingency = np.zeros((data.branch_counts.max(initial=0), data.n_classes))

    def grow_subtrees(self, batch: NodeBatch, depth: int) -> Floats:
        """Grow a subtree from each leaf in `batch`, and return the training errors of each.

        A subtree that makes no fewer errors than its leaf is collapsed.
        """
        counts = self._data.compute_class_counts(batch)
        totals = counts.sum(1)
        errors = totals - counts.max(1)
        is_splittable = (errors > TOLERANCE) & (totals > 2 * self._min_samples_leaf - TOLERANCE)
        if depth < MAX_DEPTH and is_splittable.any() and len(self._data.branch_counts):
            self._split_nodes(batch.select_nodes(is_splittable))
        is_split = self.tree.count_children(batch.nodes) > 0
        self._progress += totals[~is_split].sum() / self._total_weight
        if not is_split.any():
            return errors
        child_errors = self.tree.route_to_children(batch).map_chunks(lambda chunk: self.grow_subtrees(chunk, depth + 1))
        subtree_errors = self.tree.sum_by_parent(batch.nodes, child_errors)
        reduces_errors = is_split & (subtree_errors < errors - _COMPARISON_TOLERANCE)
        self.tree.make_leaves(batch.nodes[~reduces_errors])
        return np.where(reduces_errors, subtree_errors, errors)

    def _split_nodes(self, batch: NodeBatch) -> None:
        scores, split_ranks = self._score_columns(batch)
        columns, has_split = self._select_split_columns(scores[..., 0], scores[..., 1])
        split_indices = np.flatnonzero(has_split)
        cuts = [
            self._data.find_threshold_rank(column, *split_ranks[column][node]) if column in split_ranks else NOMINAL
            for node, column in zip(split_indices.tolist(), columns[split_indices].tolist(), strict=True)
        ]
        self.tree.split_leaves(batch.nodes[split_indices], columns[split_indices], np.array(cuts, np.int64))

    def _score_columns(self, batch: NodeBatch) -> tuple[Floats, dict[int, Ints]]:
        """Return the scores (columns, nodes, 2) and the `split_ranks` (nodes, 2) of each numeric column.

        A score is the gain and the gain ratio, or NaN where the column has no valid split.
        """
        data, n_nodes = self._data, len(batch.nodes)
        scores = np.full((len(data.branch_counts), n_nodes, 2), np.nan)
        split_ranks = {column: np.zeros((n_nodes, 2), np.int32) for column in data.unique_values}
        y, node_keys = data.y[batch.rows], batch.entry_node_indices << 32
        margins = np.zeros(len(self._contingency)), np.zeros(data.n_classes)
        scratch = np.zeros((4, data.n_classes))
        for column, all_codes in enumerate(data.codes):
            self._monitor.report_progress(self._progress)
            codes = all_codes.take(batch.rows)
            if column in split_ranks:
                order = np.argsort(node_keys + codes)
                entries = codes[order], y[order], batch.weights[order]
                score_numeric_splits(
                    batch.entry_offsets, *entries, self._min_samples_leaf, scratch, scores[column], split_ranks[column]
                )
            else:
                score_nominal_splits(
                    batch.entry_offsets,
                    codes,
                    y,
                    batch.weights,
                    self._min_samples_leaf,
                    self._contingency,
                    *margins,
                    scores[column],
                )
        return scores, split_ranks

    def _select_split_columns(self, gains: Floats, ratios: Floats) -> tuple[Ints, Flags]:
        """Return each node's split column, and a mask of the nodes that have one.

        It is the first column with the highest gain ratio among those with at least the mean gain.
        """
        averaged_gains = gains[self._is_averaged]
        n_averaged = (~np.isnan(averaged_gains)).sum(0)
        mean_gain = np.nansum(averaged_gains, 0) / np.maximum(n_averaged, 1)
        ratios = np.where(gains >= mean_gain - _COMPARISON_TOLERANCE, ratios, 0)
        best_ratio = ratios.max(0)
        return (ratios > best_ratio - TOLERANCE).argmax(0), (best_ratio > TOLERANCE) & (n_averaged > 0)
