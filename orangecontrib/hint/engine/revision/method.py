"""The revision pipeline: grouping, extension, refitting, and the list of changed rules."""

from dataclasses import replace

import numpy as np

from ..assembly.nodes import with_support
from ..data.examples import Examples
from ..dataset import Dataset
from ..model.hierarchy import Hierarchy, RuleChange
from ..options import Options
from ..runtime.monitor import Monitor
from .extension import add_ignored_input, find_best_extension, find_unused_features
from .refitting import refit_rules
from .regrouping import with_groups
from .rule_evaluator import RuleEvaluator
from .training_rows import ImputedRows, encode_examples, impute_rows


def revise_hierarchy(start: Hierarchy, dataset: Dataset, options: Options, monitor: Monitor) -> Hierarchy:
    """Return `start` revised on `dataset`, which `align_dataset` must have aligned with it."""
    costs, start = start.costs, start.with_costs(None)  # the likelihood models the most probable class, without costs
    requested_directions = {**start.monotone, **(options.monotone or {})}
    monotone = {name: direction for name, direction in requested_directions.items() if direction}
    # The notes and remembered rows refer to the previous training data.
    start = model = replace(start, notes=(), remembered_rows=None, monotone=monotone)
    if options.groups:
        imputed_rows = impute_rows(start, encode_examples(start.features, dataset), options.random_state)
        start = model = with_groups(start, options.groups, imputed_rows, monitor.create_submonitor(0, 0))
    if options.extend:
        start, model = _extend_inputs(start, dataset, options, monitor.create_submonitor(0, 0.6))
        monitor = monitor.create_submonitor(0.6, 1)
    examples = encode_examples(model.features, dataset)
    imputed_rows = impute_rows(model, examples, options.random_state)
    revised = with_support(
        refit_rules(model, imputed_rows, {}, options, monitor),
        examples.x,
        examples.weights,
        monitor.create_submonitor(1, 1),
    )
    dropped = tuple(column.name for column in dataset.columns if column.name not in revised.positions)
    return replace(
        revised, dropped=dropped, changes=_collect_rule_changes(start, revised, examples, imputed_rows)
    ).with_costs(costs)


def _extend_inputs(
    start: Hierarchy, dataset: Dataset, options: Options, monitor: Monitor
) -> tuple[Hierarchy, Hierarchy]:
    """Add inputs greedily. Return `start` with the new inputs ignored, and a copy whose rules use them."""
    model, unused_features, step = start, find_unused_features(start, dataset, monitor.create_submonitor(0, 0)), 0
    while unused_features and not monitor.is_stop_requested():
        step_monitor, step = monitor.create_submonitor(1 - 0.5**step, 1 - 0.5 ** (step + 1)), step + 1
        imputed_rows = impute_rows(
            model, encode_examples([*model.features, *unused_features], dataset), options.random_state
        )
        if any(concept.lookup.choices is not None for concept in model.concepts):
            model = refit_rules(model, imputed_rows, {}, options, step_monitor.create_submonitor(0, 0))
        extension = find_best_extension(model, imputed_rows, unused_features, dataset.columns, step_monitor)
        if extension is None:
            break
        start, model = (
            add_ignored_input(hierarchy, extension.concept, extension.feature) for hierarchy in (start, model)
        )
        table = model.concepts[model.positions[extension.concept] - len(model.features)].lookup
        rules = np.flatnonzero(extension.outputs != table.outputs)
        model = model.with_tables({extension.concept: table.with_rules(rules, extension.outputs[rules])})
        model = replace(model, notes=(*model.notes, f"'{extension.feature.name}' was added to '{extension.concept}'."))
        unused_features = [feature for feature in unused_features if feature.name != extension.feature.name]
    return start, model


def _collect_rule_changes(
    start: Hierarchy, revised: Hierarchy, examples: Examples, imputed_rows: ImputedRows
) -> tuple[RuleChange, ...]:
    """Return the changed rules and then the filled ones, each in descending order of `rows_for - rows_against`."""
    if len(imputed_rows.y) == len(examples.y):
        imputed_rows = imputed_rows._replace(weights=examples.weights)
    scale = examples.weights.sum() / imputed_rows.weights.sum()  # compensates for subsampling
    changes = []
    for old_concept, new_concept, statistics in zip(
        start.concepts, revised.concepts, RuleEvaluator(revised, imputed_rows).compute_rule_statistics(1.0), strict=True
    ):
        allowed = old_concept.lookup.allowed_values
        for rule in np.flatnonzero((allowed != new_concept.lookup.allowed_values).any(1)).tolist():
            value, old_values = int(new_concept.lookup.outputs[rule]), np.flatnonzero(allowed[rule])
            baseline_values = old_values[old_values != value]
            sort_keys = (
                -statistics.affected_weight[rule, baseline_values],
                -statistics.net_weight[rule, baseline_values],
            )
            baseline_value = int(baseline_values[np.lexsort(sort_keys)[0]])
            net_weight = scale * statistics.net_weight[rule, baseline_value]
            affected_weight = scale * statistics.affected_weight[rule, baseline_value]
            counts = float(affected_weight - net_weight) / 2, float(affected_weight + net_weight) / 2
            changes.append(
                RuleChange(old_concept.name, rule, tuple(old_values.tolist()), value, baseline_value, *counts)
            )
    return tuple(sorted(changes, key=lambda change: (change.was_open, change.rows_against - change.rows_for)))
