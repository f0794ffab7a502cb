"""Parsing and formatting of the values of rules and alternatives in .dxi files."""

import math
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from ..engine.runtime.arrays import Flags, Ints
from .document import add_text, ensure_child, remove_children

_CODE_OFFSET = ord("0")  # a code is written as chr(_CODE_OFFSET + code): 10 is ":" and 17 is "A"
_TAGS_BEFORE_RULES = ("NAME", "DESCRIPTION", "ID", "SCALE")


def read_number(cell: Element) -> float:
    """Return the number in `cell`, or NaN if it is undefined or an interval such as 1.5:2.5."""
    text = _get_cell_text(cell)
    numbers = set() if _is_unknown(text) else set(map(float, text.split(":")))
    return numbers.pop() if len(numbers) == 1 else math.nan


def read_value_set(cell: Element, n_values: int) -> set[int]:
    """Return the codes that `cell` allows, or all `n_values` codes if it is undefined.

    The result may contain codes outside the scale. Malformed text raises ValueError.
    """
    text = _get_cell_text(cell)
    if _is_unknown(text):
        return set(range(n_values))
    if cell.tag == "OPTION":
        return {ord(character) - _CODE_OFFSET for character in text}
    tokens = [token for token in text[1:-1].split(";") if token.strip()]
    if text[0] == "{":
        return set(map(int, tokens)) or set(range(n_values))
    if text[0] == "<":  # a distribution: one probability per value, or value:probability pairs
        entries = (token.rpartition(":") for token in tokens)
        values = {int(value or index) for index, (value, _, probability) in enumerate(entries) if float(probability)}
        return values or set(range(n_values))
    endpoints = [int(endpoint) for endpoint in text.split(":")]
    return set(range(max(min(endpoints), -1), min(max(endpoints), n_values) + 1)) or {n_values}


def read_rules(attribute: Element, n_rules: int, n_values: int) -> Flags:
    """Return the (n_rules, n_values) mask of allowed outputs. A rule with a value outside the scale allows none."""
    values = np.arange(n_values)
    if low := attribute.findtext("FUNCTION/LOW"):
        high = attribute.findtext("FUNCTION/HIGH") or low
        _validate_rule_count(attribute, n_rules, len(low), len(high))
        first, last = np.sort([_decode_values(low, 0), _decode_values(high, n_values - 1)], 0)[:, :, None]
        return np.asarray((first <= values) & (values <= last) & (first >= 0) & (last < n_values))
    if cells := attribute.findall("TABLE/RULE"):
        _validate_rule_count(attribute, n_rules, len(cells))
        return read_cells(cells, n_values)
    return np.ones((n_rules, n_values), bool)


def read_cells(cells: Iterable[Element], n_values: int) -> Flags:
    """Return the (cells, n_values) mask of allowed values. A cell with a value outside the scale allows none."""
    scale, value_sets = range(n_values), (read_value_set(cell, n_values) for cell in cells)
    return np.array(
        [
            [value in value_set for value in scale] if value_set <= {*scale} else [False] * n_values
            for value_set in value_sets
        ]
    )


def format_cell(allowed: Flags) -> str:
    """Format the mask `allowed` as a single code ("1"), an interval ("1:3") or a set ("{0;2}")."""
    values = np.flatnonzero(allowed).tolist()
    if values[-1] - values[0] >= len(values):
        return "{" + ";".join(map(str, values)) + "}"
    return str(values[0]) if len(values) == 1 else f"{values[0]}:{values[-1]}"


def write_rules(attribute: Element, allowed: Flags, changed_rules: Ints | None = None) -> None:
    """Write the (rules, values) mask `allowed` into `attribute`.

    With `changed_rules`, update the existing TABLE or FUNCTION and mark those rules as entered; otherwise replace it.
    A FUNCTION can only express intervals, so any non-contiguous set of values requires a TABLE.
    """
    if changed_rules is not None and (cells := attribute.findall("TABLE/RULE")):
        for rule in changed_rules:
            cells[rule].text = format_cell(allowed[rule])
            cells[rule].attrib.pop("Entered", None)  # Entered defaults to true
        return
    low, high = allowed.argmax(1), allowed.shape[1] - 1 - allowed[:, ::-1].argmax(1)
    has_gaps = (high - low >= allowed.sum(1)).any()
    if changed_rules is None or has_gaps:
        remove_children(attribute, "FUNCTION", "TABLE", "DISCRETIZE")
    if has_gaps:
        table = ensure_child(attribute, "TABLE", _TAGS_BEFORE_RULES)
        for rule in allowed:
            add_text(table, "RULE", format_cell(rule))
        return
    function = ensure_child(attribute, "FUNCTION", _TAGS_BEFORE_RULES)
    ensure_child(function, "LOW").text = _encode_values(low)
    if (low != high).any() or function.find("HIGH") is not None:
        ensure_child(function, "HIGH", ["LOW"]).text = _encode_values(high)
    # DEXi recomputes the rules that are not marked as entered.
    if changed_rules is not None and (entered := function.findtext("ENTERED")):
        entered_flags = np.array(list(entered.ljust(len(low), "+")))
        entered_flags[changed_rules] = np.where(low == high, "+", "-")[changed_rules]
        ensure_child(function, "ENTERED").text = "".join(entered_flags)


def _get_cell_text(cell: Element) -> str:
    return (cell.text or "").strip(" \t\r\n")  # other Unicode whitespace can encode a value


def _is_unknown(text: str) -> bool:
    return text in ("", "*") or text.lower().startswith("undef")


def _decode_values(characters: str, wildcard_code: int) -> list[int]:
    return [wildcard_code if character == "*" else ord(character) - _CODE_OFFSET for character in characters]


def _encode_values(codes: Ints) -> str:
    return "".join(chr(_CODE_OFFSET + code) for code in codes.tolist())


def _validate_rule_count(attribute: Element, expected: int, *counts: int) -> None:
    for count in set(counts) - {expected}:
        name = attribute.findtext("NAME")
        raise ValueError(f"'{name}' has {count:,} rules, but its inputs have {expected:,} combinations")
