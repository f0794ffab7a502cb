"""Type inference for text columns: categories, plain numbers, or numbers and dates in an ambiguous format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..engine.data.intervals import MAX_CODES
from ..engine.data.matching import MAX_MISSING_TOKENS, has_digit, normalize_label, parse_number
from ..engine.model.hierarchy import Hierarchy
from ..engine.runtime.arrays import Ints

# The maximum fraction of unparsable cells in a numeric column, not counting missing-value markers.
_MAX_NON_NUMERIC_FRACTION = 0.05
_MAX_VERSION_LABELS = 100  # Up to this many labels, 3.1 and 3.10 are two versions. Among more, they are one number.
_SAMPLE_SIZE = 100  # the maximum number of labels that are inspected to infer a format

_ZERO_PADDED_PATTERN = re.compile(r"\s*0\d")
_DIGITS = r"\d[\d.,' \xa0]*"
_UNIT_SYMBOL = r"[$€£¥₹%]"


class _Format(NamedTuple):
    pattern: re.Pattern[str]
    content_type: str
    orange_advice: str
    pandas_advice: str


_FORMATS = (
    _Format(
        re.compile(
            r"(\d{1,4}([-/.]) ?\d\d?\2 ?\d{1,4}|(\d\d?[- .]+[^\W\d]{3,9}|[^\W\d]{3,9}\.? \d\d?)[-,. ]+\d{2,4})([ T].*)?"
        ),
        "dates",
        "Set its type to Time in Edit Domain",
        "Convert it with pandas.to_datetime",
    ),
    _Format(
        re.compile(r"[-+]?\d[\d.\s]*,[\d,]*\d(\.\d+)?"),
        "numbers",
        "Set the number separators in CSV File Import",
        "Give pandas.read_csv its decimal and thousands separators",
    ),
    _Format(
        re.compile(rf"[-+(]?({_UNIT_SYMBOL} ?-?{_DIGITS}|{_DIGITS}({_UNIT_SYMBOL}| [^\W\d]{{1,3}}))\)?"),
        "numbers",
        "Make a numeric column without the signs in Formula",
        "Strip the signs and convert it with pandas.to_numeric",
    ),
)
_UNFORMATTED_NUMBERS = _Format(
    re.compile(""), "numbers", "Set its type to Numeric in Edit Domain", "Convert it with pandas.to_numeric"
)


def can_be_numeric(labels: Sequence[str]) -> bool:
    """Return False if `labels` are evidently categorical. This fast check avoids counting most columns' cells."""
    return len(labels) > MAX_CODES and any(not np.isnan(parse_number(label)) for label in _sample_labels(labels))


def find_non_numeric_labels(labels: Sequence[str], counts: Ints) -> tuple[str, ...] | None:
    """Return the unparsable labels of a column that should be read as numeric, or None if it is categorical.

    `counts` is the number of cells with each label. These stay categorical: a short scale such as 2, 4, more;
    zero-padded codes such as 007; versions such as 3.1 and 3.10; and integers without any non-numeric label, which
    must have been made categorical on purpose.
    """
    numbers = np.array(list(map(parse_number, labels)))
    is_non_numeric = np.isnan(numbers)
    numeric_labels, numbers = list(compress(labels, ~is_non_numeric)), numbers[~is_non_numeric]
    if len(numeric_labels) <= MAX_CODES or any(map(_ZERO_PADDED_PATTERN.match, numeric_labels)):
        return None
    if (
        len(numeric_labels) <= _MAX_VERSION_LABELS  # 3.1 and 3.10 are equal numbers, but distinct labels
        and len(set(numbers)) < len(set(map(normalize_label, numeric_labels)))
    ):
        return None
    if not is_non_numeric.any() and (numbers == numbers.round()).all():
        return None
    non_numeric_indices = np.flatnonzero(is_non_numeric).tolist()
    marker_counts = sorted(counts[index] for index in non_numeric_indices if not has_digit(labels[index]))
    n_missing = sum(marker_counts[-MAX_MISSING_TOKENS:])
    if counts[non_numeric_indices].sum() - n_missing > _MAX_NON_NUMERIC_FRACTION * (counts.sum() - n_missing):
        return None
    return tuple(labels[index] for index in non_numeric_indices)


def get_unparsed_cells_warning(name: str, non_numeric_labels: Sequence[str]) -> str | None:
    """Return a message if one of `non_numeric_labels` contains a digit, and so may be a malformed number."""
    example = next(filter(has_digit, non_numeric_labels), None)
    return (
        example
        and f"'{name}' is read as numbers, and cells such as '{example}' as missing. Correct them if they are not."
    )


def get_format_warning(name: str, labels: Sequence[str], n_cells: int, outcome: str, in_orange: bool) -> str | None:
    """Return a message with the cause and the remedy if `labels` look like numbers or dates, or else None.

    `outcome` is the phrase that says how the column was read. Plain numbers with at most `n_cells / 2` distinct labels
    count as codes, and give no warning. `in_orange` selects the advice for Orange's widgets instead of pandas.
    """
    sample = [label.strip() for label in _sample_labels(labels)]
    numeric_labels = [
        label for label in sample if not np.isnan(parse_number(label)) and not _ZERO_PADDED_PATTERN.match(label)
    ]
    if len(labels) <= MAX_CODES and not any(re.fullmatch(r"\D?\d+[.,]\d+\D?", label) for label in sample):
        return None  # a short scale
    for label_format in _FORMATS:
        examples = [label for label in sample if label_format.pattern.fullmatch(label)]
        if examples and len(examples) + len(numeric_labels) > len(sample) / 2:
            break
    else:
        label_format, examples = _UNFORMATTED_NUMBERS, [label for label in sample if label not in numeric_labels]
        if (
            len(numeric_labels) <= len(sample) / 2
            or len(labels) <= n_cells / 2
            or any(map(_ZERO_PADDED_PATTERN.match, examples))
        ):
            return None
    cause = f", because of cells such as '{examples[0]}'" if examples else ""
    advice = label_format.orange_advice if in_orange else label_format.pandas_advice
    return f"The {label_format.content_type} in '{name}' {outcome}{cause}. {advice}."


def with_format_warnings(hierarchy: Hierarchy, messages: Mapping[str, str]) -> Hierarchy:
    """Return `hierarchy` with each unused column of `messages` added to `dropped`, and its message to `notes`."""
    unused_column_messages = {name: message for name, message in messages.items() if name not in hierarchy.positions}
    if not unused_column_messages:
        return hierarchy
    dropped = tuple(dict.fromkeys((*hierarchy.dropped, *unused_column_messages)))
    return replace(hierarchy, dropped=dropped, notes=(*hierarchy.notes, *unused_column_messages.values()))


def _sample_labels(labels: Sequence[str]) -> Sequence[str]:
    return labels[:: 1 + len(labels) // _SAMPLE_SIZE]
