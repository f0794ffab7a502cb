"""Summary of the interactions that a fit found, as opposed to additive effects."""

from ..model.hierarchy import Concept, Hierarchy
from .scales import Node


def get_interaction_concepts(hierarchy: Hierarchy) -> list[Concept]:
    """Return the inner tables and indexes with several inputs. Subtotals and unary tables are not interactions."""
    return [c for c in hierarchy.inner_concepts if len(c.inputs) > 1 and (c.kind == "table" or c.sum.is_index)]


def summarize_structure(hierarchy: Hierarchy) -> str:
    """Summarize the interactions and additive inputs of `hierarchy`, which must have a root, in one sentence."""
    root, interactions = hierarchy.root, get_interaction_concepts(hierarchy)
    assert root is not None
    count_text = f"{len(interactions) or 'No'} concept{'s' * (len(interactions) != 1)}"
    if not root.leaves:
        return "No concepts, and no input that helps to predict."
    if len(root.leaves) == 1:
        return "No concepts; one input is enough."
    if root.kind == "table" and len(root.inputs) > 1:
        return (
            f"{count_text}; the {len(root.leaves)} inputs act together, in {'tables' if interactions else 'one table'}."
        )
    n_additive = len(root.leaves.difference(*(concept.leaves for concept in interactions)))
    if not n_additive:
        return f"{count_text}, over {len(root.leaves)} inputs."
    additive_text = "other input acts" if n_additive == 1 else f"{'other ' * bool(interactions)}{n_additive} inputs act"
    return f"{count_text}; the {additive_text} separately."


def format_gain_note(node: Node) -> str:
    """Return the diagram note for the gain of `node`; empty if it has none."""
    return f"saves {format_gain(node.gain)}" if isinstance(node, Concept) and node.gain is not None else ""


def format_gain(gain: float) -> str:
    """Format `gain`, the fraction of the held-out loss that a concept saves."""
    return "nothing" if gain <= 0 else "under 0.1%" if gain < 0.001 else f"{gain:.1%}" if gain < 0.1 else f"{gain:.0%}"
