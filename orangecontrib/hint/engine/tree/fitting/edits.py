"""In-place edits of a tree's structure that preserve its fitted tables as far as possible."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...inputs.clustering import cluster_columns
from ...runtime.arrays import Floats
from ..objective.structure import SoftConcept, Tree

# Fraction of each cell of a new table that is spread uniformly; more lets EM move it, and loses the initialization.
_NEW_TABLE_SMOOTHING = 0.1
_HALF_WEIGHT_CELL_ROWS = 3  # rows at which a cell has half weight in clustering, so that large cells do not dominate
_MERGE_JITTER = 0.5  # standard deviation of the noise on a merge's log loss; more tries merges other than the best
# A new value starts between two old ones, or as a duplicate of one. These trade keeping the fit for exploration.
_DUPLICATE_ODDS = 0.02  # factor on the odds of a duplicate
_INTERMEDIATE_FRACTION, _DUPLICATE_FRACTION = 1.5, 0.7  # factors on the geometric mean of the old values' probabilities
_MIN_PROBABILITY = 0.02  # added to the new value's probability
# Standard deviations of the noise on its log. A duplicate needs more to diverge from its original.
_INTERMEDIATE_JITTER, _DUPLICATE_JITTER = 0.3, 1.0
_TIE_BREAK_WEIGHT = 0.1  # weight of a concept's inputs in the order of its values, relative to its parent
_INHERITED_MASS_FRACTION = 0.3  # fraction of the old values' mass that initializes the parent's new cells


def attach_input(tree: Tree, key: int, child: int, size: int) -> None:
    """Add the input `child`, with `size` values, to concept `key`. The table initially ignores it."""
    concept = tree.concepts[key]
    table = np.repeat(concept.table[..., None, :], size, -2)
    tree.concepts[key] = SoftConcept(
        (*concept.inputs, child), table, np.repeat(concept.mass[..., None] / size, size, -1), concept.name
    )


def detach_input(tree: Tree, key: int, child: int) -> None:
    """Marginalize the input `child` out of concept `key`. A detached subtree stays in `tree`, to be reattached."""
    concept = tree.concepts[key]
    axis = concept.inputs.index(child)
    mass = concept.mass.sum(axis)
    table = (concept.table * concept.mass[..., None]).sum(axis) / mass[..., None]
    tree.concepts[key] = SoftConcept(
        concept.inputs[:axis] + concept.inputs[axis + 1 :], table, np.asarray(mass), concept.name
    )


def dissolve_concept(tree: Tree, key: int) -> None:
    """Remove concept `key` by composing its table into its parent's."""
    parent_key = tree.get_parent(key)
    concept, parent = tree.concepts.pop(key), tree.concepts[parent_key]
    free_inputs, table, mass = to_partition_matrix(parent, [key])
    child_table = concept.table.reshape(-1, concept.size)
    expected_counts = child_table * concept.mass.reshape(-1, 1)
    shape = (*concept.mass.shape, *(parent.mass.shape[parent.inputs.index(child)] for child in free_inputs))
    joint_table = (child_table @ table.reshape(concept.size, -1)).reshape(*shape, parent.size)
    joint_mass = ((expected_counts / (expected_counts.sum(0) + 1e-30)) @ mass).reshape(shape)
    tree.concepts[parent_key] = _merge_duplicate_inputs(
        SoftConcept((*concept.inputs, *free_inputs), joint_table, joint_mass, parent.name)
    )


def group_inputs(tree: Tree, key: int, bound: Sequence[int], size: int, rng: np.random.Generator) -> int:
    """Move the `bound` inputs of concept `key` under a new concept with `size` values, and return its key.

    This is the paper's single-step decomposition on a soft table, by clustering the partition matrix's columns.
    """
    _, table, mass = to_partition_matrix(tree.concepts[key], bound)
    labels, centroids = cluster_columns(
        table, mass / (mass + _HALF_WEIGHT_CELL_ROWS), size, int(rng.integers(len(table)))
    )
    return split_table(
        tree,
        key,
        bound,
        np.eye(size, dtype=np.float32)[labels] * (1 - _NEW_TABLE_SMOOTHING) + _NEW_TABLE_SMOOTHING / size,
        centroids,
    )


