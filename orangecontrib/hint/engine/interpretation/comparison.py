"""Structural comparison of two hierarchies. Features are matched by name."""

from collections.abc import Sequence

import numpy as np

from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Floats
from .structure_summary import get_interaction_concepts


def find_shared_inputs(first: Hierarchy, second: Hierarchy) -> list[str]:
    second_names = {feature.name for feature in second.features}
    return [feature.name for feature in first.features if feature.name in second_names]


def find_shared_concepts(first: Hierarchy, second: Hierarchy) -> dict[str, str]:
    """Map concepts of `first` to those of `second` that cover the same two or more shared features."""
    inputs = frozenset(find_shared_inputs(first, second))
    second_names = {concept.leaves & inputs: concept.name for concept in reversed(get_interaction_concepts(second))}
    groups = {concept.name: concept.leaves & inputs for concept in get_interaction_concepts(first)}
    return {name: second_names[group] for name, group in groups.items() if len(group) > 1 and group in second_names}


def compute_dissimilarity(first: Hierarchy, second: Hierarchy) -> float | None:
    """Return the mean absolute difference in path length, in concepts, over all pairs of shared features.

    Follows Bohanec and Zupan, Decision Support Systems 36, 2004. Return None for fewer than two shared features.
    """
    inputs = find_shared_inputs(first, second)
    if len(inputs) < 2:
        return None
    differences = np.abs(_compute_path_lengths(first, inputs) - _compute_path_lengths(second, inputs))
    return float(differences[np.triu_indices(len(inputs), 1)].mean(dtype=float))


def _compute_path_lengths(hierarchy: Hierarchy, inputs: Sequence[str]) -> Floats:
    """Return the number of concepts on the shortest path via a common ancestor, for each pair of `inputs`.

    Multiple outputs are joined by a virtual root. One-input concepts only merge values and are not counted.
    """
    lengths = np.full((len(inputs), len(inputs)), np.inf, np.float32)
    leaf_depths: dict[str, dict[int, int]] = {name: {index: 0} for index, name in enumerate(inputs)}

    def merge_children(children: Sequence[str]) -> dict[int, int]:
        node_cost, depths = int(len(children) > 1), dict[int, int]()
        for child in children:
            for index, depth in leaf_depths.get(child, {}).items():
                depths[index] = min(depth, depths.get(index, depth))
        indices, depth_array = np.array(list(depths), int), np.array(list(depths.values()), np.float32)
        block = np.ix_(indices, indices)
        lengths[block] = np.minimum(lengths[block], depth_array[:, None] + depth_array + node_cost)
        return {index: depth + node_cost for index, depth in depths.items()}

    for concept in hierarchy.concepts:
        leaf_depths[concept.name] = merge_children(concept.inputs)
    merge_children(hierarchy.outputs)
    return lengths
