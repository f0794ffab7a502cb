"""Simplification of a deterministic tree without changing its predicted classes."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..fitting import edits
from ..objective.structure import ROOT, SoftConcept, Tree

_MAX_POOLING_LOSS = 2.0  # nats: root cells with the same predicted class are merged if pooling them loses less
_NULL_LOSS_PER_CELL = 0.5  # expected loss in nats per pooled cell under the null hypothesis
_MAX_READABLE_CELLS = 64  # size limit for merging tables for readability: higher gives fewer, larger tables
# Value limits for a split-off concept; the second is for one that reads concepts and merges few columns.
# Higher limits save more rules, but give less meaningful concepts.
_MAX_NEW_VALUES, _MAX_VALUES_OVER_CONCEPTS = 5, 3
_MAX_BOUND_SET_SIZE = 5  # inputs of a split-off concept; the number of candidate sets grows exponentially
_MAX_REGROUPED_CELLS = 512  # size limit for the merged table that is split again


def simplify_tree(tree: Tree, allow_split: bool = True) -> Tree:
    """Return a copy of `tree` without unused or equivalent values and without irrelevant inputs.

    Tables are merged, and split if `allow_split`, where that saves rules or is more readable.
    """
    tree = tree.copy()
    # Splitting and merging for readability would undo each other, so they run in separate phases.
    _apply_until_stable(
        tree, _drop_unused_input, _merge_values, _dissolve_if_no_larger, *(_try_split, _try_regroup) * allow_split
    )
    _apply_until_stable(tree, _dissolve_if_more_readable, _drop_unused_input, _merge_values, _dissolve_if_no_larger)
    return tree


def _apply_until_stable(tree: Tree, *steps: Callable[[Tree, int], bool]) -> None:
    """Apply `steps` to each concept in place until none of them reports a change."""
    has_changed = True
    while has_changed:
        has_changed = False
        for step in steps:
            for key in tree.get_topological_order():
                if key in tree.concepts and step(tree, key):
                    tree.concepts, has_changed = {key: tree.concepts[key] for key in tree.get_topological_order()}, True


def find_equivalent_values(concept: SoftConcept, child: int, is_root: bool) -> Ints:
    """Return, for each value of the input `child`, the first value that `concept` does not distinguish from it."""
    axis = concept.inputs.index(child)
    tables, masses = (np.moveaxis(array, axis, 0) for array in (concept.table, concept.mass[..., None]))
    representatives = np.arange(len(tables))
    values_by_outputs: dict[bytes, list[int]] = {}
    for value, outputs in enumerate(tables.argmax(-1)):
        candidates = values_by_outputs.setdefault(outputs.tobytes(), [])
        for candidate in candidates:
            if (
                not is_root
                or _compute_pooling_loss(tables[[candidate, value]], masses[[candidate, value]]) < _MAX_POOLING_LOSS
            ):
                representatives[value] = candidate
                break
        else:
            candidates.append(value)
    return representatives


def _compute_pooling_loss(tables: Floats, masses: Floats) -> float:
    """Return the log likelihood, in nats, that is lost by pooling `tables` along the first axis."""
    counts = tables * masses
    return float((counts * np.log((tables + 1e-9) / (counts.sum(0) / masses.sum(0) + 1e-9))).sum())


def _drop_unused_input(tree: Tree, key: int) -> bool:
    concept = tree.concepts[key]
    is_in_user_group = concept.name or (key != ROOT and tree.concepts[tree.get_parent(key)].name)
    for child in () if is_in_user_group else concept.inputs:
        if not find_equivalent_values(concept, child, key == ROOT).any() and not _contains_user_group(tree, child):
            edits.detach_input(tree, key, child)
            return True
    return False


def _merge_values(tree: Tree, key: int) -> bool:
    """Remove the unused values of concept `key`, or else merge those that its parent does not distinguish."""
    if key == ROOT:
        return False
    concept, parent = tree.concepts[key], tree.get_parent(key)
    used_values = np.unique(concept.table.argmax(-1))
    if len(used_values) < concept.size:
        edits.recode_output(tree, key, np.eye(concept.size)[:, used_values])
        return True
    representatives, new_codes = np.unique(
        find_equivalent_values(tree.concepts[parent], key, parent == ROOT), return_inverse=True
    )
    if len(representatives) < concept.size:
        edits.recode_output(tree, key, np.eye(len(representatives))[new_codes])
    return len(representatives) < concept.size


def _dissolve_if_no_larger(tree: Tree, key: int) -> bool:
    return key != ROOT and _try_dissolve(
        tree, key, tree.concepts[key].mass.size + tree.concepts[tree.get_parent(key)].mass.size
    )


def _dissolve_if_more_readable(tree: Tree, key: int) -> bool:
    """Dissolve a concept that merges few input combinations, or a conjunction nested in a conjunction."""
    if key == ROOT:
        return False
    concept, parent = tree.concepts[key], tree.concepts[tree.get_parent(key)]
    parent_conditions = {conjunction[parent.inputs.index(key)] for conjunction in _find_conjunctions(parent).values()}
    is_nested_and = any((value,) in parent_conditions for value in _find_conjunctions(concept))
    if concept.size <= concept.mass.size / 2:
        return is_nested_and and _try_dissolve(tree, key, _MAX_READABLE_CELLS)
    # Merge it into its parent, or a child into it, whichever adds fewer rules.
    candidates = sorted(
        [key, *(child for child in concept.inputs if child < 0)],
        key=lambda candidate: _count_added_rules(tree, candidate),
    )
    return any(_try_dissolve(tree, candidate, _MAX_READABLE_CELLS) for candidate in candidates)


def _count_added_rules(tree: Tree, key: int) -> float:
    """Return the change in the rule count from dissolving concept `key` into its parent."""
    concept, parent = tree.concepts[key], tree.concepts[tree.get_parent(key)]
    return float(parent.mass.size * (concept.mass.size / concept.size - 1) - concept.mass.size)


def _find_conjunctions(concept: SoftConcept) -> dict[int, list[tuple[int, ...]]]:
    """Map each output of a two-valued table that is a conjunction to the values it allows for each input."""
    outputs, conjunctions = concept.table.argmax(-1), {}
    values = np.unique(outputs).tolist()
    for value in values if len(values) == 2 else ():
        allowed_values = [tuple(np.unique(codes).tolist()) for codes in np.nonzero(outputs == value)]
        if math.prod(map(len, allowed_values)) == np.count_nonzero(outputs == value):
            conjunctions[value] = allowed_values
    return conjunctions


def _try_dissolve(tree: Tree, key: int, max_cells: int) -> bool:
    concept, parent = tree.concepts[key], tree.concepts[tree.get_parent(key)]
    sizes = dict(zip(concept.inputs + parent.inputs, concept.mass.shape + parent.mass.shape, strict=True))
    if concept.name or parent.name or math.prod(sizes.values()) > max_cells * concept.size:
        return False
    edits.dissolve_concept(tree, key)
    return True


def _try_split(tree: Tree, key: int, rule_limit: int | None = None) -> bool:
    """Apply the exact decomposition step that leaves the fewest rules, if they are fewer than `rule_limit`.

    `rule_limit` defaults to the table's current size. Returns True if the table was split.
    """
    concept, best_split = tree.concepts[key], None
    min_rule_count = concept.mass.size if rule_limit is None else rule_limit
    for bound_size in range(2, 0 if concept.name else min(len(concept.inputs), _MAX_BOUND_SET_SIZE + 1)):
        for bound_set in combinations(concept.inputs, bound_size):
            _, table, mass = edits.to_partition_matrix(concept, bound_set)
            column_labels: dict[bytes, int] = {}
            labels = [column_labels.setdefault(column.tobytes(), len(column_labels)) for column in table.argmax(-1)]
            n_rules = len(labels) + len(column_labels) * mass.shape[1]
            merges_enough = len(column_labels) <= len(labels) / 2 or (
                min(bound_set) < 0 and len(column_labels) <= _MAX_VALUES_OVER_CONCEPTS
            )
            if n_rules < min_rule_count and len(column_labels) <= _MAX_NEW_VALUES and merges_enough:
                lower_table = np.eye(len(column_labels))[labels]
                upper_table = (
                    np.tensordot(lower_table.T, table * mass[..., None], 1) / (lower_table.T @ mass)[..., None]
                )
                loss = (table * mass[..., None] * np.log((table + 1e-9) / (upper_table[labels] + 1e-9))).sum()
                if loss < _MAX_POOLING_LOSS + _NULL_LOSS_PER_CELL * (mass.size - upper_table[..., 0].size):
                    min_rule_count, best_split = n_rules, (bound_set, lower_table, upper_table)
    if best_split:
        edits.split_table(tree, key, *best_split)
    return best_split is not None


def _try_regroup(tree: Tree, key: int) -> bool:
    """Dissolve concept `key` and split its parent on another bound set, if that saves rules."""
    if key == ROOT or tree.concepts[key].name:
        return False
    parent, candidate = tree.get_parent(key), tree.copy()
    n_child_cells, n_parent_cells = tree.concepts[key].mass.size, tree.concepts[parent].mass.size
    if n_child_cells * n_parent_cells > _MAX_REGROUPED_CELLS * tree.concepts[key].size:
        return False
    edits.dissolve_concept(candidate, key)
    if not _try_split(candidate, parent, n_child_cells + n_parent_cells):
        return False
    tree.concepts = candidate.concepts
    return True


def _contains_user_group(tree: Tree, node: int) -> bool:
    return node < 0 and any(tree.concepts[key].name for key in tree.get_topological_order(node))