def split_table(tree: Tree, key: int, bound: Sequence[int], child_table: Floats, parent_table: Floats) -> int:
    """Decompose concept `key` into a new concept over `bound` and a parent, and return the new concept's key.

    `child_table` has shape (bound cells, values), and `parent_table` has shape (values, free cells, outputs).
    """
    concept, size = tree.concepts[key], len(parent_table)
    free_inputs, _, mass = to_partition_matrix(concept, bound)
    bound_shape, free_shape = (
        [concept.mass.shape[concept.inputs.index(child)] for child in inputs] for inputs in (bound, free_inputs)
    )
    new_key = tree.add_concept(
        SoftConcept(tuple(bound), child_table.reshape(*bound_shape, size), mass.sum(1).reshape(bound_shape))
    )
    parent_mass = (child_table.T @ mass).reshape(size, *free_shape)
    tree.concepts[key] = SoftConcept(
        (new_key, *free_inputs), parent_table.reshape(size, *free_shape, concept.size), parent_mass, concept.name
    )
    return new_key


def merge_closest_values(tree: Tree, key: int, rng: np.random.Generator) -> None:
    """Merge the two values of concept `key` whose rules in the parent are most similar, with random jitter."""
    concept = tree.concepts[key]
    _, table, mass = to_partition_matrix(tree.concepts[tree.get_parent(key)], [key])
    pair_mass = mass[:, None] * mass[None] / (mass[:, None] + mass[None])
    losses = (pair_mass * np.square(table[:, None] - table[None]).sum(-1)).sum(-1)
    losses *= rng.lognormal(0, _MERGE_JITTER, losses.shape)
    np.fill_diagonal(losses, np.inf)
    target_value, merged_value = np.unravel_index(losses.argmin(), losses.shape)
    recoding = np.eye(concept.size, dtype=np.float32)
    recoding[merged_value] = recoding[target_value]
    recode_output(tree, key, np.delete(recoding, merged_value, 1))


def add_value(tree: Tree, key: int, rng: np.random.Generator) -> None:
    """Add a value to concept `key`, either between two values that share cells or as a duplicate of one."""
    concept = tree.concepts[key]
    table, mass = concept.table.reshape(-1, concept.size), concept.mass.reshape(-1, 1)
    cooccurrence = (table * mass).T @ table
    np.fill_diagonal(cooccurrence, cooccurrence.diagonal() * _DUPLICATE_ODDS)
    first, second = np.unravel_index(
        (cooccurrence / rng.exponential(size=cooccurrence.shape)).argmax(), cooccurrence.shape
    )
    fraction, jitter = (
        (_DUPLICATE_FRACTION, _DUPLICATE_JITTER) if first == second else (_INTERMEDIATE_FRACTION, _INTERMEDIATE_JITTER)
    )
    new_probabilities = np.sqrt(table[:, first] * table[:, second]) * fraction + _MIN_PROBABILITY
    new_table = np.column_stack([table, new_probabilities * rng.lognormal(0, jitter, len(table))])
    new_table /= new_table.sum(1, keepdims=True)
    recoding = np.eye(concept.size, concept.size + 1, dtype=np.float32)
    recoding[[first, second], -1] = _INHERITED_MASS_FRACTION
    recode_output(tree, key, recoding)
    tree.concepts[key] = tree.concepts[key]._replace(table=new_table.reshape(*concept.mass.shape, -1))


def sort_values_by_effect(tree: Tree, directions: Mapping[int, int]) -> None:
    """Sort the values of each concept in `directions` by their effect on its parent.

    Only edited concepts and their children are sorted. An edited concept has no fitted prior.
    """
    for key in reversed(tree.get_topological_order()):
        parent = tree.concepts[key]
        for axis, child in enumerate(parent.inputs):
            concept = tree.concepts.get(child)
            if concept and child in directions and (concept.prior is None or parent.prior is None):
                effects = _compute_input_effects(
                    tree.concepts[key], axis
                ) + _TIE_BREAK_WEIGHT * _compute_mean_input_ranks(concept, directions)
                if (np.diff(effects) < 0).any():
                    recode_output(tree, child, np.eye(concept.size, dtype=np.float32)[:, effects.argsort()])


