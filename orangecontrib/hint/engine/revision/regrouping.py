"""Structural edits followed by a refit of the affected tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InputError
from ..model.hierarchy import Concept, Hierarchy
from ..model.splitting import label_columns
from ..options import Options
from ..runtime.arrays import Floats, Ints
from ..runtime.monitor import Monitor
from .refitting import refit_rules
from .rule_evaluator import RuleEvaluator
from .structure import StructureStep, build_partition_matrix, restructure_hierarchy, validate_group
from .training_rows import ImputedRows

# In nats. Two values of a new concept are merged if the loss in log likelihood, plus _RULE_CHANGE_PENALTY per changed
# rule, is at most _RULE_PENALTY per rule saved.
_RULE_PENALTY, _RULE_CHANGE_PENALTY = 0.4, 1.5
_MAX_COLUMNS = 300  # distinct columns of the partition matrix; merging compares all pairs
_DEFAULT_VALUE_COUNT = 3  # for a group in a table whose rules are all open


def apply_structure_step(
    hierarchy: Hierarchy, step: StructureStep, imputed_rows: ImputedRows | None, monitor: Monitor
) -> tuple[StructureStep, Hierarchy]:
    """Apply `step` and refit the affected tables. If `imputed_rows` is None, open rules stay open.

    Return `step`, with `values` filled in for a "group" action, and the new hierarchy.
    """
    if step.action == "group":
        step = step._replace(values=_compute_group_values(hierarchy, step, imputed_rows))
    restructured, affected, initial_tables = restructure_hierarchy(hierarchy, step)
    if imputed_rows is None or not affected:
        return step, restructured
    locked_hierarchy = restructured
    for concept in restructured.concepts:
        locked_hierarchy = locked_hierarchy if concept.name in affected else locked_hierarchy.with_locked(concept.name)
    refitted = refit_rules(locked_hierarchy, imputed_rows, initial_tables, Options(), monitor)
    return step, restructured.with_tables({c.name: c.table for c in refitted.concepts if c.name in affected})


def with_groups(
    start: Hierarchy, groups: Mapping[str, Sequence[str]], imputed_rows: ImputedRows, monitor: Monitor
) -> Hierarchy:
    """Apply a "group" step to `start` for each of `groups` that is not already a concept."""
    for index, (name, inputs) in enumerate(groups.items()):
        parent = next((c for c in start.concepts if set(inputs) <= set(c.inputs)), None)
        if parent is None:
            raise InputError(f"The members of the group '{name}' must be inputs of one table of the start model.")
        if (parent.name, set(parent.inputs)) != (name, set(inputs)):
            group_monitor = monitor.create_submonitor(index / len(groups), (index + 1) / len(groups))
            start = apply_structure_step(
                start, StructureStep("group", parent.name, tuple(inputs), name), imputed_rows, group_monitor
            )[1]
    return start


def _compute_group_values(
    hierarchy: Hierarchy, step: StructureStep, imputed_rows: ImputedRows | None
) -> tuple[int, ...]:
    """Return the new concept's value for each combination of `step.inputs`.

    Equal columns of the partition matrix share a value, as do columns that `imputed_rows` barely distinguishes. The
    values are sorted by the parent's mean output.
    """
    parent = hierarchy[step.concept]
    assert isinstance(parent, Concept)
    validate_group(parent, step.inputs)
    table, rules = parent.lookup, build_partition_matrix(parent, step.inputs)
    rules = rules.reshape(len(rules), -1)
    if table.is_open.all():
        total = np.indices([len(hierarchy[name].values) for name in step.inputs]).sum(0).ravel()
        return tuple(np.unique(total * _DEFAULT_VALUE_COUNT // (total.max() + 1), return_inverse=True)[1].tolist())
    labels = label_columns(table.allowed_values[rules], [0])
    if imputed_rows is not None and labels.max() < _MAX_COLUMNS:
        evaluator = RuleEvaluator(hierarchy, imputed_rows)
        statistics = evaluator.compute_rule_statistics(evaluator.compute_odds(evaluator.estimate_noise_rate()))
        gains = statistics[hierarchy.concepts.index(parent)].gain
        is_fixed = table.get_flags("corrected") | table.get_flags("locked")
        labels = _merge_similar_columns(
            labels, (gains - np.where(is_fixed, 1e9, _RULE_CHANGE_PENALTY)[:, None] * ~table.allowed_values)[rules]
        )
    mean_outputs = np.bincount(labels, table.outputs[rules].mean(1)) / np.bincount(labels)
    return tuple(np.argsort(np.argsort(mean_outputs, kind="stable"))[labels].tolist())


def _merge_similar_columns(labels: Ints, scores: Floats) -> Ints:
    """Merge column labels greedily while the loss is at most `_RULE_PENALTY` per matrix row, keeping at least two.

    `scores` has shape (matrix columns, matrix rows, output values).
    """
    totals = np.zeros((labels.max() + 1, *scores.shape[1:]))
    np.add.at(totals, labels, scores)
    merged_scores = np.array([(total + totals).max(-1).sum(-1) for total in totals])
    while len(totals) > 2:
        separate_scores = totals.max(-1).sum(-1)
        losses = (
            separate_scores[:, None] + separate_scores - merged_scores + np.tril(np.full(merged_scores.shape, np.inf))
        )
        first, second = np.unravel_index(losses.argmin(), losses.shape)
        if losses[first, second] > _RULE_PENALTY * scores.shape[1]:
            break
        totals[first] += totals[second]
        merged_scores[first] = merged_scores[:, first] = (totals[first] + totals).max(-1).sum(-1)
        totals, merged_scores = np.delete(totals, second, 0), np.delete(np.delete(merged_scores, second, 0), second, 1)
        labels = np.where(labels == second, first, labels - (labels > second))
    return labels
