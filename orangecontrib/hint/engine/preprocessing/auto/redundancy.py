"""Redundancy removal by the default method: keep the columns that a model uses, and test the rest on its residuals."""

from collections.abc import Collection
from dataclasses import replace

from ...data.examples import Examples, find_uninformative_features
from ...dataset import Dataset
from ...default_method import prepare_auto_examples
from ...options import Options
from ...runtime.arrays import Codes
from ...runtime.monitor import Monitor
from ..changes import Change, Removal
from ..merges import assemble_removal
from .duplicate_columns import find_duplicate_columns
from .reference import ReferenceModel
from .relevance import RelevanceAnalysis, has_enough_rows

NO_STRUCTURE_NOTE = "No feature was found to predict the target, so the useless ones cannot be told from the rest."
FEW_ROWS_NOTE = "There are too few rows to show that a feature is useless."


def remove_redundancy(dataset: Dataset, options: Options, keep: Collection[str], monitor: Monitor) -> Removal:
    """Drop uninformative, duplicate and irrelevant columns, and merge equivalent values, except in `keep`."""
    examples = prepare_auto_examples(dataset, options, monitor.create_submonitor(0, 0.04))
    names = [feature.name for feature in examples.features]
    changes = {
        column: Change(names[column], (), reason, "")
        for column, reason in find_uninformative_features(examples, missing_is_value=True).items()
    }
    remaining_columns = [column for column in range(len(names)) if column not in changes]
    for duplicate, original in find_duplicate_columns(
        dataset, examples, remaining_columns, monitor.create_submonitor(0.04, 0.04)
    ).items():
        evidence = f"In all {examples.weights.sum():,.0f} rows, it and '{names[original]}' determine each other."
        changes[duplicate] = Change(
            names[duplicate], (), f"It is a copy of '{names[original]}', or a recoding.", evidence
        )
    remaining_columns = [column for column in remaining_columns if column not in changes]

    merges: dict[int, Codes] = {}
    notes: tuple[str, ...] = ()
    if remaining_columns:
        remaining_examples = _select_columns(examples, remaining_columns)
        reference = ReferenceModel(remaining_examples, options, monitor.create_submonitor(0.05, 0.9))
        if reference.has_structure and not has_enough_rows(reference):
            notes = (FEW_ROWS_NOTE,)
        elif reference.has_structure:
            analysis = RelevanceAnalysis(remaining_examples, reference, monitor.create_submonitor(0.9, 0.98))
            changes |= {remaining_columns[index]: change for index, change in analysis.iter_drops()}
            for index, labels, change in analysis.iter_merges():
                merges[remaining_columns[index]], changes[remaining_columns[index]] = labels, change
        else:
            notes = (NO_STRUCTURE_NOTE,)
    return assemble_removal(examples, changes.values(), merges, keep, monitor, notes)


def _select_columns(examples: Examples, columns: list[int]) -> Examples:
    if len(columns) == len(examples.columns):
        return examples
    return replace(
        examples,
        columns=tuple(examples.columns[column] for column in columns),
        features=tuple(examples.features[column] for column in columns),
        x=examples.x.take(columns, axis=1),
        raw_columns=tuple(examples.raw_columns[column] for column in columns),
    )
