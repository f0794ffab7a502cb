"""The rules that the rows of a table fire in a hierarchy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from Orange.data import Domain, Table, Variable

from ..conversion.new_rows import find_missing_names, get_target_values
from ..conversion.tables import get_row_weights
from ..engine.interpretation.sums.terms import collect_numeric_values, get_terms
from ..engine.model.hierarchy import Hierarchy
from ..engine.runtime.arrays import MISSING, Codes, Floats, Ints
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from ..engine.runtime.workers import make_row_slices
from ..model import HINTModel
from ..transform import ConceptValue, HierarchyTransform
from .rule_conflicts import RuleConflict, find_rule_conflicts

_BLOCK_SIZE = 100_000  # rows between cancellation checks


@dataclass(frozen=True)
class RuleUsage:
    """The encoded rows of a table and, after `evaluate_hierarchy`, their fired rules, accuracy and conflicts."""

    codes: Codes  # (n_rows, n_features)
    numbers: Floats  # (n_rows, n_continuous_features)
    classes: Floats  # (n_rows,): class indices or numeric targets; NaN if missing, -1 for a class that the model lacks
    weights: Floats
    # By concept index, the rule that each row fires, or MISSING. The shape is (1, n_rows) for a table and
    # (n_terms, n_rows) for a sum, where a number fires its nearest knot.
    rules: list[Ints] = field(default_factory=list)
    # By concept index, (1 + n_rules,): the weight of the rows that fire no single rule, then that of each rule.
    counts: list[Floats] = field(default_factory=list)
    accuracy: float | None = None  # the RMSE for a numeric target; None without a root or a known target
    conflicts: Mapping[int, Mapping[int, RuleConflict]] = field(default_factory=dict)

    @classmethod
    def from_table(
        cls, transform: HierarchyTransform, target: Variable | None, data: Table, monitor: Monitor
    ) -> RuleUsage:
        """Encode `data` for the hierarchy of `transform`, without evaluating it."""
        blocks = []
        for block in make_row_slices(len(data), _BLOCK_SIZE):
            monitor.report_progress(block.start / len(data))
            blocks.append(transform.encode_table(data if len(data) <= _BLOCK_SIZE else data[block]))
        classes = np.full(len(data), np.nan) if target is None else get_target_values(data, target)
        codes, numbers = map(np.concatenate, zip(*blocks, strict=True))
        return cls(codes, numbers, classes, get_row_weights(data))

    def evaluate_hierarchy(self, hierarchy: Hierarchy, monitor: Monitor = NULL_MONITOR) -> RuleUsage:
        """Return a copy with the `rules`, `counts`, `accuracy` and `conflicts` of `hierarchy` on these rows."""
        from ..engine.model.evaluation import evaluate_hierarchy  # widget discovery must not load Numba

        n_rows = len(self.codes)
        n_tables, predicted = len(hierarchy.tables), np.full(n_rows, np.nan)
        rules = [np.empty((len(c.inputs) if c.kind == "sum" else 1, n_rows), np.int32) for c in hierarchy.concepts]
        for block in make_row_slices(n_rows, _BLOCK_SIZE):
            monitor.report_progress(block.start / n_rows)
            result = evaluate_hierarchy(hierarchy, self.codes[block], self.numbers[block])
            for rule_indices, fired_rules in zip(rules, result.rules.T, strict=False):
                rule_indices[0, block] = fired_rules
            numeric_values = collect_numeric_values(hierarchy, self.numbers[block], result.totals)
            for rule_indices, concept in zip(rules[n_tables:], hierarchy.sums, strict=True):
                for term in get_terms(hierarchy, concept):
                    rule_indices[term.slot, block] = term.get_fired_rules(hierarchy, result.values, numeric_values)
            if hierarchy.root:
                predicted[block] = result.target_values if hierarchy.gives_amounts else result.values[:, -1]
        accuracy = compute_accuracy_or_rmse(self.classes, predicted, self.weights, hierarchy.gives_amounts)
        counts = [np.zeros(concept.table.n_rules + 1) for concept in hierarchy.concepts]
        for rule_counts, concept_rules in zip(counts, rules, strict=True):
            for term_rules in concept_rules:
                rule_counts += np.bincount(term_rules - MISSING, self.weights, len(rule_counts))
        conflicts = find_rule_conflicts(hierarchy, self.codes, self.classes, self.weights, monitor)
        return replace(self, rules=rules, counts=counts, conflicts=conflicts, accuracy=accuracy)

    def get_support(self, concept_index: int) -> tuple[Floats, float]:
        """Return the row weight of each rule of a concept, and the weight of the rows that fire no single rule."""
        return self.counts[concept_index][1:], float(self.counts[concept_index][0])

    def find_rows(self, rules: Mapping[int, Ints]) -> Ints:
        """Return the indices of the rows that fire any of `rules`, which maps concept indices to rule indices."""
        is_selected = np.zeros(len(self.codes), bool)
        for concept_index, rule_indices in rules.items():
            is_listed = np.zeros(len(self.counts[concept_index]), bool)  # MISSING (-1) indexes the extra last element.
            is_listed[rule_indices] = True
            is_selected |= is_listed[self.rules[concept_index]].any(0)
        return np.flatnonzero(is_selected)


def compute_accuracy_or_rmse(actual: Floats, predicted: Floats, weights: Floats, is_regression: bool) -> float | None:
    """Return the weighted accuracy, or the RMSE if `is_regression`. Return None if the known targets have no weight."""
    is_known = np.isfinite(actual)
    actual, predicted, weights = actual[is_known], predicted[is_known], weights[is_known]
    if not weights.sum():
        return None
    if is_regression:
        return compute_root_mean_square(predicted - actual, weights)
    return float(np.average(actual == predicted, weights=weights))


def compute_root_mean_square(values: Floats, weights: Floats) -> float:
    scale = float(np.abs(values).max()) or 1.0  # Rescale so that the squares cannot overflow.
    return scale * float(np.sqrt(np.average((values / scale) ** 2, weights=weights)))


class EditResult(NamedTuple):
    """An edited hierarchy, its model, and its results on a table."""

    hierarchy: Hierarchy
    model: HINTModel | None
    usage: RuleUsage | None = None
    data: Table | None = None  # the table with a column for each concept; None if it lacks a feature
    original_accuracy: float | None = None


def apply_edited_hierarchy(
    source: HINTModel | HierarchyTransform,
    edited: Hierarchy,
    data: Table | None,
    previous: EditResult | None,
    monitor: Monitor,
) -> EditResult:
    """Replace the hierarchy of `source` with `edited`, and evaluate it on `data` if that is given.

    `previous`, the result of other edits for the same `source` and `data`, supplies the encoded rows.
    """
    model = source.with_hierarchy(edited) if isinstance(source, HINTModel) else None
    if data is None:
        return EditResult(edited, model)
    transform = HierarchyTransform(edited, get_input_variables(source))
    if previous and previous.usage:
        encoded_rows, original_accuracy = previous.usage, previous.original_accuracy
    else:
        encoded_rows = RuleUsage.from_table(
            transform, model and model.domain.class_var, data, monitor.create_submonitor(0, 0.3)
        )
        original_accuracy = (
            None
            if edited == source.hierarchy
            else encoded_rows.evaluate_hierarchy(source.hierarchy, monitor.create_submonitor(0.3, 0.5)).accuracy
        )
    usage = encoded_rows.evaluate_hierarchy(edited, monitor.create_submonitor(0.5, 0.7))
    monitor.report_progress(0.7)
    has_all_features = not find_missing_features(source, data.domain)
    augmented = transform.add_to(_drop_concept_columns(data, source.hierarchy)) if has_all_features else None
    return EditResult(
        edited, model, usage, augmented, usage.accuracy if original_accuracy is None else original_accuracy
    )


def find_missing_features(source: HINTModel | HierarchyTransform, domain: Domain) -> list[str]:
    return find_missing_names(get_input_variables(source), domain)


def get_input_variables(source: HINTModel | HierarchyTransform) -> tuple[Variable, ...]:
    return (source.transform if isinstance(source, HINTModel) else source).variables


def _drop_concept_columns(data: Table, hierarchy: Hierarchy) -> Table:
    """Return `data` without the concept columns that an upstream widget computed from `hierarchy`."""

    def is_concept_column(variable: Variable) -> bool:
        compute_value = variable.compute_value
        return isinstance(compute_value, ConceptValue) and compute_value.compute_shared.hierarchy == hierarchy

    attributes = [variable for variable in data.domain.attributes if not is_concept_column(variable)]
    is_unchanged = len(attributes) == len(data.domain.attributes)
    return data if is_unchanged else data.transform(Domain(attributes, data.domain.class_vars, data.domain.metas))
