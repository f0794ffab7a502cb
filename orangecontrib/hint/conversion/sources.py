"""Matching of columns by name, and of their values by label."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from Orange.data import Domain, Table, Variable

from ..engine.data.matching import match_labels, normalize_label
from ..engine.dataset import Column, show_number
from ..engine.runtime.arrays import Floats


def find_sources(variables: Sequence[Variable], domain: Domain) -> dict[str, Variable]:
    """Return the column of `domain` that matches each of `variables`, by name. Unmatched variables are omitted.

    A match is an equal variable, or else the only raw column with the same exact or normalized name. A transformed
    column of the same name, such as a discretized one, does not match.
    """
    sources = {variable.name: domain[variable] for variable in variables if variable in domain}
    if len(sources) == len(variables):
        return sources
    names = {variable.name for variable in variables}
    raw_columns = {column.name: column for column in (*domain.variables, *domain.metas) if column.compute_value is None}
    by_normalized_name = defaultdict(list)
    for name in raw_columns.keys() - names:
        by_normalized_name[normalize_label(name)].append(raw_columns[name])
    for variable in variables:
        candidates = (
            [raw_columns[variable.name]]
            if variable.name in raw_columns
            else by_normalized_name[normalize_label(variable.name)]
        )
        if variable.compute_value is None and len(candidates) == 1:
            sources.setdefault(variable.name, candidates[0])
    return sources


def convert_column(data: Table, source: Variable, column: Column, parse: Callable[[str], float] = float) -> Floats:
    """Return the cells of `source` encoded for the training `column`. `parse` converts a label to a number."""
    cells = data.get_column(source)
    are_numbers = source.is_continuous and not source.is_time
    if source.is_continuous and column.values is None and source.is_time == column.is_datetime:
        return cells
    codes, distinct = pd.factorize(np.where(cells == "", None, cells) if source.is_string else cells)  # type: ignore[call-overload]
    labels = list(map(show_number if are_numbers else source.str_val, distinct))
    return np.append(match_labels(column, labels, parse, are_numbers), np.nan)[codes]
