"""Training data for C4.5. Numeric values are encoded as ranks, not bins, so every threshold can be tested."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..dataset import Dataset, get_validated_weights
from ..runtime.arrays import MISSING, Floats, Ints
from ..runtime.monitor import Monitor
from .batch import NodeBatch


@dataclass(frozen=True)
class TrainingData:
    codes: Ints  # (columns, rows): the index of a nominal value, the rank of a numeric one, or MISSING
    branch_counts: Ints  # (columns,): the number of branches in a split on the column
    unique_values: dict[int, Floats]  # the sorted distinct values of each numeric column
    y: Ints  # (rows,)
    n_classes: int
    root_batch: NodeBatch  # the rows with a known class and a positive weight

    @classmethod
    def from_dataset(cls, dataset: Dataset, monitor: Monitor) -> TrainingData:
        weights = get_validated_weights(dataset)
        is_used = weights > 0
        codes, unique_values = np.full(dataset.x.shape[::-1], MISSING, np.int32), {}
        for index, column in enumerate(dataset.columns):
            monitor.report_progress(index / len(codes))
            values = np.ascontiguousarray(dataset.x[:, index])
            if column.values is None:
                is_known = is_used & ~np.isnan(values)
                unique_values[index], codes[index, is_known] = np.unique(values[is_known], return_inverse=True)
            else:
                is_known = (values >= 0) & (values < len(column.values))
                codes[index, is_known] = values[is_known]
        branch_counts = np.array(
            [2 if column.values is None else len(column.values) for column in dataset.columns], np.int64
        )
        rows = np.flatnonzero(is_used).astype(np.int32)
        root_batch = NodeBatch(np.zeros(1, np.int64), np.array([0, len(rows)], np.int64), rows, weights[rows])
        y = np.nan_to_num(dataset.y).astype(np.int32)
        return cls(codes, branch_counts, unique_values, y, len(dataset.target.values or ()), root_batch)

    @property
    def total_weight(self) -> float:
        return float(self.root_batch.weights.sum())

    def compute_class_counts(self, batch: NodeBatch) -> Floats:
        """Return the (nodes, classes) weighted class counts of `batch`."""
        flat_indices = batch.entry_node_indices * self.n_classes + self.y[batch.rows]
        counts = np.bincount(flat_indices, batch.weights, len(batch.nodes) * self.n_classes)
        # Round, so that the summation order of fractional weights cannot break a tie.
        return counts.reshape(-1, self.n_classes).astype(float).round(9)

    def find_threshold_rank(self, column: int, lower_rank: int, upper_rank: int) -> int:
        """Return the rank of the largest value in `column` that is at most the midpoint of the two ranks' values."""
        values = self.unique_values[column]
        midpoint = float(values[lower_rank]) / 2 + float(values[upper_rank]) / 2
        return min(max(int(np.searchsorted(values, midpoint, "right")) - 1, lower_rank), upper_rank - 1)
