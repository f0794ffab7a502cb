"""Packing of a tree into the flat arrays that the Gibbs kernel takes."""

import math
from collections.abc import Mapping

import numpy as np

from ...runtime.arrays import Flags, Floats
from ..objective.structure import Tree
from .gibbs import N_CONCEPT_COLUMNS, PARENT, SIZE, STRIDE, ChainLayout
from .ordinal_prior import count_hyperparameters

# nats for the lowest value in the worst cell, and the highest in the best, of a monotone table
_EXTREME_CELL_BONUS = 4.0


def build_chain_layout(tree: Tree, directions: Mapping[int, int], allowed_values: Mapping[int, Flags]) -> ChainLayout:
    """Pack `tree` in topological order. `allowed_values` masks the values of each cell, for some concept keys."""
    indices_by_key = {key: index for index, key in enumerate(tree.get_topological_order())}
    concepts, inputs = np.zeros((len(indices_by_key), N_CONCEPT_COLUMNS), np.int64), list[tuple[int, int]]()
    cell_offsets, hyperparameter_offset = np.cumsum([0, *(tree.concepts[key].mass.size for key in indices_by_key)]), 0
    biases = np.zeros((max(concept.size for concept in tree.concepts.values()), cell_offsets[-1]), np.float32)
    for key, index in indices_by_key.items():
        concept = tree.concepts[key]
        shape, input_directions = concept.mass.shape, [directions.get(child, 0) for child in concept.inputs]
        n_hyperparameters = count_hyperparameters(shape, concept.size)
        input_range = (len(inputs), len(inputs) + len(shape))
        concepts[index, SIZE:] = (
            concept.size,
            *input_range,
            cell_offsets[index],
            concept.mass.size,
            hyperparameter_offset,
            n_hyperparameters,
        )
        inputs += zip(shape, input_directions, strict=True)
        hyperparameter_offset += n_hyperparameters
        for axis, child in enumerate(concept.inputs):
            if child < 0:
                concepts[indices_by_key[child], [PARENT, STRIDE]] = index, math.prod(shape[axis + 1 :])
        concept_biases = _compute_biases(allowed_values.get(key, np.ones(concept.table.shape, bool)), input_directions)
        cell_slice = slice(cell_offsets[index], cell_offsets[index + 1])
        biases[: concept.size, cell_slice] = concept_biases.reshape(-1, concept.size).T
    return ChainLayout(concepts, np.array(inputs), biases)


def _compute_biases(allowed_values: Flags, input_directions: list[int]) -> Floats:
    """Return log-probability offsets shaped like the table: -inf if forbidden, and a bonus in the extreme cells."""
    biases = np.where(allowed_values, 0.0, -np.inf)
    if all(input_directions):
        biases[(*(0 if direction > 0 else -1 for direction in input_directions), 0)] += _EXTREME_CELL_BONUS
        biases[(*(-1 if direction > 0 else 0 for direction in input_directions), -1)] += _EXTREME_CELL_BONUS
    return biases
