"""Monotonic trends of tables, and their violations."""

from collections.abc import Mapping

import numpy as np

from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Ints

_MIN_TREND_FRACTION = 0.75  # of the nonzero differences between adjacent rules, which must have the same sign


def get_scale_order(hierarchy: Hierarchy, name: str) -> int:
    """Return 1 if the scale of `name` is ascending, -1 if descending, else 0. Learned concepts are ascending."""
    node = hierarchy[name]
    is_learned = isinstance(node, Concept) and node.source is None and node is not hierarchy.root
    return 1 if is_learned else hierarchy.get_scale_direction(name)


def infer_trends(hierarchy: Hierarchy, concept: Concept) -> list[int]:
    """Return 1, -1 or 0 per input of `concept`, from its defined rules or, if those are flat, from the scale orders."""
    table, trends = concept.lookup, []
    grid = np.where(table.is_open, np.nan, table.outputs).reshape(table.shape)
    for axis, name in enumerate(concept.inputs):
        differences = np.diff(grid, axis=axis)
        n_increases, n_decreases = np.count_nonzero(differences > 0), np.count_nonzero(differences < 0)
        if n_increases + n_decreases == 0:
            trends.append(get_scale_order(hierarchy, name) * get_scale_order(hierarchy, concept.name))
        else:
            trends.append(
                int(np.sign(n_increases - n_decreases))
                if max(n_increases, n_decreases) >= _MIN_TREND_FRACTION * (n_increases + n_decreases)
                else 0
            )
    return trends


def infer_node_directions(hierarchy: Hierarchy, feature_directions: Mapping[str, int]) -> dict[str, int]:
    """Return the direction of the class in each node of `feature_directions` and in each of their ancestors."""
    root = hierarchy.concepts[-1]
    directions = {name: direction for name, direction in feature_directions.items() if name in root.leaves}
    directions |= {root.name: 1} if directions else {}
    for concept in reversed(hierarchy.concepts):
        if concept.name in directions:
            for name, trend in zip(concept.inputs, infer_trends(hierarchy, concept), strict=True):
                if name not in directions and not hierarchy[name].leaves.isdisjoint(feature_directions):
                    directions[name] = (trend or 1) * directions[concept.name]
    return directions


def compute_required_trends(concept: Concept, directions: Mapping[str, int]) -> list[int]:
    """Return the trend that the node `directions` require of `concept` in each input; 0 means unconstrained."""
    return [directions.get(name, 0) * directions.get(concept.name, 0) for name in concept.inputs]


def is_monotone(hierarchy: Hierarchy) -> bool:
    """Return True if every table satisfies `hierarchy.monotone`. All tables must be dense."""
    directions = infer_node_directions(hierarchy, hierarchy.monotone)
    return all(
        (direction * np.diff(concept.lookup.outputs.reshape(concept.lookup.shape), axis=axis) >= 0).all()
        for concept in hierarchy.concepts
        for axis, direction in enumerate(compute_required_trends(concept, directions))
    )


def count_violations(grid: Ints, directions: list[int], n_values: int) -> Ints:
    """Return the (rules, values) counts of adjacent rules with which each output would violate `directions`."""
    counts, values = np.zeros((*grid.shape, n_values), int), np.arange(n_values)
    for axis, direction in enumerate(directions):
        if direction:
            axis_outputs, axis_counts = (array.swapaxes(0, axis)[::direction] for array in (grid[..., None], counts))
            axis_counts[1:] += axis_outputs[:-1] > values
            axis_counts[:-1] += axis_outputs[1:] < values
    return counts.reshape(-1, n_values)
