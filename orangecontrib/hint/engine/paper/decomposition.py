"""The complete method: user groups, redundancy removal, then single steps while they reduce complexity or error."""

from collections.abc import Mapping, Sequence

from ..assembly.nodes import ConceptSpec
from ..data.examples import Examples
from ..data.groups import Group, resolve_groups
from ..options import Options
from ..runtime.monitor import NULL_MONITOR, Monitor
from .function import BoundSet, TabulatedFunction
from .preparation import to_function
from .reduction import iter_reductions
from .relief import compute_relief_scores
from .selection import DecompositionSettings, find_best_bound_set
from .step import compute_step
from .tabulation import build_concept_node, build_root_node
from .validation import choose_m


def fit_decomposition(examples: Examples, options: Options, monitor: Monitor = NULL_MONITOR) -> list[ConceptSpec]:
    """Return the nodes of a hierarchy, root last. Any method other than "min_error" is minimal complexity."""
    decomposer = Decomposer(examples, options, monitor.create_submonitor(0, 0.1))
    progress_split = 0.9 if decomposer.needs_validation else 0.1
    settings = decomposer.resolve_settings(monitor.create_submonitor(0.1, progress_split))
    return decomposer.fit(decomposer.function, settings, monitor.create_submonitor(progress_split, 1))


class Decomposer:
    """The paper's method on one dataset. Results that do not depend on m are computed once."""

    def __init__(self, examples: Examples, options: Options, monitor: Monitor) -> None:
        self.examples, self.options = examples, options
        self.is_noisy = options.method == "min_error"
        self.needs_validation = self.is_noisy and options.m is None
        self.groups = resolve_groups(options.groups, examples)
        self._grouped_inputs = {member for group in self.groups for member in group.inputs}
        self.function = to_function(examples, self.is_noisy, monitor, self._grouped_inputs)
        self._relevance: Mapping[int, float] | None = None

    def compute_relevance(self, monitor: Monitor) -> Mapping[int, float]:
        """Return the cached ReliefF score, by node ID, of each feature that is not in a user group."""
        if self._relevance is None:
            scores = compute_relief_scores(self.function, monitor)
            self._relevance = {node: score for node, score in scores.items() if node not in self._grouped_inputs}
        return self._relevance

    def resolve_settings(self, monitor: Monitor) -> DecompositionSettings:
        """Return the settings, selecting m by cross-validation if "min_error" needs it and `options.m` is None."""
        options = self.options

        def make_settings(m: float | None) -> DecompositionSettings:
            return DecompositionSettings(m, options.criterion, options.max_bound, options.n_jobs)

        def fit_with_m(function: TabulatedFunction, m: float, submonitor: Monitor) -> list[ConceptSpec]:
            return self.fit(function, make_settings(m), submonitor)

        if self.needs_validation:
            return make_settings(
                choose_m(self.function, self.examples.features, fit_with_m, options.random_state, monitor)
            )
        return make_settings(options.m if self.is_noisy else None)

    def fit(self, function: TabulatedFunction, settings: DecompositionSettings, monitor: Monitor) -> list[ConceptSpec]:
        """Decompose `function` and return the nodes of the hierarchy, root last."""
        n_features = len(self.examples.features)
        function, nodes = apply_groups(
            function, self.groups, settings.m, n_features, monitor.create_submonitor(0, 0.05)
        )
        relevance = self.compute_relevance(monitor.create_submonitor(0.05, 0.1))
        for reduction in iter_reductions(
            function, relevance, settings.m, nodes, n_features, monitor.create_submonitor(0.1, 0.25)
        ):
            function = reduction.function
        function = self._decompose_recursively(function, settings, nodes, monitor.create_submonitor(0.25, 1))
        return [*nodes, build_root_node(function, settings.m, monitor)]

    def _decompose_recursively(
        self, function: TabulatedFunction, settings: DecompositionSettings, nodes: list[ConceptSpec], monitor: Monitor
    ) -> TabulatedFunction:
        """Append the discovered concepts to `nodes`, and return the remaining function."""
        n_features, n_inputs = len(self.examples.features), len(function.inputs)
        min_value_counts: dict[BoundSet, int] = {}
        while len(function.inputs) > 2 and not monitor.is_stop_requested():
            start, end = (1 - ((len(function.inputs) - n_removed) / n_inputs) ** 3 for n_removed in (0, 1))
            bound = find_best_bound_set(function, settings, min_value_counts, monitor.create_submonitor(start, end))
            if bound is None:
                break
            step = compute_step(function, bound, settings.m, monitor.create_submonitor(end, end))
            if step.n_values == 1 and not any(self._contains_user_group(node, nodes) for node in bound):
                function = function.substitute_inputs(bound)
                continue
            # H is deterministic even if the data is noisy, so it is decomposed by minimal complexity.
            h = self._decompose_recursively(
                step.build_h(),
                DecompositionSettings(None, settings.criterion, settings.max_bound),
                nodes,
                monitor.create_submonitor(end, end),
            )
            nodes.append(build_concept_node(h))
            function = step.build_g(n_features + len(nodes) - 1)
        return function

    def _contains_user_group(self, node: int, nodes: Sequence[ConceptSpec]) -> bool:
        """Return whether `node` is a user group or has one as a descendant, and so must not be dropped."""
        index = node - len(self.examples.features)
        return index >= 0 and (
            index < len(self.groups) or any(self._contains_user_group(child, nodes) for child in nodes[index].inputs)
        )


def apply_groups(
    function: TabulatedFunction, groups: Sequence[Group], m: float | None, n_features: int, monitor: Monitor
) -> tuple[TabulatedFunction, list[ConceptSpec]]:
    """Apply one decomposition step per group. Return the remaining function and the groups' nodes."""
    nodes: list[ConceptSpec] = []
    for group in groups:
        submonitor = monitor.create_submonitor(len(nodes) / len(groups), (len(nodes) + 1) / len(groups))
        submonitor.report_progress(0)
        step = compute_step(function, group.inputs, m, submonitor)
        function = step.build_g(n_features + len(nodes))
        nodes.append(build_concept_node(step.build_h(), group.name))
    return function, nodes
