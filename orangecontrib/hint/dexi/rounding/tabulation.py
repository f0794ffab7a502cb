"""Conversion of a hierarchy to dense tables within DEXi's size limits."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...engine.data.feature import Feature
from ...engine.dataset import Column
from ...engine.errors import InputError
from ...engine.model.hierarchy import Concept, Hierarchy
from ...engine.model.lookup import Lookup, enumerate_combinations
from ...engine.runtime.arrays import Codes
from ...engine.runtime.monitor import Monitor
from ...engine.runtime.workers import make_row_slices
from ..limits import MAX_ATTRIBUTES, MAX_DEPTH, MAX_RULES, MAX_VALUES, MIN_CUT_GAP
from .disagreement import EvaluationRows
from .grading import grade_sums
from .splitting import split_large_tables

# The first grade count is used whose disagreement rate is at most _TOLERANCE times the fraction of non-majority
# predictions. The tolerance is relative, since an absolute one could eliminate a rare class.
_GRADE_COUNTS = (12, 20, 32, 48, 76)  # a rule is written as one character, and 76 grades keep it within ASCII
_TOLERANCE = 0.015


def tabulate_hierarchy(hierarchy: Hierarchy, columns: Sequence[Column], monitor: Monitor) -> Hierarchy:
    """Return `hierarchy` as a .dxi file represents it: dense tables, uniform marginals, no class probabilities."""
    tables = _grade_within_tolerance(hierarchy, columns, monitor) if hierarchy.sums else hierarchy
    if error_message := _find_size_error(tables):
        raise InputError(error_message)
    concepts = []
    for concept in tables.concepts:
        outputs = _compute_dense_outputs(concept, tables, monitor.create_submonitor(1, 1))
        n_values = len(concept.values)
        is_root = hierarchy.root is not None and concept.name == hierarchy.root.name
        choices = concept.lookup.allowed_values if concept.lookup.is_dense else np.eye(n_values, dtype=bool)[outputs]
        table = Lookup.from_choices(concept.lookup.shape, choices, is_root)
        concepts.append(replace(concept, table=table))
    features = tuple(Feature.create_uniform(f.name, f.values, f.cuts, f.missing_is_value) for f in tables.features)
    return split_large_tables(
        replace(tables, features=features, concepts=tuple(concepts)), monitor.create_submonitor(1, 1)
    )


def get_categorical_outputs(hierarchy: Hierarchy) -> list[str]:
    return [name for name in hierarchy.outputs if hierarchy[name].values]


def _grade_within_tolerance(hierarchy: Hierarchy, columns: Sequence[Column], monitor: Monitor) -> Hierarchy:
    """Grade the sums with the fewest grades that meet `_TOLERANCE`, or else the most that fit the size limits."""
    rows, outputs = EvaluationRows.sample_from_marginals(hierarchy, seed=1), get_categorical_outputs(hierarchy)
    exact_outputs = rows.predict_outputs(hierarchy, outputs, monitor.create_submonitor(0, 0))
    minority_fraction = (
        1 - np.unique(exact_outputs, axis=0, return_counts=True)[1].max() / len(exact_outputs) if outputs else 0
    )
    last_valid = None
    for step, n_grades in enumerate(_GRADE_COUNTS):
        tables = grade_sums(
            hierarchy,
            columns,
            n_grades,
            monitor.create_submonitor(step / len(_GRADE_COUNTS), (step + 1) / len(_GRADE_COUNTS)),
        )
        if _find_size_error(tables):
            return last_valid or tables
        last_valid, evaluation_monitor = tables, monitor.create_submonitor(*[(step + 1) / len(_GRADE_COUNTS)] * 2)
        if (
            rows.compute_disagreement_rate(exact_outputs, rows.predict_outputs(tables, outputs, evaluation_monitor))
            <= _TOLERANCE * minority_fraction
        ):
            break
    return tables


def _find_size_error(hierarchy: Hierarchy) -> str | None:
    """Return an error message if `hierarchy`, expanded into a tree, exceeds a size limit; otherwise None."""
    attribute_counts = {feature.name: 1 for feature in hierarchy.features}
    rule_counts, depths = dict.fromkeys(attribute_counts, 0), dict.fromkeys(attribute_counts, 0)
    for concept in hierarchy.concepts:
        n_cells = math.prod(concept.lookup.shape)
        if n_cells > MAX_RULES:
            return (
                f"DEXi lists every rule, and '{concept.name}' would have {n_cells:,}; the limit is {MAX_RULES:,}. "
                "Learn a hierarchy with smaller tables."
            )
        attribute_counts[concept.name] = 1 + sum(attribute_counts[name] for name in concept.inputs)
        rule_counts[concept.name] = n_cells + sum(rule_counts[name] for name in concept.inputs)
        depths[concept.name] = 1 + max((depths[name] for name in concept.inputs), default=0)
    for quantity, total, limit in [
        ("attributes", sum(attribute_counts[name] for name in hierarchy.outputs), MAX_ATTRIBUTES),
        ("rules", sum(rule_counts[name] for name in hierarchy.outputs), MAX_RULES),
        ("levels", max(depths.values(), default=0), MAX_DEPTH),
    ]:
        if total > limit:
            return f"As a DEXi tree this hierarchy has {total:,} {quantity}; the limit is {limit:,}."
    return _find_scale_error(hierarchy)


def _find_scale_error(hierarchy: Hierarchy) -> str | None:
    """Return an error message if a node has too many values or cuts that are too close; otherwise None."""
    for node in hierarchy.nodes:
        if len(node.values) > MAX_VALUES:
            return f"'{node.name}' has {len(node.values):,} values; DEXi's limit is {MAX_VALUES}. Merge some of them."
        if isinstance(node, Feature) and (np.diff(node.cuts or ()) < MIN_CUT_GAP).any():
            return (
                f"Two bounds of '{node.name}' are too close for DEXi: they differ by less than {MIN_CUT_GAP:.5f}. "
                "Multiply the column by a factor."
            )
    return None


def _compute_dense_outputs(concept: Concept, hierarchy: Hierarchy, monitor: Monitor) -> Codes:
    """Return the output of `concept` for every input combination, using the fallback of a sparse table."""
    if concept.lookup.is_dense:
        return concept.lookup.outputs
    from ...engine.model.evaluation import evaluate_hierarchy  # widget discovery must not load Numba

    inputs = [hierarchy[name] for name in concept.inputs]
    features = tuple(Feature.create_uniform(node.name, node.values) for node in inputs)
    single_table = Hierarchy(features, (concept,), (concept.name,))
    combinations = enumerate_combinations(concept.lookup.shape)
    outputs = []
    for block in make_row_slices(len(combinations)):
        monitor.report_progress(hierarchy.positions[concept.name] / len(hierarchy.nodes))
        outputs.append(evaluate_hierarchy(single_table, combinations[block]).values[:, -1])
    return np.concatenate(outputs)