def _compute_input_effects(concept: SoftConcept, axis: int) -> Floats:
    """Return the mean output rank for each value of input `axis`, with the other inputs at their marginal."""
    mean_ranks = np.moveaxis(concept.table @ np.linspace(0, 1, concept.size), axis, 0)
    marginal_mass = concept.mass.sum(axis).ravel()
    return np.asarray(mean_ranks.reshape(len(mean_ranks), -1) @ marginal_mass / marginal_mass.sum())


def _compute_mean_input_ranks(concept: SoftConcept, directions: Mapping[int, int]) -> Floats:
    """Return, for each output value, the mean position of its cells along the monotone input features."""
    input_codes = zip(concept.inputs, np.ix_(*map(range, concept.mass.shape)), strict=True)
    cell_ranks = sum(directions.get(child, 0) * (child >= 0) * codes / codes.size for child, codes in input_codes)
    table = concept.table.reshape(-1, concept.size)
    return np.asarray(np.ravel(cell_ranks) @ table / (table.sum(0) + 1e-9))


def recode_output(tree: Tree, key: int, recoding: Floats) -> None:
    """Map the output of concept `key` through `recoding`, of shape (old values, new values), and update its parent."""
    concept = tree.concepts[key]
    tree.concepts[key] = concept._replace(table=concept.table @ recoding, prior=None)
    recode_input(tree, tree.get_parent(key), key, recoding)


def recode_input(tree: Tree, key: int, child: int, recoding: Floats) -> None:
    """Map the input `child` of concept `key` through `recoding`. A new cell is the weighted mean of its old cells."""
    concept = tree.concepts[key]
    axis = concept.inputs.index(child)
    mass, counts = (
        (array.swapaxes(axis, -1) @ recoding).swapaxes(axis, -1)
        for array in (concept.mass, concept.table * concept.mass[..., None])
    )
    tree.concepts[key] = SoftConcept(concept.inputs, counts / mass[..., None], mass, concept.name)


def to_partition_matrix(concept: SoftConcept, bound: Sequence[int]) -> tuple[list[int], Floats, Floats]:
    """Return the free inputs, and the table and mass of `concept` reshaped to (bound cells, free cells, ...)."""
    free_inputs = [child for child in concept.inputs if child not in bound]
    axes = [concept.inputs.index(child) for child in (*bound, *free_inputs)]
    mass = concept.mass.transpose(axes)
    n_columns = mass.size // mass[(0,) * len(bound)].size
    return (
        free_inputs,
        concept.table.transpose(*axes, len(axes)).reshape(n_columns, -1, concept.size),
        mass.reshape(n_columns, -1),
    )


def _merge_duplicate_inputs(concept: SoftConcept) -> SoftConcept:
    """Merge the repeated inputs of `concept` by taking the diagonal of their axes."""
    unique_inputs = list(dict.fromkeys(concept.inputs))
    if len(unique_inputs) == len(concept.inputs):
        return concept
    axes = [unique_inputs.index(child) for child in concept.inputs]
    unique_axes = list(range(len(unique_inputs)))
    output_axis = len(unique_inputs)
    mass = np.einsum(concept.mass, axes, unique_axes)
    table = np.einsum(concept.table, [*axes, output_axis], [*unique_axes, output_axis])
    return concept._replace(inputs=tuple(unique_inputs), table=table, mass=mass * (concept.mass.sum() / mass.sum()))


def compute_input_removal_loss(concept: SoftConcept, child: int) -> float:
    """Return the log likelihood that the expected counts of `concept` lose without the input `child`."""
    axis, counts = concept.inputs.index(child), concept.table * concept.mass[..., None]
    pooled_table = counts.sum(axis, keepdims=True) / concept.mass.sum(axis, keepdims=True)[..., None]
    return float((counts * np.log(concept.table / pooled_table)).sum())


def compute_split_loss(concept: SoftConcept, parent: SoftConcept, child: SoftConcept) -> float:
    """Return the log likelihood that the expected counts of `concept` lose by a split into `parent` and `child`."""
    _, table, mass = to_partition_matrix(concept, child.inputs)
    pooled_table = parent.table.reshape(child.size, -1, concept.size)[child.table.argmax(-1).ravel()]
    return float((table * mass[..., None] * np.log(table / pooled_table)).sum())
