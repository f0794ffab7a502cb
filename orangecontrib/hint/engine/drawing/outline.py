"""A hierarchy as indented text."""

from collections.abc import Iterator

from ..interpretation.formulas.descriptions import make_describer
from ..interpretation.rule_formatting import format_open_rule_count
from ..interpretation.sums.distributions import sort_inputs_by_deviation
from ..interpretation.sums.formatting import describe_sum, format_term, get_concept_role
from ..interpretation.sums.notation import get_notation
from ..model.hierarchy import Concept, Hierarchy


def to_outline(hierarchy: Hierarchy) -> str:
    return "\n".join([*_iter_outline_lines(hierarchy), *hierarchy.notes])


def get_badge(hierarchy: Hierarchy, name: str) -> str:
    """Return a node's short type label: a sum's role, "number", "amounts", "dates", or its number of values."""
    node = hierarchy[name]
    if node is hierarchy.root and hierarchy.gives_amounts and node.values:
        return "dates" if hierarchy.has_date_target else "amounts"
    if isinstance(node, Concept):
        return get_concept_role(hierarchy, node) if node.kind == "sum" else str(len(node.values))
    return "number" if any(node is other for other in hierarchy.continuous_features) else str(len(node.values))


def format_badge(badge: str) -> str:
    """Format `badge` as the suffix of a node's name, for the outline and for diagrams without a legend."""
    return f" [{badge} value{'s' * (badge != '1')}]" if badge.isdigit() else f" [{badge}]"


def _iter_outline_lines(hierarchy: Hierarchy) -> Iterator[str]:
    describe_node = make_describer(hierarchy)
    visited, notation = set(), get_notation(hierarchy)
    pending = [(name, 0, "") for name in reversed(hierarchy.outputs)]
    while pending:
        name, depth, points = pending.pop()
        node = hierarchy[name]
        is_duplicate = isinstance(node, Concept) and name in visited
        suffix = (
            " (see above)"
            if is_duplicate
            else description.format_outline_suffix(name)
            if (description := describe_node(name))
            else ""
        )
        if isinstance(node, Concept) and not is_duplicate:
            visited.add(name)
            suffix = f": {text}" if (text := format_open_rule_count(node)) else suffix
            if node.kind == "sum" and (text := describe_sum(hierarchy, node)):
                suffix = f": {text}"
            for slot in reversed(sort_inputs_by_deviation(hierarchy, node)):
                child = hierarchy[node.inputs[slot]]
                pending.append(
                    (
                        child.name,
                        depth + 1,
                        format_term(child, node.sum.terms[slot], notation) if node.kind == "sum" else "",
                    )
                )
        yield f"{'  ' * depth}{name}{format_badge(get_badge(hierarchy, name))}{suffix}" + f" — {points}" * bool(points)
