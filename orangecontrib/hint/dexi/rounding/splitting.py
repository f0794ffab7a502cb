"""Lossless decomposition of tables that exceed DEXi's rule limit."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from Orange.data.util import get_unique_names

from ...engine.errors import InputError
from ...engine.model.hierarchy import Concept, Hierarchy
from ...engine.model.lookup import Lookup
from ...engine.model.splitting import get_remaining_rules, label_columns
from ...engine.runtime.arrays import Ints
from ...engine.runtime.monitor import Monitor
from ..limits import MAX_TABLE_RULES, MAX_VALUES

_MAX_RULES_FOR_TRIPLES = 100_000  # in larger tables, trying all bound sets of three inputs is too slow


def split_large_tables(hierarchy: Hierarchy, monitor: Monitor) -> Hierarchy:
    """Decompose each table until it has at most `MAX_TABLE_RULES` rules. Raise InputError if that is impossible."""
    concepts, used_names = [], list(hierarchy.positions)
    for concept in hierarchy.concepts:
        n_rules = concept.lookup.n_rules
        while concept.lookup.n_rules > MAX_TABLE_RULES:
            if (best_split := _find_best_split(concept.lookup, monitor)) is None:
                raise InputError(
                    f"'{concept.name}' has {n_rules:,} rules, and does not decompose into tables of at most "
                    f"{MAX_TABLE_RULES:,}, which is DEXi's limit. Learn a hierarchy with smaller tables."
                )
            used_names.append(get_unique_names(used_names, f"{concept.name}: part"))
            inner_concept, concept = _split_concept(concept, *best_split, used_names[-1])
            concepts.append(inner_concept)
        concepts.append(concept)
    return replace(hierarchy, concepts=tuple(concepts))


def _find_best_split(table: Lookup, monitor: Monitor) -> tuple[tuple[int, ...], Ints] | None:
    """Return a bound set and the column labels of its partition matrix, or None if no split shrinks `table`.

    Among the smallest bound sets that shrink it, select the one with the lowest fraction of distinct columns.
    """
    codes = table.outputs if table.choices is None else np.unique(table.choices, axis=0, return_inverse=True)[1]
    best_split, min_ratio = None, 1.0
    for size in (1, 2, 3)[: 2 + (table.n_rules <= _MAX_RULES_FOR_TRIPLES)]:
        for bound_set in combinations(range(len(table.shape)), size):
            monitor.report_progress(0)
            if np.prod([table.shape[axis] for axis in bound_set]) <= MAX_TABLE_RULES:
                labels = label_columns(codes.reshape(table.shape), bound_set)
                if labels.max() < MAX_VALUES and (ratio := (labels.max() + 1) / len(labels)) < min_ratio:
                    best_split, min_ratio = (bound_set, labels), ratio
        if best_split:
            break
    return best_split


def _split_concept(concept: Concept, bound_set: tuple[int, ...], labels: Ints, name: str) -> tuple[Concept, Concept]:
    """Return a new concept `name` over `bound_set` with outputs `labels`, and `concept` rewritten to read it."""
    table, values = concept.lookup, tuple(f"case {label + 1}" for label in range(labels.max() + 1))
    inner_table = Lookup(tuple(table.shape[axis] for axis in bound_set), len(values), labels)
    rules = get_remaining_rules(table.shape, bound_set, labels)
    inputs = [child for axis, child in enumerate(concept.inputs) if axis not in bound_set]
    inputs.insert(bound_set[0], name)
    inner_concept = Concept(name, values, tuple(concept.inputs[axis] for axis in bound_set), inner_table)
    return inner_concept, replace(concept, inputs=tuple(inputs), table=table.take_rules(rules))
