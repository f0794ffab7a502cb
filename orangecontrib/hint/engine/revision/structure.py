"""Structural edits of a hierarchy of tables. The rules that an edit leaves ambiguous become open."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..assembly.labels import derive_labels_from_inputs
from ..errors import InputError
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import MAX_DENSE_CELLS, Lookup
from ..options import get_revision_error
from ..runtime.arrays import Flags, Floats, Ints

_SMOOTHING = 0.3  # the weight of the uniform distribution in an initial table


class StructureStep(NamedTuple):
    """One structural edit of `concept`, selected by `action`.

    - "group": replace `inputs` with a new concept `name`; `values` has its output for each combination of them.
    - "move": move the single entry of `inputs` to the concept `name`.
    - "dissolve": inline `concept` into its parents.
    - "merge": merge `values` into one value labelled `name`.
    - "reorder": permute the values into the order `values`.
    """

    action: Literal["group", "move", "dissolve", "merge", "reorder"]
    concept: str
    inputs: tuple[str, ...] = ()
    name: str = ""
    values: tuple[int, ...] = ()


class RestructureResult(NamedTuple):
    hierarchy: Hierarchy
    affected_names: tuple[str, ...]  # the tables to refit
    initial_tables: dict[str, Floats]  # by concept name: (rules, values) probabilities from which the refit starts


def restructure_hierarchy(hierarchy: Hierarchy, step: StructureStep) -> RestructureResult:
    """Apply `step` without refitting, and sort the concepts topologically. Raise InputError if it is invalid."""
    if error_message := get_revision_error(hierarchy):
        raise InputError(error_message)
    editor = _StructureEditor(hierarchy)
    concept = editor.concepts[step.concept]
    if concept is hierarchy.root and step.action not in ("group", "move"):
        raise InputError("The root is the class. Change its values in Edit Domain, before learning.")
    getattr(editor, step.action)(concept, step)
    sorted_concepts: dict[str, Concept] = {}

    def visit_concept(name: str) -> None:
        if name in editor.concepts and name not in sorted_concepts:
            for child in editor.concepts[name].inputs:
                visit_concept(child)
            sorted_concepts[name] = editor.concepts[name]

    for name in (*hierarchy.positions, *hierarchy.outputs):
        visit_concept(name)
    restructured = replace(hierarchy, concepts=tuple(sorted_concepts.values()), changes=(), remembered_rows=None)
    return RestructureResult(
        restructured, tuple(name for name in sorted_concepts if name in editor.affected_names), editor.initial_tables
    )


def find_move_destinations(hierarchy: Hierarchy, child: str) -> list[str]:
    """Return the tables that can take `child` as a new input without creating a cycle."""
    descendants = hierarchy.below([child]).positions
    return [c.name for c in reversed(hierarchy.tables) if c.name not in descendants and child not in c.inputs]


def validate_group(parent: Concept, inputs: Sequence[str]) -> None:
    if not 1 < len(set(inputs)) == len(inputs) < len(parent.inputs):
        raise InputError(f"A group needs at least two inputs of '{parent.name}', but not all of them.")


def build_partition_matrix(concept: Concept, inputs: Sequence[str]) -> Ints:
    """Return the rule indices of `concept` with shape (combinations of `inputs`, *sizes of the other inputs)."""
    bound_axes = [concept.inputs.index(name) for name in inputs]
    rules = np.moveaxis(_build_rule_grid(concept), bound_axes, range(len(bound_axes)))
    return rules.reshape(-1, *rules.shape[len(bound_axes) :])


class _StructureEditor:
    """A mutable copy of a hierarchy's concepts. Each public method is named after a `StructureStep.action`."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.concepts = {concept.name: concept for concept in hierarchy.concepts}
        self.affected_names: set[str] = set()
        self.initial_tables: dict[str, Floats] = {}

    def group(self, parent: Concept, step: StructureStep) -> None:
        validate_group(parent, step.inputs)
        if not step.name or step.name in (*self.hierarchy.positions, *self.hierarchy.dropped):
            raise InputError(
                f"There is already a feature or a concept named '{step.name}'."
                if step.name
                else "A concept needs a name."
            )
        shape = tuple(len(self.hierarchy[name].values) for name in step.inputs)
        table = Lookup(shape, max(step.values) + 1, np.array(step.values))
        new_concept = Concept(step.name, ("",) * table.n_values, step.inputs, table)
        self.concepts[new_concept.name] = replace(
            new_concept, values=derive_labels_from_inputs(new_concept, self.hierarchy.__getitem__)
        )
        self.affected_names.add(new_concept.name)
        position = min(map(parent.inputs.index, step.inputs))
        inputs = [name for name in parent.inputs if name not in step.inputs]
        inputs.insert(position, new_concept.name)
        self._pool_rules(
            parent,
            inputs,
            np.moveaxis(build_partition_matrix(parent, step.inputs), 0, position),
            position,
            table.outputs,
        )

    def move(self, source: Concept, step: StructureStep) -> None:
        (child,), destination = step.inputs, self.concepts[step.name]
        if len(source.inputs) == 1:
            raise InputError(f"'{child}' is the only input of '{source.name}'. Dissolve the concept instead.")
        if destination.name not in find_move_destinations(self.hierarchy, child):
            raise InputError(f"'{destination.name}' already reads '{child}', or is part of it.")
        size, axis = len(self.hierarchy[child].values), source.inputs.index(child)
        self._pool_rules(source, source.inputs, _build_rule_grid(source), axis, np.zeros(size, int))
        pooled_source = self.concepts[source.name]
        self._replace_table(
            source,
            [name for name in source.inputs if name != child],
            pooled_source.lookup.take_rules(_build_rule_grid(pooled_source).squeeze(axis)),
        )
        _validate_table_size(destination, destination.lookup.n_rules * size)
        self._replace_table(destination, [*destination.inputs, child], destination.lookup.with_ignored_input(size))
        self.initial_tables[destination.name] = _smooth_probabilities(self.concepts[destination.name].lookup)
        for name in (source.name, destination.name):
            self._open_rules(self.concepts[name])
        # The input now reaches the root by another path: refit both paths up to their lowest common ancestor.
        ancestor_paths = [
            [c.name for c in self.hierarchy.concepts if endpoint in self.hierarchy.below([c.name]).positions]
            for endpoint in (source.name, destination.name)
        ]
        self.affected_names |= set(ancestor_paths[0]) ^ set(ancestor_paths[1]) | {
            next(name for name in ancestor_paths[0] if name in ancestor_paths[1])
        }

    def dissolve(self, concept: Concept, _: StructureStep) -> None:
        del self.concepts[concept.name]
        for parent in self._find_parents(concept):
            expanded_inputs = (
                name
                for input_name in parent.inputs
                for name in (concept.inputs if input_name == concept.name else [input_name])
            )
            sizes = {name: len(self.hierarchy[name].values) for name in expanded_inputs}
            _validate_table_size(parent, math.prod(sizes.values()))
            codes = dict(zip(sizes, np.indices(tuple(sizes.values())), strict=True))
            inner_rules = _build_rule_grid(concept)[tuple(codes[name] for name in concept.inputs)]
            table = parent.lookup
            outer_rules = [
                _build_rule_grid(parent)[
                    tuple(codes.get(name, np.full_like(inner_rules, value)) for name in parent.inputs)
                ]
                for value in range(len(concept.values))
            ]
            rules = np.take_along_axis(np.array(outer_rules), concept.lookup.outputs[inner_rules][None], 0)[0]
            choices = (
                table.allowed_values[np.array(outer_rules).reshape(len(outer_rules), -1)]
                & concept.lookup.allowed_values[inner_rules.ravel()].T[..., None]
            ).any(0)
            self._replace_table(parent, sizes, _with_choices(table.take_rules(rules), choices))

    def merge(self, concept: Concept, step: StructureStep) -> None:
        labels = [label for value, label in enumerate(concept.values) if value not in step.values]
        if len(step.values) < 2 or not labels:
            raise InputError(f"Choose at least two values of '{concept.name}', but not all of them.")
        if not step.name or step.name in labels:
            raise InputError(f"The merged value needs a non-empty, unique label; got '{step.name}'.")
        representatives = [min(step.values) if value in step.values else value for value in range(len(concept.values))]
        labels.insert(min(step.values), step.name)
        self._remap_values(concept, np.unique(representatives, return_inverse=True)[1], labels)

    def reorder(self, concept: Concept, step: StructureStep) -> None:
        self._remap_values(concept, np.argsort(step.values), [concept.values[value] for value in step.values])
        self.affected_names.clear()  # the function is unchanged, so no refit is needed

    def _remap_values(self, concept: Concept, codes: Ints, labels: Sequence[str]) -> None:
        """Map value i of `concept` to `codes[i]`, and update the tables of its parents."""
        choices = concept.lookup.allowed_values @ np.eye(len(labels), dtype=bool)[codes]
        table = replace(concept.lookup, n_values=len(labels), outputs=choices.argmax(1), choices=choices)
        self.concepts[concept.name] = replace(concept, values=tuple(labels), table=table)
        for parent in self._find_parents(concept):
            self._pool_rules(parent, parent.inputs, _build_rule_grid(parent), parent.inputs.index(concept.name), codes)

    def _pool_rules(self, concept: Concept, inputs: Iterable[str], rules: Ints, axis: int, labels: Ints) -> None:
        """Merge the `rules` that share a label along `axis`. A merged rule allows the union of their outputs."""
        table, membership = concept.lookup, np.equal.outer(labels, np.arange(labels.max() + 1))
        weights = np.ones(table.n_rules) if table.support is None else table.support + 0.5

        def sum_by_label(array: Floats) -> Floats:
            sums = np.moveaxis(np.moveaxis(array[rules], axis, -1) @ membership.astype(float), -1, axis)
            return np.asarray(sums.reshape(-1, *array.shape[1:]))

        # Corrected and locked rules take precedence over the others.
        is_fixed = table.get_flags("corrected") | table.get_flags("locked")
        has_fixed = sum_by_label(is_fixed) > 0
        choices = (
            np.where(
                has_fixed[:, None],
                sum_by_label(table.allowed_values & is_fixed[:, None]),
                sum_by_label(table.allowed_values),
            )
            > 0
        )
        merged_table = _with_choices(table.take_rules(rules.take(membership.argmax(0), axis)), choices)
        for flag_name in ("corrected", "locked"):
            merged_table = merged_table.with_flag(
                flag_name, slice(None), (sum_by_label(table.get_flags(flag_name)) > 0) & ~merged_table.is_open
            )
        support = None if table.support is None else sum_by_label(table.support)
        self._replace_table(concept, inputs, replace(merged_table, support=support))
        self.initial_tables[concept.name] = (
            sum_by_label(_smooth_probabilities(table) * weights[:, None]) / sum_by_label(weights)[:, None]
        )

    def _open_rules(self, concept: Concept) -> None:
        """Allow every output in the rules of `concept` that are neither corrected nor locked."""
        table = concept.lookup
        is_free = ~(table.get_flags("corrected") | table.get_flags("locked"))
        self._replace_table(concept, concept.inputs, _with_choices(table, table.allowed_values | is_free[:, None]))

    def _replace_table(self, concept: Concept, inputs: Iterable[str], table: Lookup) -> None:
        self.concepts[concept.name] = replace(concept, inputs=tuple(inputs), table=table, gain=None)
        self.affected_names.add(concept.name)

    def _find_parents(self, concept: Concept) -> list[Concept]:
        return [other for other in self.concepts.values() if concept.name in other.inputs]


def _build_rule_grid(concept: Concept) -> Ints:
    return np.arange(concept.lookup.n_rules).reshape(concept.lookup.shape)


def _smooth_probabilities(table: Lookup) -> Floats:
    return np.asarray((1 - _SMOOTHING) * table.choice_probabilities + _SMOOTHING / table.n_values)


def _with_choices(table: Lookup, choices: Flags) -> Lookup:
    """Return `table` with the allowed outputs `choices`. In a root, changed rules get uniform distributions."""
    uniform, distributions = choices / choices.sum(1, keepdims=True), table.distributions
    if distributions is not None:
        distributions = np.where((choices == table.allowed_values).all(1, keepdims=True), distributions, uniform)
    return replace(table, outputs=choices.argmax(1), distributions=distributions, choices=choices)


def _validate_table_size(concept: Concept, n_rules: int) -> None:
    if n_rules > MAX_DENSE_CELLS:
        raise InputError(f"'{concept.name}' would have {n_rules:,} rules; the limit is {MAX_DENSE_CELLS:,}.")
