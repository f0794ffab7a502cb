"""Formatting of recognized forms as text."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...model.hierarchy import Concept
from ..rule_formatting import format_merged_interval, format_values
from ..scales import Node, get_natural_ranks
from .counts import is_parity
from .forms import Condition, Constant, Count, Extremum, Form, Grouping, Match, ThresholdedSum

NO_YES = ("no", "yes")
_FALSE_LABELS = ("no", "n", "false", "f", "absent", "none", "0", "0.0", "missing")
type Detail = tuple[str, str]  # (label, text)
type NodeGetter = Callable[[str], Node]


class FormulaText(NamedTuple):
    kind: str  # such as "or" or "at least 2 of 3"
    formula: str
    details: tuple[Detail, ...] = ()  # mappings needed, in addition to the formula, to reproduce the table


def format_formula(form: Form, get_node: NodeGetter, labels: Sequence[str]) -> FormulaText:
    """Format `form`. `labels` are the value labels of the concept that it describes."""
    match form:
        case Constant():
            return FormulaText("constant", f"always {labels[form.output]}")
        case Grouping():
            node = get_node(form.node)
            return FormulaText("grouping", f"{node.name}, grouped", (_format_mapping(node, form.outputs, labels),))
        case Match():
            return _format_match(form, get_node)
        case Count():
            return _format_count(form, get_node, labels)
        case Extremum():
            return _format_extremum(form, get_node, [labels[output] for output in form.outputs])
        case ThresholdedSum():
            return _format_thresholded_sum(form, get_node, [labels[output] for output in form.outputs])


def format_condition(condition: Condition, get_node: NodeGetter) -> str:
    node, values, false_values = get_node(condition.node), condition.values, condition.false_values
    if node.values == NO_YES and isinstance(node, Concept):
        return node.name if values == (1,) else _format_negation(node.name)
    name = _format_operand(node.name)
    for subset, operator in ((values, "in"), (false_values, "not in")):
        if interval := format_merged_interval(node, subset):
            is_open = interval.startswith(("<", "≥"))
            return f"{name} {interval}" if is_open else f"{name} {operator} {interval}"
    if len(values) == 1:
        return f"{name} = {node.values[values[0]]}"
    if len(false_values) == 1:
        return f"{name} ≠ {node.values[false_values[0]]}"
    return f"{name} in {{{', '.join(node.values[value] for value in values)}}}"


def is_negation(condition: Condition, get_node: NodeGetter) -> bool:
    """Return True if `condition` holds only for false-like labels, so that the node's name means the opposite."""
    node = get_node(condition.node)
    return all(node.values[value].strip().casefold() in _FALSE_LABELS for value in condition.values)


def get_connective(count: Count) -> str | None:
    """Return "and", "or" or "xor" if `count` is that operator, or else None."""
    n_true = count.outputs.count(count.true_output)
    if count.true_output is None or len(count.conditions) < 2:
        return None
    if n_true == len(count.conditions):
        return "or"
    if n_true == 1 and count.outputs[-1] == count.true_output:
        return "and"
    return "xor" if is_parity(count) else None


def join_terms(operator: str, terms: Sequence[str]) -> str:
    """Join `terms` with `operator`, parenthesizing those that contain a different operator."""
    other_operators = [f" {other} " for other in ("and", "or", "xor", "of", "&") if other != operator]
    return f" {operator} ".join(
        f"({term})" if any(other in _strip_parenthesized(term) for other in other_operators) else term for term in terms
    )


def format_totals(count: Count, output: int) -> str:
    """Format the condition counts that produce `output`, such as "2", "0–1" or "0, 3+"."""
    runs: list[list[int]] = []
    for total in (total for total, total_output in enumerate(count.outputs) if total_output == output):
        if runs and runs[-1][1] == total - 1:
            runs[-1][1] = total
        else:
            runs.append([total, total])
    max_total = len(count.conditions)
    return ", ".join(
        f"{low}" if low == high else f"{low}+" if high == max_total else f"{low}–{high}" for low, high in runs
    )


def format_quantifier(count: Count) -> str | None:
    """Return a quantifier such as "at least 2" or "exactly 2" if one describes `count`, or else None."""
    text = "" if count.true_output is None else format_totals(count, count.true_output)
    return f"exactly {text}" if text.isdigit() else f"at least {text[:-1]}" if re.fullmatch(r"\d+\+", text) else None


