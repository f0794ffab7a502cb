"""The state of an interactive decomposition: the accepted concepts and the remaining function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..assembly.nodes import ConceptSpec, assemble_hierarchy
from ..assembly.ordering import reorder_values
from ..data.examples import Examples
from ..dataset import Dataset
from ..errors import InputError
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import MAX_DENSE_CELLS
from ..options import Options
from ..paper.function import BoundSet, TabulatedFunction
from ..paper.preparation import is_consistent, prepare_paper_examples, to_function
from ..paper.relief import compute_relief_scores
from ..paper.selection import DecompositionSettings, enumerate_bound_sets, score_bound_sets
from ..paper.step import DecompositionStep, build_partition_matrix, compute_step, get_column_limit
from ..paper.tabulation import build_concept_node, build_root_node
from ..runtime.arrays import Ints
from ..runtime.monitor import NULL_MONITOR, Monitor
from .guide import GuideModel, LeafSet
from .matrix import MatrixPreview, ValueScale, build_matrix_preview
from .sparse import is_sparse, rank_sparse_bound_sets, reduce_free_set

DEFAULT_M = 2.0


class RankedBoundSet(NamedTuple):
    inputs: tuple[str, ...]
    n_values: int
    #: Relative complexity reduction under colouring, else expected error reduction. None if suggested by the guide.
    benefit: float | None


class StepPreview(NamedTuple):
    """The result of one step. H is the last inner concept of `hierarchy`, and G is its root."""

    hierarchy: Hierarchy
    matrix: MatrixPreview


@dataclass(frozen=True)
class ExplorationState:
    """An immutable state. `accept_concept` returns a new one, which links back through `previous`."""

    examples: Examples
    function: TabulatedFunction
    m: float | None  # the m-estimate parameter; None if columns are labelled by colouring
    relevance_order: BoundSet | None  # the inputs by decreasing relevance if the data is sparse, else None
    nodes: tuple[ConceptSpec, ...] = ()  # the accepted concepts
    #: The same concepts, with the value order and labels that they had when accepted.
    accepted_concepts: tuple[Concept, ...] = ()
    guide: GuideModel | None = None
    previous: ExplorationState | None = field(default=None, repr=False)

    @classmethod
    def from_dataset(cls, dataset: Dataset, options: Options, monitor: Monitor = NULL_MONITOR) -> ExplorationState:
        """Return the initial state.

        Method "auto" uses minimal error with a reduced free set on sparse data, colouring on other consistent data,
        and minimal error otherwise.
        """
        method, m = options.method, DEFAULT_M if options.m is None else options.m
        examples = prepare_paper_examples(dataset, method, options.n_jobs, monitor)
        function = to_function(examples, method != "min_complexity", monitor)
        if method == "auto" and is_sparse(function):
            return cls(examples, function, m, _sort_inputs_by_relevance(function, monitor))
        if method == "auto" and is_consistent(examples):
            return cls(examples, to_function(examples, False, monitor), None, None)
        return cls(examples, function, None if method == "min_complexity" else m, None)

    @property
    def inputs(self) -> dict[str, int]:
        """The node ID, by name, of each feature or concept that is still available for a bound set."""
        names = self._names
        return {names[node]: node for node in self.function.inputs}

    @property
    def groups(self) -> dict[str, list[str]]:
        """The accepted concepts in the format of the `groups` parameter of `HINTLearner`."""
        names = self._names
        return {str(node.name): [names[child] for child in node.inputs] for node in self.nodes}

    @property
    def follows_guide(self) -> bool:
        """Whether there is a guide and it contains every accepted concept."""
        return self.guide is not None and all(map(self.guide.find_concept, self._leaves[len(self.examples.features) :]))

    def build_hierarchy(self, monitor: Monitor = NULL_MONITOR) -> Hierarchy:
        """Return a hierarchy of the accepted concepts, with one root table over the remaining inputs."""
        hierarchy = assemble_hierarchy(
            self.examples, [*self.nodes, build_root_node(self.function, self.m, monitor)], monitor=monitor
        )
        # Restore the value order that each concept had when accepted, which later steps could change.
        for index, concept in enumerate(self.accepted_concepts):
            order = np.zeros(len(concept.values), int)
            order[concept.lookup.outputs] = hierarchy.concepts[index].lookup.outputs
            hierarchy = reorder_values(hierarchy, {concept.name: order.tolist()}, monitor)
        return hierarchy.renamed({}, {concept.name: concept.values for concept in self.accepted_concepts})

    def rank_bound_sets(self, options: Options, monitor: Monitor = NULL_MONITOR) -> list[RankedBoundSet]:
        """Rank the bound sets by fewest values (colouring) or error reduction, and then by complexity reduction.

        The guide's suggestions come first. Bound sets that need only one value form no concept and come last.
        """
        max_bound = min(options.max_bound, len(self.function.inputs) - 1)
        if self.relevance_order is not None and self.m is not None:
            ranking = rank_sparse_bound_sets(self.function, self.relevance_order, max_bound, self.m, monitor)
        else:
            settings = DecompositionSettings(self.m, options.criterion, max_bound, options.n_jobs)
            scores = score_bound_sets(self.function, enumerate_bound_sets(self.function, max_bound), settings, monitor)
            scores.sort(key=lambda s: (s.n_values if self.m is None else -round(s.gain, 6), -s.complexity_reduction))
            ranking = [(s.bound, s.n_values, s.complexity_reduction if self.m is None else s.gain) for s in scores]
        names, leaves = self._names, self._leaves
        suggestions = (
            self.guide.suggest_bound_sets({node: leaves[node] for node in self.function.inputs}) if self.guide else {}
        )
        max_columns = get_column_limit(self.function)
        entries: list[tuple[BoundSet, int, float | None]] = [
            (bound, self._compute_step([names[node] for node in bound]).n_values, None)
            for bound in suggestions
            if self.function.count_combinations(bound) <= max_columns
        ]
        entries += [entry for entry in ranking if entry[0] not in suggestions]
        candidates = [
            RankedBoundSet(tuple(names[node] for node in bound), n_values, benefit)
            for bound, n_values, benefit in entries
        ]
        return sorted(candidates, key=lambda candidate: candidate.n_values == 1)

    def accept_concept(self, name: str, inputs: Sequence[str], monitor: Monitor = NULL_MONITOR) -> ExplorationState:
        """Return the state in which the concept `name` replaces `inputs`. Raise `InputError` if either is invalid."""
        if error_message := self.get_name_error(name):
            raise InputError(error_message)
        state = self._apply_step(self._compute_step(inputs), name)
        accepted_concepts = state.build_hierarchy(monitor.create_submonitor(0, 0)).inner_concepts
        return replace(
            state,
            accepted_concepts=accepted_concepts,
            relevance_order=self.relevance_order and _sort_inputs_by_relevance(state.function, monitor),
        )

    def get_name_error(self, name: str) -> str | None:
        """Return an error message if `name` is not valid for a new concept, else None."""
        if not name:
            return "A concept needs a name."
        is_taken = name in self._names or name == self.examples.target.name
        return f"'{name}' already names a column or a concept." if is_taken else None

    def build_preview(
        self, inputs: Sequence[str], name: str | None = None, monitor: Monitor = NULL_MONITOR
    ) -> StepPreview:
        """Preview the step with the bound set `inputs`. If `name` is None, it is generated from the table."""
        step = self._compute_step(inputs)
        monitor.report_progress(0.3)
        next_state = self._apply_step(step, name)
        hierarchy = next_state.build_hierarchy(monitor.create_submonitor(0.3, 0.5))
        monitor.report_progress(0.5)
        scales = next_state._build_value_scales(hierarchy)
        outputs = hierarchy.inner_concepts[-1].lookup.outputs.reshape(self.function.get_shape(step.partition.bound))
        matrix = build_matrix_preview(
            step.partition, scales, outputs, self.examples.classes, monitor.create_submonitor(0.5, 1)
        )
        return StepPreview(hierarchy, matrix)

    def build_accepted_preview(self, name: str, monitor: Monitor = NULL_MONITOR) -> StepPreview:
        """Return the preview of the step that created the accepted concept `name`."""
        assert self.previous is not None
        if self.nodes[-1].name != name:
            return self.previous.build_accepted_preview(name, monitor)
        return self.previous.build_preview(self.groups[name], name, monitor)

    @property
    def _names(self) -> list[str]:
        return [feature.name for feature in self.examples.features] + [str(node.name) for node in self.nodes]

    @property
    def _leaves(self) -> list[LeafSet]:
        leaves = [feature.leaves for feature in self.examples.features]
        for node in self.nodes:
            leaves.append(frozenset().union(*(leaves[child] for child in node.inputs)))
        return leaves

    def _compute_step(self, inputs: Sequence[str]) -> DecompositionStep:
        nodes = self.inputs
        if unknown_names := [name for name in inputs if name not in nodes]:
            raise InputError(f"'{unknown_names[0]}' is not among the inputs.")
        bound = tuple(nodes[name] for name in inputs)
        if self.function.count_combinations(bound) > MAX_DENSE_CELLS:
            raise InputError(f"The {len(bound):,} inputs have over {MAX_DENSE_CELLS:,} combinations. Choose fewer.")
        restricted_function = (
            reduce_free_set(self.function, bound, self.relevance_order) if self.relevance_order else self.function
        )
        if self.guide and self.m is not None:  # colouring is exact, so it does not use the guide's labels
            leaves = self._leaves
            if concept := self.guide.find_concept(frozenset().union(*(leaves[node] for node in bound))):
                return self.guide.compute_step(
                    concept, build_partition_matrix(restricted_function, bound), self.examples.features, self.nodes
                )
        return compute_step(restricted_function, bound, self.m)

    def _apply_step(self, step: DecompositionStep, name: str | None) -> ExplorationState:
        """Return the state after `step`, which may have been computed with a reduced free set."""
        unrestricted_step = step._replace(partition=build_partition_matrix(self.function, step.partition.bound))
        function = unrestricted_step.build_g(len(self._names))
        return replace(
            self, function=function, nodes=(*self.nodes, build_concept_node(step.build_h(), name)), previous=self
        )

    def _build_value_scales(self, hierarchy: Hierarchy) -> list[ValueScale]:
        """Return each node's scale. Assembly reorders concept values; the mapping is recovered from the rules."""
        scales = [
            ValueScale(feature.name, feature.values, np.arange(len(feature.values)))
            for feature in self.examples.features
        ]
        for node, concept in zip(self.nodes, hierarchy.inner_concepts, strict=True):
            combinations = node.lookup.get_combinations()
            input_indices = [
                scales[child].value_indices[combinations[:, axis]] for axis, child in enumerate(node.inputs)
            ]
            value_indices: Ints = np.zeros(node.table.n_values, np.int64)
            value_indices[node.lookup.outputs] = concept.lookup.outputs[
                np.ravel_multi_index(input_indices, node.lookup.shape)
            ]
            scales.append(ValueScale(concept.name, concept.values, value_indices))
        return scales


