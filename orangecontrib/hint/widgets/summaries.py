"""Short summaries of a hierarchy for labels and the status bar."""

from html import escape

from orangewidget.utils.signals import PartialSummary, summarize

from ..engine.interpretation.structure_summary import get_interaction_concepts
from ..engine.model.hierarchy import Hierarchy
from ..transform import HierarchyTransform

MAX_OUTLINE_LINES = 20


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_size(hierarchy: Hierarchy) -> str:
    """Return a phrase with the counts of concepts, features and rules in `hierarchy`."""
    used_features = hierarchy.root.leaves if hierarchy.root and hierarchy.remembered_rows else hierarchy.features
    features_text = format_count(len(used_features), "feature")
    if not hierarchy.concepts:
        return f"{features_text}, unchanged"
    if hierarchy.root and hierarchy.root.kind == "sum":
        n_concepts = len(get_interaction_concepts(hierarchy))
        concepts_text = f" with {format_count(n_concepts, 'concept')}" if n_concepts else ""
        return f"A scorecard{concepts_text} over {features_text}, {format_count(hierarchy.n_rules, 'rule')}"
    tables_text = format_count(len(hierarchy.inner_concepts), "concept") if hierarchy.inner_concepts else "1 table"
    return f"{tables_text} over {features_text}, {format_count(hierarchy.n_rules, 'rule')}"


@summarize.register
def _summarize_transform(transform: HierarchyTransform) -> PartialSummary:
    lines = str(transform.hierarchy).splitlines()
    outline = "\n".join(lines[:MAX_OUTLINE_LINES] + ["…"] * (len(lines) > MAX_OUTLINE_LINES))
    details = f"<nobr>{describe_size(transform.hierarchy)}</nobr><pre>{escape(outline)}</pre>"
    return PartialSummary(len(transform.hierarchy.inner_concepts), details)
