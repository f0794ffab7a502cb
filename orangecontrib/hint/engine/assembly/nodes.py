"""Assembly of a `Hierarchy` from the numbered concepts that a method returns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..data.examples import Examples
from ..data.feature import Feature
from ..model.evaluation import evaluate_hierarchy
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..model.sums import Sum
from ..runtime.arrays import MISSING, Codes, Floats
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.workers import make_row_slices
from .labels import format_target_labels
from .naming import name_concepts
from .ordering import order_values

_MAX_ORDERING_ROWS = 50_000
_CELLS_PER_PROGRESS_UPDATE = 4_000_000


class ConceptSpec(NamedTuple):
    """A concept before assembly. `inputs` are node indices: the features first, then the concepts, children first."""

    inputs: tuple[int, ...]
    table: Lookup | Sum
    name: str | None = None  # user-defined; None to generate one
    gain: float | None = None

    @property
    def lookup(self) -> Lookup:
        """`table`, narrowed to `Lookup`."""
        assert isinstance(self.table, Lookup)
        return self.table


def assemble_hierarchy(
    examples: Examples,
    nodes: Sequence[ConceptSpec],
    outputs: Iterable[int] | None = None,
    notes: Sequence[str] = (),
    monitor: Monitor = NULL_MONITOR,
) -> Hierarchy:
    """Build a hierarchy from `nodes`: order their values, compute the support of table rules, and name them.

    `outputs` are node indices, by default the last node. Nodes that no output depends on are dropped.
    `monitor` is polled for cancellation and always receives a progress of 1.
    """
    names = [feature.name for feature in examples.features]
    user_names = {node.name for node in nodes if node.name}
    reserved_names = {*names, examples.target.name}
    default_names = (
        name for number in count(1) if (name := f"c{number}") not in reserved_names and name not in user_names
    )
    concepts = []
    for inputs, table, user_name, gain in nodes:
        names.append(examples.target.name if table.is_root else user_name or next(default_names))
        values = examples.classes if table.is_root and table.n_values else tuple(map(str, range(table.n_values)))
        if isinstance(table, Lookup) and table.target_values is not None:
            values = format_target_labels(table.target_values, examples.target)
        # An inner sum has only the classes that it scores as its values.
        if isinstance(table, Sum) and table.classes and not table.is_root:
            values = tuple(examples.classes[label] for label in table.classes)
            table = replace(table, classes=tuple(range(len(values))))
        concepts.append(Concept(names[-1], values, tuple(names[child] for child in inputs), table, gain))
    output_names = (names[-1],) if outputs is None else tuple(names[output] for output in outputs)
    monotone = {column.name: column.direction for column in examples.columns if column.direction}
    full_hierarchy = Hierarchy(
        examples.features, _sort_tables_first(concepts), output_names, notes=tuple(notes), monotone=monotone
    )
    hierarchy = full_hierarchy.below(output_names)
    codes = examples.x.take([full_hierarchy.positions[feature.name] for feature in hierarchy.features], axis=1)
    monitor.report_progress(1)
    sample = slice(_MAX_ORDERING_ROWS)
    hierarchy = order_values(hierarchy, codes[sample], examples.y[sample], examples.weights[sample], monitor)
    return name_concepts(with_support(hierarchy, codes, examples.weights, monitor), user_names, reserved_names, monitor)


def _sort_tables_first(concepts: Iterable[Concept]) -> tuple[Concept, ...]:
    return tuple(sorted(concepts, key=lambda concept: concept.kind == "sum"))


def get_used_features(nodes: Sequence[ConceptSpec], n_features: int) -> list[int]:
    return sorted({child for node in nodes for child in node.inputs if child < n_features})


def build_unnamed_hierarchy(features: Sequence[Feature], nodes: Sequence[ConceptSpec]) -> Hierarchy:
    """Build a hierarchy named by node indices, to be evaluated on the columns from `get_used_features`."""
    used_features = tuple(
        replace(features[index], name=str(index)) for index in get_used_features(nodes, len(features))
    )
    concepts = tuple(
        Concept(str(index), ("",) * node.table.n_values, tuple(map(str, node.inputs)), node.table)
        for index, node in enumerate(nodes, len(features))
    )
    return Hierarchy(used_features, _sort_tables_first(concepts), (concepts[-1].name,))


def with_support(hierarchy: Hierarchy, codes: Codes, weights: Floats, monitor: Monitor) -> Hierarchy:
    """Return a copy of `hierarchy` in which each table rule's support is the total weight of the rows that fire it."""
    tables = hierarchy.without_sums()
    supports = [np.zeros(concept.table.n_rules) for concept in tables.concepts]
    for block in make_row_slices(len(codes), 1 + _CELLS_PER_PROGRESS_UPDATE // (1 + len(hierarchy.nodes))):
        monitor.report_progress(1)
        for support, rules in zip(supports, evaluate_hierarchy(tables, codes[block]).rules.T, strict=True):
            support += np.bincount(rules - MISSING, weights[block], len(support) + 1)[1:]
    concepts = (
        replace(concept, table=replace(concept.lookup, support=support))
        for concept, support in zip(tables.concepts, supports, strict=True)
    )
    return replace(hierarchy, concepts=(*concepts, *hierarchy.sums))
