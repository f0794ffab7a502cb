"""Formatting of rules and sets of values as text."""

from collections.abc import Sequence

import numpy as np

from ..data.feature import Feature
from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Ints
from .scales import Node, get_display_order, is_ordered

WILDCARD, OPEN_LABEL = "*", "open"


def format_rule(hierarchy: Hierarchy, concept: Concept, rule: int) -> str:
    return f"{format_rule_conditions(hierarchy, concept, rule)} → {format_rule_output(concept, rule)}"


def format_rule_conditions(hierarchy: Hierarchy, concept: Concept, rule: int) -> str:
    table = concept.lookup
    codes = np.unravel_index(rule, table.shape) if table.rows is None else table.rows[rule]
    return ", ".join(
        f"{name}: {hierarchy[name].values[code]}" for name, code in zip(concept.inputs, codes, strict=True)
    )


def format_rule_output(concept: Concept, rule: int) -> str:
    table = concept.lookup
    return format_choices(
        concept, [table.outputs[rule]] if table.choices is None else np.flatnonzero(table.choices[rule])
    )


def format_choices(concept: Concept, values: Sequence[int] | Ints) -> str:
    return (
        OPEN_LABEL if 1 < len(values) == len(concept.values) else " or ".join(concept.values[value] for value in values)
    )


def format_open_rule_count(node: Node) -> str:
    """Format the number of open rules in `node`; empty unless it is a table that has some."""
    if not isinstance(node, Concept) or node.kind != "table" or node.lookup.choices is None:
        return ""
    n_open = int(node.lookup.is_open.sum())
    return "no rules yet" if node.lookup.choices.all() else f"{n_open:,} open rule{'s' * (n_open > 1)}"


def format_values(node: Node, values: Sequence[int], separator: str = ", ") -> str:
    """Format the ascending codes `values` as a wildcard, an interval, a range, a complement or a list."""
    labels, selected = node.values, set(values)
    if len(values) == len(labels):
        return WILDCARD
    if len(values) == 1:
        return labels[values[0]]
    if interval := format_merged_interval(node, values):
        return interval
    ranked_labels = [(rank, labels[value]) for rank, value in enumerate(get_display_order(node)) if value in selected]
    if len(values) > 2 and ranked_labels[-1][0] - ranked_labels[0][0] == len(values) - 1 and is_ordered(node):
        return f"{ranked_labels[0][1]} … {ranked_labels[-1][1]}"
    if 2 < len(values) == len(labels) - 1:
        return "not " + next(label for value, label in enumerate(labels) if value not in selected)
    return separator.join(label for _, label in ranked_labels)


def format_merged_interval(node: Node, values: Sequence[int]) -> str | None:
    """Format adjacent intervals of a numeric feature as one interval; None for any other `values`."""
    if not isinstance(node, Feature) or node.cuts is None or values[-1] - values[0] != len(values) - 1:
        return None
    first, last = node.values[values[0]], node.values[values[-1]]
    if not all(label.startswith(("< ", "≥ ")) or " – " in label for label in (first, last)):
        return None
    low, high = first.removeprefix("≥ ").split(" – ")[0], last.removeprefix("< ").split(" – ")[-1]
    return f"< {high}" if values[0] == 0 else f"≥ {low}" if values[-1] == len(node.cuts) else f"{low} – {high}"
