"""References to the terms of sums, with their owning concept and input node."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...model.hierarchy import Concept, Hierarchy
from ...model.sums import Term
from ...runtime.arrays import MISSING, Codes, Floats, Ints
from ..scales import Node
from .distributions import compute_term_deviation


class TermRef(NamedTuple):
    owner: Concept
    slot: int  # index among the owner's inputs
    node: Node
    term: Term
    rule_offset: int  # index of the term's first rule among the owner's rules

    def get_fired_rules(self, hierarchy: Hierarchy, values: Codes, numeric_values: Mapping[str, Floats]) -> Ints:
        """Return the owner's rule index for each row: that of its value or nearest knot, or MISSING."""
        term, term_rules = self.term, np.full(len(values), MISSING)
        if term.form == "values":
            term_rules = values[:, hierarchy.positions[self.node.name]]
        elif term.knots is not None:
            numbers = numeric_values[self.node.name][:, 0]
            nearest = np.searchsorted(term.knots[:-1] / 2 + term.knots[1:] / 2, numbers, "right")
            term_rules = np.where(np.isnan(numbers), len(term.knots) if term.has_rule_for_missing else MISSING, nearest)
        return np.where(term_rules == MISSING, MISSING, self.rule_offset + term_rules)


def get_terms(hierarchy: Hierarchy, concept: Concept) -> list[TermRef]:
    entries = enumerate(zip(concept.inputs, concept.sum.terms, concept.sum.rule_offsets.tolist(), strict=False))
    return [TermRef(concept, slot, hierarchy[name], term, rule_offset) for slot, (name, term, rule_offset) in entries]


def find_term_by_rule(hierarchy: Hierarchy, concept: Concept, rule: int) -> TermRef:
    return get_terms(hierarchy, concept)[int(np.searchsorted(concept.sum.rule_offsets, rule, "right")) - 1]


def find_terms_by_input(hierarchy: Hierarchy, name: str) -> list[TermRef]:
    """Return the terms that read node `name`."""
    owners = [concept for concept in hierarchy.sums if name in concept.inputs]
    return [term_ref for owner in owners for term_ref in get_terms(hierarchy, owner) if term_ref.node.name == name]


def get_displayed_terms(hierarchy: Hierarchy, name: str) -> list[TermRef]:
    """Return the terms to display for node `name`.

    For a scorecard or subtotal, these are its leaf terms by decreasing deviation. For any other node, they are the
    terms that assign points to it.
    """
    node = hierarchy[name]
    if not isinstance(node, Concept) or node.kind == "table" or node.sum.is_index:
        return [
            term_ref for term_ref in find_terms_by_input(hierarchy, name) if term_ref.term.form in ("values", "curve")
        ]
    term_refs = []
    for term_ref in get_terms(hierarchy, node):
        term_refs += (
            get_displayed_terms(hierarchy, term_ref.node.name) if term_ref.term.form == "subtotal" else [term_ref]
        )
    return sorted(term_refs, key=lambda term_ref: -compute_term_deviation(hierarchy, term_ref.node, term_ref.term))


def collect_numeric_values(hierarchy: Hierarchy, numbers: Floats, totals: Mapping[str, Floats]) -> dict[str, Floats]:
    """Map each continuous feature and each sum to its values in an evaluation, of shape (rows, scores)."""
    feature_values = {feature.name: numbers[:, [index]] for index, feature in enumerate(hierarchy.continuous_features)}
    return feature_values | dict(totals)
