"""Suggestions from the default method, for data with too few comparable rows to rank bound sets reliably."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..assembly.nodes import ConceptSpec
from ..data.encoding import encode_features
from ..data.feature import Feature
from ..dataset import Dataset, get_validated_weights
from ..fit import learn_hierarchy
from ..model.evaluation import evaluate_hierarchy
from ..model.hierarchy import Concept, Hierarchy
from ..options import Options
from ..paper.function import BoundSet
from ..paper.step import DecompositionStep, PartitionMatrix
from ..runtime.arrays import CODE, MISSING, Codes
from ..runtime.monitor import Monitor

type LeafSet = frozenset[str]


@dataclass(frozen=True, eq=False)
class GuideModel:
    """A hierarchy learned by the default method. Its concepts are identified by their leaf columns."""

    dataset: Dataset
    hierarchy: Hierarchy

    @classmethod
    def from_dataset(cls, dataset: Dataset, groups: Mapping[str, Sequence[str]], monitor: Monitor) -> GuideModel:
        return cls(dataset, learn_hierarchy(dataset, Options(groups=groups), monitor))

    def find_concept(self, leaves: LeafSet) -> Concept | None:
        """Return the highest inner table concept over exactly `leaves`, which has the fewest values, or None."""
        return next(
            (
                concept
                for concept in reversed(self.hierarchy.inner_concepts)
                if concept.leaves == leaves and concept.kind == "table"
            ),
            None,
        )

    def suggest_bound_sets(self, inputs: Mapping[int, LeafSet]) -> list[BoundSet]:
        """Return the minimal bound sets that form a concept of the guide. `inputs` maps node IDs to leaves."""
        bound_sets: list[BoundSet] = []
        for inner_concept in self.hierarchy.inner_concepts:
            bound = tuple(node for node, leaves in inputs.items() if leaves & inner_concept.leaves)
            concept = self.find_concept(frozenset().union(*(inputs[node] for node in bound)))
            if concept and 1 < len(bound) < len(inputs) and not any(set(subset) <= set(bound) for subset in bound_sets):
                bound_sets.append(bound)
        return bound_sets

    def compute_step(
        self, concept: Concept, partition: PartitionMatrix, features: Sequence[Feature], nodes: Sequence[ConceptSpec]
    ) -> DecompositionStep:
        """Label each column of `partition` with the weighted majority value of `concept` over its rows."""
        dataset, shape = self.dataset, partition.function.get_shape(partition.bound)
        subhierarchy = self.hierarchy.below([concept.name])
        values = evaluate_hierarchy(
            subhierarchy, encode_features(subhierarchy.features, dataset.columns, dataset.x)
        ).values[:, -1]
        cells = self._compute_cell_indices(partition.bound, shape, features, nodes)
        is_known = (cells != MISSING) & (values != MISSING)
        votes = np.zeros((np.prod(shape), len(concept.values)))
        np.add.at(votes, (cells[is_known], values[is_known]), get_validated_weights(dataset)[is_known])

        columns = np.flatnonzero(np.bincount(partition.columns))
        majority_values = votes[np.ravel_multi_index(tuple(partition.get_column_codes(columns).T), shape)].argmax(1)
        labels = np.full(partition.n_columns, MISSING, CODE)
        used_values, labels[columns] = np.unique(majority_values, return_inverse=True)
        return DecompositionStep(partition, labels, len(used_values), 0.0)

    def _compute_cell_indices(
        self, inputs: BoundSet, shape: tuple[int, ...], features: Sequence[Feature], nodes: Sequence[ConceptSpec]
    ) -> Codes:
        """Return each dataset row's flat index in a table of `shape` over `inputs`, or MISSING.

        `inputs` are node IDs: `features` come first, then the accepted concepts in `nodes`.
        """
        columns = []
        for child in inputs:
            if child < len(features):
                columns.append(encode_features([features[child]], self.dataset.columns, self.dataset.x)[:, 0])
            else:
                node = nodes[child - len(features)]
                cells = self._compute_cell_indices(node.inputs, node.lookup.shape, features, nodes)
                columns.append(np.where(cells == MISSING, MISSING, node.lookup.outputs[cells]))
        is_known = np.min(columns, axis=0) != MISSING
        return np.where(is_known, np.ravel_multi_index(columns, shape, mode="clip"), MISSING)