def _format_count(form: Count, get_node: NodeGetter, labels: Sequence[str]) -> FormulaText:
    terms = [format_condition(condition, get_node) for condition in form.conditions]
    if len(terms) == 1:
        return FormulaText("condition", terms[0])
    if operator := get_connective(form):
        return FormulaText(operator, join_terms(operator, terms))
    if quantifier := format_quantifier(form):
        return FormulaText(f"{quantifier} of {len(terms)}", f"{quantifier} of ({', '.join(terms)})")
    if form.true_output is not None:
        return FormulaText(
            f"count of {len(terms)}", f"count({', '.join(terms)}) is {format_totals(form, form.true_output)}"
        )
    ranges = [(format_totals(form, output), labels[output]) for output in dict.fromkeys(form.outputs)]
    legend = "; ".join(f"{totals} → {label}" for totals, label in ranges)
    details = () if all(totals == label for totals, label in ranges) else (("Count", legend),)
    return FormulaText(f"count of {len(terms)}", f"count({', '.join(terms)})", details)


def _format_match(form: Match, get_node: NodeGetter) -> FormulaText:
    first, second = map(get_node, form.inputs)
    pairs = [(first.values[left], second.values[right]) for left, right in form.pairs]
    if pairs == [(label, label) for label in first.values if label in second.values]:
        return FormulaText("equality", f"{_format_operand(first.name)} = {_format_operand(second.name)}")
    legend = "; ".join(f"{left} with {right}" for left, right in pairs)
    return FormulaText(
        "equality", f"{_format_operand(first.name)} matches {_format_operand(second.name)}", (("Matches", legend),)
    )


def _format_extremum(form: Extremum, get_node: NodeGetter, scale: Sequence[str]) -> FormulaText:
    kind = "max" if form.is_max else "min"
    details = [] if get_natural_ranks(tuple(scale)) == tuple(range(len(scale))) else [("Order", " < ".join(scale))]
    for name, levels in form.levels.items():
        if get_node(name).values != tuple(scale[level] for level in levels):
            details.append(_format_mapping(get_node(name), levels, scale))
    return FormulaText(kind, f"{kind}({', '.join(get_node(name).name for name in form.levels)})", tuple(details))


def _format_thresholded_sum(form: ThresholdedSum, get_node: NodeGetter, scale: Sequence[str]) -> FormulaText:
    details = [
        (
            f"Points for {get_node(name).name}",
            "; ".join(f"{text} → {n}" for n, text in _group_values_by_target(get_node(name), points)),
        )
        for name, points in form.points.items()
        if any(points)
    ]
    steps = [f"{cut}+ → {label}" for cut, label in zip(form.cuts, scale[1:], strict=True)]
    details.append(("Total points", f"under {form.cuts[0]} → {scale[0]}; {'; '.join(steps)}"))
    return FormulaText("graded by points", "a grade from the total of its inputs' points", tuple(details))


def _format_mapping(node: Node, targets: Sequence[int], labels: Sequence[str]) -> Detail:
    return node.name, "; ".join(f"{text} → {labels[target]}" for target, text in _group_values_by_target(node, targets))


def _group_values_by_target(node: Node, targets: Sequence[int]) -> list[tuple[int, str]]:
    members = {
        target: [value for value, value_target in enumerate(targets) if value_target == target]
        for target in sorted(set(targets))
    }
    return [(target, format_values(node, values)) for target, values in members.items()]


def _format_negation(name: str) -> str:
    if name.count(" = ") == 1 and not _has_operator(name.replace(" = ", "")):
        return name.replace(" = ", " ≠ ")
    return f"not {_format_operand(name)}"


def _format_operand(name: str) -> str:
    return f"({name})" if _has_operator(name) else name


def _has_operator(name: str) -> bool:
    return bool(re.search(r" (=|≠|<|≥|&|\+|and|or|xor|in|matches) ", _strip_parenthesized(name)))


def _strip_parenthesized(text: str) -> str:
    """Remove the innermost parenthesized groups from `text`."""
    return re.sub(r"\([^()]*\)", "", text)
