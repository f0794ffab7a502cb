"""Ranking of candidate features when the reference model is a tree of tables."""

import math
from collections.abc import Iterator

import numpy as np

from ...data.examples import Examples
from ...inputs.rows import sample_rows
from ...paper.function import BoundSet
from ...runtime.arrays import CODE, MISSING, Codes
from ...runtime.monitor import Monitor
from .bound_sets import propose_bound_sets, tabulate_bound_set
from .duplicate_columns import hash_row_partition
from .reference import ReferenceModel
from .row_partition import RowPartition

_RANKING_ROWS = 5000
_MIN_LOG_BAYES_FACTOR = 2.0  # nats
# Nats. Above this residual entropy a learner would overfit an insignificant candidate, so none is listed.
_HIGH_ENTROPY_THRESHOLD = 100
_INSIGNIFICANT_MESSAGE = "No better than chance."


class CandidatePool:
    """Candidate features, identified by their leaf columns. New tables are appended to `nodes` on demand."""

    def __init__(self, examples: Examples, reference: ReferenceModel, max_values: int, monitor: Monitor) -> None:
        self._reference, self._max_values, self._monitor = reference, max_values, monitor
        rows = self._rows = sample_rows(examples, _RANKING_ROWS)
        self._trivial_partition = RowPartition(rows)
        self.nodes = [*reference.nodes[:-1], reference.build_top_feature(max_values)]
        self._n_features = len(examples.features)
        self.top_node = self._n_features + len(self.nodes) - 1
        self._codes = dict(
            enumerate(reference.evaluate_nodes(self.nodes, rows.x[reference.used_columns].T), self._n_features)
        )
        self._node_by_bound = self._map_bounds_to_concepts()
        self._searched_columns = [encoding.column for encoding in reference.comparison.codings]
        self._partition_hashes = {hash_row_partition(rows.x[column]) for column in reference.used_columns}

    def iter_ranked_candidates(self) -> Iterator[tuple[int, str]]:
        """Lazily yield the node ID and the evidence text of each candidate, best first.

        The model's top concept is first. Forward selection by log Bayes factor follows, while a candidate is
        significant. Then come the model's other concepts, and last the other bound sets, each by marginal evidence.
        """
        partition, concept_bounds = self._trivial_partition, set(self._node_by_bound)
        if any(
            node == self.top_node and self._try_register_candidate(bound) for bound, node in self._node_by_bound.items()
        ):
            partition, evidence = self._refine_partition(partition, self.top_node)
            yield self.top_node, evidence
        remaining_codes = {
            bound: self._codes[node] for bound, node in self._node_by_bound.items() if node != self.top_node
        }
        remaining_codes |= {
            bound: self._rows.compute_cell_indices(bound)
            for bound in self._propose_bound_sets()
            if bound not in concept_bounds
        }
        # Multiple-testing correction: the best of all irrelevant column pairs has about this log Bayes factor.
        gain_threshold = _MIN_LOG_BAYES_FACTOR + math.log(1 + math.comb(len(self._searched_columns), 2))
        while partition.total_entropy > gain_threshold and (
            gains := self._compute_gains(partition, remaining_codes, gain_threshold)
        ):
            for bound in gains:
                del remaining_codes[bound]
                if self._try_register_candidate(bound):
                    partition, evidence = self._refine_partition(partition, self._node_by_bound[bound])
                    yield self._node_by_bound[bound], evidence
                    break
        min_gain = gain_threshold if partition.total_entropy > _HIGH_ENTROPY_THRESHOLD else -math.inf
        for are_concepts in (True, False):
            codes_by_bound = {
                bound: codes for bound, codes in remaining_codes.items() if (bound in concept_bounds) == are_concepts
            }
            for bound, gain in self._compute_gains(self._trivial_partition, codes_by_bound, min_gain).items():
                if self._try_register_candidate(bound):
                    node, is_insignificant = self._node_by_bound[bound], gain < gain_threshold and not are_concepts
                    yield (
                        node,
                        _INSIGNIFICANT_MESSAGE
                        if is_insignificant
                        else f"Tells little that those above do not. {self._describe_marginal_effect(node)}",
                    )

    def add_required_candidate(self, bound: BoundSet) -> tuple[int, str]:
        """Return the node ID and the evidence text for `bound`, building its table if needed."""
        node = self._get_or_create_node(bound)
        return node, self._describe_marginal_effect(node)

    def _map_bounds_to_concepts(self) -> dict[BoundSet, int]:
        """Map leaf columns to the model's highest concept over them that has 2 to `max_values` values."""
        leaves: dict[int, set[int]] = {}
        for node_id, node in enumerate(self.nodes, self._n_features):
            leaves[node_id] = set().union(*(leaves.get(child, {child}) for child in node.inputs))
        return {
            tuple(sorted(columns)): node_id
            for node_id, columns in leaves.items()
            if 1 < self.nodes[node_id - self._n_features].lookup.n_values <= self._max_values
        }

    def _propose_bound_sets(self) -> list[BoundSet]:
        strengths = {
            column: self._trivial_partition.compute_log_bayes_factor(self._rows.x[column])
            for column in self._searched_columns
        }
        ranked_columns = sorted(
            strengths, key=lambda column: (column not in self._reference.used_columns, -strengths[column])
        )
        return propose_bound_sets(self._reference, self._rows, ranked_columns)

    def _compute_gains(
        self, partition: RowPartition, codes_by_bound: dict[BoundSet, Codes], min_gain: float
    ) -> dict[BoundSet, float]:
        """Return the log Bayes factors given `partition` that exceed `min_gain`, in decreasing order."""
        gains = {}
        for bound, codes in codes_by_bound.items():
            self._monitor.report_progress(0)
            gains[bound] = partition.compute_log_bayes_factor(codes)
        return {bound: gain for bound, gain in sorted(gains.items(), key=lambda item: -item[1]) if gain > min_gain}

    def _get_or_create_node(self, bound: BoundSet) -> int:
        if bound not in self._node_by_bound:
            self._monitor.report_progress(0)
            node = self._node_by_bound[bound] = self._n_features + len(self.nodes)
            self.nodes.append(tabulate_bound_set(bound, self._reference, self._rows, self._max_values))
            outputs = np.append(self.nodes[-1].lookup.outputs, MISSING).astype(CODE)
            self._codes[node] = outputs[self._rows.compute_cell_indices(bound)]
        return self._node_by_bound[bound]

    def _try_register_candidate(self, bound: BoundSet) -> bool:
        """Register the candidate over `bound`, and return whether it was accepted.

        It is rejected if it duplicates a column or an earlier candidate, or is a new table that ignores an input.
        """
        node = self._get_or_create_node(bound)
        if node > self.top_node:
            table = self.nodes[node - self._n_features].lookup
            grid = table.outputs.reshape(table.shape)
            if not all(np.ptp(grid, axis).any() for axis in range(grid.ndim)):
                return False
        n_hashes = len(self._partition_hashes)
        self._partition_hashes.add(hash_row_partition(self._codes[node]))
        return len(self._partition_hashes) > n_hashes

    def _refine_partition(self, partition: RowPartition, node: int) -> tuple[RowPartition, str]:
        """Return `partition` refined by the values of `node`, and the evidence text for that candidate."""
        refined_partition = partition.with_feature(self._codes[node])
        if partition is self._trivial_partition:
            fraction = self._compute_explained_fraction(refined_partition)
            return refined_partition, f"Explains {fraction:.0%} of the target."
        fraction_before = self._compute_explained_fraction(partition)
        fraction_after = self._compute_explained_fraction(refined_partition)
        return refined_partition, (
            f"Adds {fraction_after - fraction_before:.1%}: "
            f"with those above it explains {fraction_after:.1%} of the target."
        )

    def _describe_marginal_effect(self, node: int) -> str:
        fraction = self._compute_explained_fraction(self._trivial_partition.with_feature(self._codes[node]))
        return f"Alone it explains {fraction:.0%} of the target."

    def _compute_explained_fraction(self, partition: RowPartition) -> float:
        return (
            max(0.0, 1 - partition.total_entropy / self._trivial_partition.total_entropy)
            if self._trivial_partition.total_entropy > 0
            else 0.0
        )
