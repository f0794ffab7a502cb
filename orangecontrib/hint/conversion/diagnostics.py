"""Warnings about tables that were probably parsed incorrectly. The data is never changed on a guess."""

import re
from functools import lru_cache

import pandas as pd
from Orange.data import Table, Variable

from ..engine.data.matching import has_digit, normalize_label
from .labels import get_format_warning, get_unparsed_cells_warning
from .numbers import LabelNumbers, build_numeric_domain, has_raw_labels

_DEFAULT_NAME_PATTERN = re.compile(r"Feature \d+")  # Orange's name for a column without a header
_MAX_INSPECTED_ROWS = 1000


def collect_input_warnings(data: Table) -> list[str]:
    """Return a message with the cause and the remedy for each suspected parsing problem in `data`."""
    columns = (*data.domain.variables, *data.domain.metas)
    n_unnamed = sum(_DEFAULT_NAME_PATTERN.fullmatch(column.name) is not None for column in columns)
    if 1 < n_unnamed == len(columns) - 1 and not any(column.is_continuous for column in columns):
        return ["Only one column has a name, so a title may have been read as the header. Remove it from the file."]
    messages = list(collect_format_warnings(data).values())
    for column in build_numeric_domain(data).variables:
        if isinstance(column.compute_value, LabelNumbers):
            messages.append(get_unparsed_cells_warning(column.name, column.compute_value.words) or "")
        elif has_raw_labels(column):
            messages.append(_get_similar_labels_warning(column.name, tuple(column.values)))
    return [message for message in messages if message]


def collect_format_warnings(data: Table) -> dict[str, str]:
    """Return a message, by column name, for each categorical or text column that looks like numbers or dates."""
    messages = {
        column.name: get_format_warning(
            column.name, column.values, len(data), "were read as categories", in_orange=True
        )
        for column in build_numeric_domain(data).attributes
        if has_raw_labels(column) and any(map(has_digit, column.values))
    }
    messages |= {
        column.name: _get_text_column_warning(data, column) for column in data.domain.metas if column.is_string
    }
    return {name: message for name, message in messages.items() if message}


def _get_text_column_warning(data: Table, column: Variable) -> str | None:
    labels = [str(label) for label in pd.unique(data.get_column(column)[:_MAX_INSPECTED_ROWS]) if label != ""]
    message = get_format_warning(column.name, labels, 0, "were read as text, and are not used", in_orange=True)
    return message and f"{message.removesuffix('.')}, and make it a feature in Select Columns."


@lru_cache(maxsize=1024)
def _get_similar_labels_warning(name: str, values: tuple[str, ...]) -> str:
    """Return a message if two of `values` are equal after `normalize_label`, or else an empty string."""
    first_by_normalized_label: dict[str, str] = {}
    for value in values:
        if (other := first_by_normalized_label.setdefault(normalize_label(value), value)) != value:
            return (
                f"'{other}' and '{value}' count as different values of '{name}'. "
                "If they are the same, merge them in Edit Domain."
            )
    return ""