def replay_groups(
    state: ExplorationState,
    groups: Sequence[tuple[str, Sequence[str]]],
    fit_guide: Callable[[Mapping[str, Sequence[str]], Monitor], GuideModel],
    monitor: Monitor = NULL_MONITOR,
) -> tuple[ExplorationState, dict[str, str]]:
    """Accept `groups` in order. Return the final state and an error message, by name, for each rejected group.

    A step depends only on the steps before it, so appending a group never changes an earlier concept.
    """
    error_messages = {}
    for index, (name, inputs) in enumerate(groups):
        submonitor = monitor.create_submonitor(index / len(groups), (index + 1) / len(groups))
        submonitor.report_progress(0)
        try:
            next_state = state.accept_concept(name, inputs, submonitor.create_submonitor(0, 0.1))
        except InputError as error:
            error_messages[name] = str(error)
            continue
        if next_state.guide and not next_state.follows_guide:
            # The guide lacks the user's concept, so refit it with the accepted groups as constraints.
            with suppress(InputError):  # a group is too large for the default method
                guide = fit_guide(next_state.groups, submonitor.create_submonitor(0.1, 0.9))
                next_state = replace(state, guide=guide).accept_concept(
                    name, inputs, submonitor.create_submonitor(0.9, 1)
                )
        state = next_state
    return state, error_messages


def _sort_inputs_by_relevance(function: TabulatedFunction, monitor: Monitor) -> BoundSet:
    scores = compute_relief_scores(function, monitor)
    return tuple(sorted(function.inputs, key=lambda node: -scores[node]))
