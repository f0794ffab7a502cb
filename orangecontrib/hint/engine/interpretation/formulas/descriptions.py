"""Text descriptions of concepts, each exact or with a list of its exceptions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ...model.hierarchy import Concept, Hierarchy
from ..rule_formatting import format_rule
from .approximation import fit_best_formula
from .formatting import NO_YES, Detail, format_formula, is_negation
from .forms import Count, Form, Match
from .recognition import can_recognize, find_exact_forms


class Description(NamedTuple):
    form: Form
    kind: str  # such as "or", "min" or "at least 2 of 3"
    text: str
    details: tuple[Detail, ...]
    exceptions: tuple[int, ...]  # indices of the rules for which the formula is wrong
    has_negation: bool = False  # a condition is negated, which `kind` alone does not show

    @property
    def exception_suffix(self) -> str:
        n_exceptions = len(self.exceptions)
        return f", {n_exceptions} exception{'s' * (n_exceptions > 1)}" if n_exceptions else ""

    def format_caption(self, name: str, width: int) -> str:
        """Return the formula if it fits in `width` characters, else its kind; empty if `name` already implies it."""
        kind = f"{self.kind}, with not" if self.has_negation else self.kind
        if self.exceptions:
            return kind + self.exception_suffix
        if self.kind == "grouping" or (self.kind == "condition" and self.text == name):
            return ""
        return self.text if self.text != name and len(self.text) <= width and not self.details else kind

    def format_outline_suffix(self, name: str) -> str:
        """Return the suffix of the concept's outline line; empty if it is redundant or would hide exceptions."""
        is_omitted = self.exceptions or self.text == name or self.kind == "grouping"
        return "" if is_omitted else f": {self.kind if self.details else self.text}"


def describe_concepts(hierarchy: Hierarchy) -> dict[str, Description]:
    """Return the description of each concept that a formula fits, by name."""
    describe_node = make_describer(hierarchy)
    return {concept.name: description for concept in hierarchy.concepts if (description := describe_node(concept.name))}


def make_describer(hierarchy: Hierarchy) -> Callable[[str], Description | None]:
    """Return a memoized function from a node's name to its description or None. Formula fitting runs on demand."""
    forms = find_exact_forms(hierarchy)

    @cache
    def describe_node(name: str) -> Description | None:
        concept = hierarchy[name]
        if not isinstance(concept, Concept) or not can_recognize(concept):
            return None
        fit = (forms[name], ()) if name in forms else fit_best_formula(hierarchy, concept, forms)
        return None if fit is None else _build_description(hierarchy, concept, *fit)

    return describe_node


def _build_description(hierarchy: Hierarchy, concept: Concept, form: Form, exceptions: tuple[int, ...]) -> Description:
    kind, text, details = format_formula(form, hierarchy.__getitem__, concept.values)
    if isinstance(form, Count | Match) and form.true_output is not None:
        false_output = form.false_output if isinstance(form, Match) else form.outputs[0]
        if (labels := (concept.values[false_output], concept.values[form.true_output])) != NO_YES:
            text = f"{labels[1]} if {text}, else {labels[0]}"
    details += tuple(("Except", format_rule(hierarchy, concept, rule)) for rule in exceptions)
    has_negation = isinstance(form, Count) and any(
        is_negation(condition, hierarchy.__getitem__) for condition in form.conditions
    )
    return Description(form, kind, text, details, exceptions, has_negation)
