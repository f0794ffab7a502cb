"""Formatting of sums as text."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import logit

from ...data.feature import Feature
from ...model.costs import convert_costs_to_threshold
from ...model.hierarchy import Concept, Hierarchy
from ...model.sums import Sum, Term
from ...runtime.arrays import Floats
from ..formulas.indexes import format_index_formula
from ..scales import Node, get_display_order, is_ordered
from .notation import Notation, format_number, get_notation

MISSING_LABEL = "missing"


def get_concept_role(hierarchy: Hierarchy, concept: Concept) -> str:
    """Return the user-facing role of `concept`: "table", "index", "subtotal" or "scorecard"."""
    if concept.kind == "table":
        return "table"
    if concept.sum.is_index:
        return "index"
    return "subtotal" if _get_parent_sums(hierarchy, concept) else "scorecard"


def get_score_names(hierarchy: Hierarchy, concept: Concept) -> tuple[str, ...]:
    """Return the class label of each score of `concept`, or ("",) if it has a single score."""
    table = concept.sum
    if table.n_scores == 1:
        return ("",)
    if table.link == "softmax":
        return tuple(concept.values[value] for value in table.classes)
    default_names = tuple(f"score {number}" for number in range(1, table.n_scores + 1))
    return next((get_score_names(hierarchy, parent) for parent in _get_parent_sums(hierarchy, concept)), default_names)


def describe_total(hierarchy: Hierarchy, concept: Concept) -> str:
    """Return a phrase that explains the total of `concept`, or its formula if it is an index."""
    table = concept.sum
    classes = [concept.values[value] for value in table.classes]
    if table.is_index:
        return format_index_formula(table, concept.inputs)
    if table.costs is not None:
        return _describe_total_with_costs(table, classes)
    if table.link == "softmax":
        return f"a score for each class ({', '.join(classes)}); the highest wins"
    if len(classes) == 1:
        return f"always {classes[0]}"
    if table.thresholds == (0,):
        return f"the log odds of {classes[1]}: a positive total favours class {classes[1]}, a negative one {classes[0]}"
    if classes:
        steps = (
            f" < {format_class_points([cut])} < {label}"
            for cut, label in zip(table.thresholds, classes[1:], strict=True)
        )
        return f"one score, with thresholds between the classes: {classes[0]}{''.join(steps)}"
    notation = get_notation(hierarchy)
    text = (
        "its inputs' factors, multiplied"
        if notation.is_multiplicative
        else f"its inputs' {notation.unit_label}, added up"
    )
    return f"{text} and passed on to {parents[0].name}" if (parents := _get_parent_sums(hierarchy, concept)) else text


def _describe_total_with_costs(table: Sum, classes: list[str]) -> str:
    if table.thresholds == (0,) and table.n_values == 2:
        threshold = convert_costs_to_threshold(table.costs, table.classes[1])
        cut = format_class_points([float(logit(threshold))])
        return (
            f"the log odds of {classes[1]}, which is predicted from {cut} up, a probability of {100 * threshold:.3g}%"
        )
    return f"the probabilities of {', '.join(classes)}; the class of the least expected cost wins"


def format_class_points(points: Iterable[float]) -> str:
    """Format `points`, one per score, in the notation of a classifier."""
    return Notation().format_points(points)


def format_intercept(hierarchy: Hierarchy, concept: Concept) -> str:
    """Format the intercept of `concept` as a target value if its total is one, or else as points."""
    notation, intercept = get_notation(hierarchy), concept.sum.intercept
    return (
        notation.format_target_value(concept.sum.compute_totals([], 1)[0, 0])
        if _is_target_value(concept)
        else notation.format_points(intercept)
    )


def format_total_value(hierarchy: Hierarchy, concept: Concept, total: Floats) -> str:
    notation = get_notation(hierarchy)
    return notation.format_target_value(total[0]) if _is_target_value(concept) else notation.format_points(total)


def get_rule_labels(node: Node, term: Term, format_knot: Callable[[float], str] | None = None) -> list[str]:
    """Return a label for each rule of `term`: a value, a knot (written by `format_knot` if given), or "missing"."""
    if term.knots is None:
        return list(node.values) if term.form == "values" else [""] * len(term.points)
    labels = [format_knot(knot) if format_knot else _format_knot(node, knot) for knot in term.knots.tolist()]
    return labels + [MISSING_LABEL] * term.has_rule_for_missing


def get_rule_order(node: Node, term: Term) -> list[int]:
    """Return the rules of `term` in display order. Unordered values with a single score are sorted by points."""
    if term.form != "values":
        return list(range(len(term.points)))
    should_sort = not is_ordered(node) and term.points.shape[1] == 1
    return np.argsort(term.points[:, 0], kind="stable").tolist() if should_sort else get_display_order(node)


def format_term(node: Node, term: Term, notation: Notation) -> str:
    """Format all rules of `term`; empty for a subtotal or an index coefficient."""
    if term.form not in ("values", "curve"):
        return ""
    labels = get_rule_labels(node, term)
    rules_text = "; ".join(
        f"{labels[rule]} → {notation.format_points(term.points[rule])}" for rule in get_rule_order(node, term)
    )
    return f"{notation.unit_label}{'' if term.knots is None else ' on a curve through'}: {rules_text}"


def describe_sum(hierarchy: Hierarchy, concept: Concept) -> str:
    """Describe the total and intercept of `concept`; empty for an index that is named by its formula."""
    text, intercept = describe_total(hierarchy, concept), concept.sum.intercept
    return (
        ""
        if text == concept.name
        else text + f"; start with {format_intercept(hierarchy, concept)}" * bool(intercept.any())
    )


def _format_knot(node: Node, knot: float) -> str:
    """Format `knot`. Date formatting is stored only in the feature's interval labels, so dates come from those."""
    if isinstance(node, Feature) and node.cuts and knot in node.cuts:
        text = node.values[node.cuts.index(knot) + 1].removeprefix("≥ ").split(" – ")[0]
        if text[:1].isdigit() and any(sign in text for sign in "-:") and "e" not in text:
            return text
    return format_number(knot)


def _is_target_value(concept: Concept) -> bool:
    return concept.sum.link == "factors" or (concept.sum.is_root and not concept.values)


def _get_parent_sums(hierarchy: Hierarchy, concept: Concept) -> list[Concept]:
    return [other for other in hierarchy.sums if concept.name in other.inputs]
