"""Matching of new data to the training columns when types or spellings differ."""

import re
import warnings
from collections.abc import Callable, Sequence
from itertools import compress
from unicodedata import normalize

import numpy as np

from ..dataset import Column
from ..errors import InputError, InputWarning
from ..runtime.arrays import Floats

#: Maximum number of distinct non-numeric tokens (n/a, ?, unknown) that a numeric column may use for missing values.
MAX_MISSING_TOKENS = 3
_MAX_QUOTED_LABELS = 5
_BOOLEAN_DIGITS = {"false": "0", "true": "1"}
_INTEGRAL_FLOAT_PATTERN = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")
_DIGIT_PATTERN = re.compile(r"\d")


def match_labels(
    column: Column, labels: Sequence[str], parse: Callable[[str], float] = float, match_by_value: bool = False
) -> Floats:
    """Convert `labels` to values of the training `column`: numbers read by `parse`, or categorical value indices.

    A label that cannot be matched becomes NaN, with a warning. See `find_label_indices` for `match_by_value`.
    """
    if column.values is None:
        return _parse_numeric_labels(column, labels, parse)
    cells = find_label_indices(column.values, labels, match_by_value)
    _warn_unseen_labels(column, [label for label, cell in zip(labels, cells, strict=True) if np.isnan(cell)])
    return cells


def find_label_indices(values: Sequence[str], labels: Sequence[str], match_by_value: bool = False) -> Floats:
    """Return the index of each of `labels` in `values`, or NaN.

    An exact match is preferred, then a unique match after `normalize_label`. `match_by_value` is for labels that were
    converted from numbers and lost their formatting: they are compared numerically, so 7 matches the code 007.
    """
    exact_indices = {value: float(index) for index, value in enumerate(values)}
    if all(label in exact_indices for label in labels):
        return np.array([exact_indices[label] for label in labels], float)
    key = (lambda label: str(parse_number(normalize_label(label)))) if match_by_value else normalize_label
    normalized_indices: dict[str, float] = {}
    for value, index in exact_indices.items():
        normalized_indices[key(value)] = np.nan if key(value) in normalized_indices else index
    return np.array(
        [
            exact_indices[label] if label in exact_indices else normalized_indices.get(key(label), np.nan)
            for label in labels
        ]
    )


def normalize_label(label: str) -> str:
    """Normalize Unicode, letter case and whitespace, and map True and 1.0 to 1.

    Other spellings of one number stay distinct, since 3.10 may be a version and 007 a code.
    """
    text = " ".join(normalize("NFKC", label).casefold().split())
    return match[1] if (match := _INTEGRAL_FLOAT_PATTERN.fullmatch(text)) else _BOOLEAN_DIGITS.get(text, text)


def parse_number(label: str, parse: Callable[[str], float] = float) -> float:
    """Return `label` as a number, or NaN if `parse` rejects it."""
    try:
        return np.nan if "_" in label else parse(label)  # float("1_2") would be 12
    except ValueError:
        return np.nan


def has_digit(label: str) -> bool:
    return _DIGIT_PATTERN.search(label) is not None


def format_quoted_list(texts: Sequence[str]) -> str:
    suffix = f" and {len(texts) - _MAX_QUOTED_LABELS:,} more" if len(texts) > _MAX_QUOTED_LABELS else ""
    return ", ".join(f"'{text}'" for text in texts[:_MAX_QUOTED_LABELS]) + suffix


def emit_input_warning(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def _parse_numeric_labels(column: Column, labels: Sequence[str], parse: Callable[[str], float]) -> Floats:
    """Parse `labels` as numbers. A few non-numeric tokens become NaN; more indicate a wrong format and raise."""
    cells = np.array([parse_number(label, parse) for label in labels], float)
    if parse is float:
        for index in np.flatnonzero(np.isnan(cells)).tolist():
            cells[index] = float(_BOOLEAN_DIGITS.get(labels[index].strip().casefold(), "nan"))
    missing_tokens = {"", "nan", *map(normalize_label, column.words or ())}
    unparsed_labels = [
        label for label in compress(labels, np.isnan(cells)) if normalize_label(label) not in missing_tokens
    ]
    n_numbers = int((~np.isnan(cells)).sum())
    if column.words is None:
        is_acceptable = len(unparsed_labels) <= min(n_numbers, MAX_MISSING_TOKENS) and not any(
            map(has_digit, unparsed_labels)
        )
    else:
        is_acceptable = len(unparsed_labels) <= max(n_numbers, MAX_MISSING_TOKENS)
    if not is_acceptable:
        raise InputError(
            f"'{column.name}' held {'numbers' if parse is float else 'dates'} in training, but here it holds "
            f"'{next(filter(has_digit, unparsed_labels), unparsed_labels[0])}'. "
            "Read this data as the training data was read: check the column's type and the decimal separator."
        )
    _warn_unseen_labels(column, unparsed_labels)
    return cells


def _warn_unseen_labels(column: Column, labels: Sequence[str]) -> None:
    if labels:
        emit_input_warning(
            f"These values of '{column.name}' were not seen in training, and are taken as unknown: "
            f"{format_quoted_list(labels)}."
        )
