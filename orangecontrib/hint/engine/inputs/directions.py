"""User-specified monotonic constraints (directions), and the rows that violate them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..data.examples import Examples, find_uninformative_features
from ..dataset import Dataset
from ..errors import InputError
from ..runtime.arrays import MISSING

_MAX_COMPARED_ROWS = 2000  # the comparison is quadratic in the number of rows


def with_directions(dataset: Dataset, monotone: Mapping[str, int] | None) -> Dataset:
    """Return `dataset` with each column's `direction` set from `monotone`, which is keyed by column name."""
    if not monotone:
        return dataset
    if unknown_names := sorted(monotone.keys() - {column.name for column in dataset.columns}):
        raise InputError(f"A direction is given for '{unknown_names[0]}', which is not a feature of the data.")
    columns = tuple(replace(column, direction=int(monotone.get(column.name, 0))) for column in dataset.columns)
    return replace(dataset, columns=columns)


def format_contradiction_notes(examples: Examples) -> tuple[str, ...]:
    """Return a note with the number of rows that violate the monotonic constraints, or () if none do."""
    if not any(examples.directions):
        return ()
    sample = examples.take_first(_MAX_COMPARED_ROWS)
    n_contradictions, n_rows = round(sample.weights[find_contradicting_rows(sample)].sum()), round(sample.weights.sum())
    rows_text = f"{n_rows:,} rows" if len(sample.y) == len(examples.y) else f"a sample of {n_rows:,} rows"
    return (
        (f"{n_contradictions:,} of {rows_text} contradict{'s' * (n_contradictions == 1)} the given directions.",)
        if n_contradictions
        else ()
    )


def find_contradicting_rows(examples: Examples) -> list[int]:
    """Return a small set of rows whose removal leaves no pair that violates the monotonic constraints.

    A pair violates them if one row has the lower target, although it is at least as good in every constrained input
    and equal in the others. The set is a greedy weighted vertex cover of the graph of such pairs.
    """
    target = examples.y if examples.target_values is None else examples.target_values
    ignored_features = find_uninformative_features(examples)
    lower_rows, higher_rows = np.nonzero(target[:, None] < target)
    for column, direction in sorted(enumerate(examples.directions), key=lambda pair: abs(pair[1])):
        if column not in ignored_features:
            is_numeric = examples.columns[column].values is None
            codes = examples.x[:, column]
            values = examples.get_raw_column(column) if is_numeric else np.where(codes == MISSING, np.nan, codes)
            lower_row_values, higher_row_values = values[lower_rows], values[higher_rows]
            is_conflict = (
                lower_row_values * direction >= higher_row_values * direction
                if direction
                else lower_row_values == higher_row_values
            )
            lower_rows, higher_rows = lower_rows[is_conflict], higher_rows[is_conflict]
    conflicts = np.zeros((len(target), len(target)), bool)
    conflicts[lower_rows, higher_rows] = conflicts[higher_rows, lower_rows] = True
    weights, removed_rows = examples.weights, []
    conflict_weights = conflicts @ weights
    while conflict_weights.max() > 1e-9:
        removed_rows.append(int((conflict_weights / weights).argmax()))
        conflict_weights -= conflicts[removed_rows[-1]] * weights[removed_rows[-1]]
        conflict_weights[removed_rows[-1]] = 0
    return removed_rows
