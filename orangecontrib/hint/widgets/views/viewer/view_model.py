"""The texts, colours and annotations that the viewer derives from a hierarchy without data."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

import numpy as np
from AnyQt.QtGui import QColor
from Orange.data import Variable

from ....analysis.recurrence import N_REFITS
from ....engine.drawing.layout import CAPTION_WIDTH
from ....engine.editing.edits import EditedHierarchy
from ....engine.interpretation.comparison import compute_dissimilarity, find_shared_concepts, find_shared_inputs
from ....engine.interpretation.decisions import format_decision_rule, format_probability_scale
from ....engine.interpretation.fallback_points import is_additive_table
from ....engine.interpretation.formulas.descriptions import make_describer
from ....engine.interpretation.formulas.formatting import Detail
from ....engine.interpretation.monotonicity import find_displayed_violations
from ....engine.interpretation.rule_formatting import format_open_rule_count, format_rule
from ....engine.interpretation.scales import Node, compute_value_ranks, get_display_order
from ....engine.interpretation.structure_summary import (
    format_gain,
    format_gain_note,
    get_interaction_concepts,
    summarize_structure,
)
from ....engine.interpretation.sums.distributions import get_quantiles, sort_inputs_by_deviation
from ....engine.interpretation.sums.formatting import (
    describe_sum,
    describe_total,
    format_term,
    format_total_value,
    get_concept_role,
)
from ....engine.interpretation.sums.notation import format_number, get_notation
from ....engine.interpretation.sums.terms import find_terms_by_input
from ....engine.interpretation.weights import compute_display_weights
from ....engine.interpretation.whatif import Trace
from ....engine.model.hierarchy import Concept, Hierarchy
from ....engine.runtime.arrays import MISSING
from ...summaries import describe_size, format_count
from ..style import blend_colours, format_list, format_tooltip, get_categorical_colours, interpolate_colours
from ..tables.rule_models import CORRECTED_MARK, VIOLATION_MARK
from ..whatif.formatting import format_possible_predictions
from .graph_scene import GraphSpec

_MAX_LISTED_DROPPED = 500
_DIFFERENCE_COLOUR = QColor("#fbe38a")
_POINTS_CAPTION = "sum of points"
_MARK_LABELS = {VIOLATION_MARK: "odd rules", CORRECTED_MARK: "corrected"}


class HierarchyViewModel:
    """The presentation state of an edited hierarchy, shared by the graph, the panels and the report."""

    def __init__(
        self,
        edited: EditedHierarchy,
        reference: Hierarchy | None,
        target: Variable | None,
        variables: Sequence[Variable],
        recurrence_counts: Mapping[frozenset[str], int],
    ) -> None:
        hierarchy = edited.hierarchy
        self.formatters = {variable.name: variable.repr_val for variable in variables if variable.is_time}
        self.numeric_features = {feature.name for feature in hierarchy.continuous_features}
        self.recurrence_counts = {
            c.name: recurrence_counts[c.leaves]
            for c in get_interaction_concepts(hierarchy)
            if c.leaves in recurrence_counts
        }
        self.hierarchy, self.reference, self.target = hierarchy, reference, target
        self.corrected_rules = {
            concept.name: edited.get_corrected_rules(concept.name) for concept in hierarchy.concepts
        }
        self.notation = get_notation(hierarchy)
        self.describe = make_describer(hierarchy)
        concepts = {concept.name: concept for concept in hierarchy.concepts}
        self.get_weights = cache(lambda name: compute_display_weights(hierarchy, concepts[name]))
        self.violations = {
            concept.name: find_displayed_violations(hierarchy, concept) for concept in hierarchy.concepts
        }
        self.additive_tables = {concept.name for concept in hierarchy.tables if is_additive_table(concept.lookup)}
        self.reference_matches = {} if reference is None else find_shared_concepts(hierarchy, reference)
        self.parents: dict[str, list[str]] = {node.name: [] for node in hierarchy.nodes}
        for concept in hierarchy.concepts:
            for name in concept.inputs:
                self.parents[name].append(concept.name)

    def get_class_colours(self) -> dict[str, QColor]:
        """Return the class colours set in the Color widget, by label, or an empty dict if there are none."""
        if self.target is None or not self.target.is_discrete or "colors" not in self.target.attributes:
            return {}
        return {
            label: QColor(*rgb) for label, rgb in zip(self.target.values, self.target.colors.tolist(), strict=False)
        }

    def get_legend_keys(self) -> set[str]:
        """Return the keys of the overview's legend entries that apply to this hierarchy."""
        concepts = self.hierarchy.concepts
        return {get_concept_role(self.hierarchy, c) for c in concepts} | {
            "gain" for c in concepts if c.gain is not None
        }

    def get_value_colours(self, name: str) -> list[QColor]:
        """Return a colour for each value of node `name`: sequential, unless unordered or set by the user."""
        node = self.hierarchy[name]
        if isinstance(node, Concept) and node.kind == "table" and node.lookup.target_values is not None:
            return interpolate_colours(node.lookup.target_values)
        if node is self.hierarchy.root and tuple(class_colours := self.get_class_colours()) == node.values:
            return [blend_colours(colour, QColor("white"), 0.4) for colour in class_colours.values()]
        if (ranks := compute_value_ranks(node)) is None:
            return [blend_colours(colour, QColor("white"), 0.4) for colour in get_categorical_colours(len(node.values))]
        return interpolate_colours(ranks)

    def get_node_facts(self, name: str) -> list[Detail]:
        """Return the (label, text) pairs that describe node `name`, the most informative first."""
        node, facts = self.hierarchy[name], []
        if description := self.describe(name):
            headline = description.text if description.text != name else f"{name} ({description.kind})"
            facts += [("Computes", headline + description.exception_suffix), *description.details]
        elif name in self.additive_tables:
            facts.append(
                ("Computes", f"a {_POINTS_CAPTION}: each input gives points to each value, and the most points win")
            )
        elif isinstance(node, Concept) and node.kind == "sum":
            facts.append((get_concept_role(self.hierarchy, node).capitalize(), describe_total(self.hierarchy, node)))
        if isinstance(node, Concept) and (scale := format_probability_scale(self.hierarchy, node)):
            facts.append(("Risk", scale))
        facts += self._get_evidence_facts(node)
        if node is self.hierarchy.root and self.hierarchy.gives_amounts:
            facts += self._get_regression_facts(node)
        elif node.values and name not in self.numeric_features:
            values = format_list([node.values[value] for value in get_display_order(node)], "; ")
            facts.append(("Values" if isinstance(node, Concept) else "A feature, with the values", values))
        elif len(quantiles := get_quantiles(node)):
            low, median, high = map(self.formatters.get(name, format_number), quantiles[[0, len(quantiles) // 2, -1]])
            facts.append(("A number", f"from {low} to {high} in training, with the median {median}"))
        if isinstance(node, Concept) and node.kind == "table":
            facts += [
                (f"In {term_ref.owner.name}", format_term(node, term_ref.term, self.notation))
                for term_ref in find_terms_by_input(self.hierarchy, name)
            ]
        if isinstance(node, Concept) and len(node.inputs) > 1 and not np.isnan(self.get_weights(name)).any():
            weights = [
                (node.inputs[slot], self.get_weights(name)[slot])
                for slot in sort_inputs_by_deviation(self.hierarchy, node)
            ]
            facts.append(
                (
                    "Influence of each input",
                    format_list([f"{child} → {weight:.1f}%" for child, weight in weights], "; "),
                )
            )
        if isinstance(node, Concept) and self.violations[name]:
            rules = [format_rule(self.hierarchy, node, rule) for rule in self.violations[name]]
            facts.append((f"{VIOLATION_MARK} Rules against the trend", format_list(rules, "; ", max_items=5)))
        if len(self.parents[name]) > isinstance(node, Concept):
            facts.append(("Used by", format_list(self.parents[name], "; ")))
        if name in self.reference_matches:
            facts.append(("Same features in the Reference", f"{self.reference_matches[name]} (its rules may differ)"))
        return facts

    def get_overview_facts(self) -> list[Detail]:
        """Return the (label, text) pairs that describe the whole hierarchy."""
        hierarchy = self.hierarchy
        only_adds_features = not hierarchy.root and all(
            isinstance(hierarchy[name], Concept) for name in hierarchy.outputs
        )
        unused_label = "Features not used" if only_adds_features else "Dropped features"
        facts = {
            "Found": summarize_structure(hierarchy) if hierarchy.root and hierarchy.root.kind == "sum" else "",
            "Decision": format_decision_rule(hierarchy),
            "Size": describe_size(hierarchy),
            "Typical error": self._format_typical_error(),
            "Notes": " ".join(hierarchy.notes),
            f"{unused_label} ({len(hierarchy.dropped):,})": format_list(
                hierarchy.dropped, max_items=_MAX_LISTED_DROPPED
            ),
            "Reference": "" if self.reference is None else self._format_comparison(self.reference),
        }
        return [(label, text) for label, text in facts.items() if text]

    def get_concept_rows(self) -> list[tuple[str, str, str, str]]:
        """Return the name, inputs, description and evidence of each concept, from the root down."""
        concepts = self.hierarchy.concepts[::-1]
        texts = [
            ". ".join([description.text, *map(": ".join, description.details)])
            if (description := self.describe(c.name))
            else f"{get_concept_role(self.hierarchy, c)}: {describe_sum(self.hierarchy, c) or c.name}"
            if c.kind == "sum"
            else _POINTS_CAPTION * (c.name in self.additive_tables)
            for c in concepts
        ]
        return [
            (c.name, format_list(c.inputs, "; "), text, self._format_note(c.name))
            for c, text in zip(concepts, texts, strict=True)
        ]

    def _get_regression_facts(self, root: Node) -> list[Detail]:
        if not root.values:
            return []
        return [("Gives", f"from {root.values[0]} to {root.values[-1]}; the darker a cell, the higher")]

    def _get_evidence_facts(self, node: Node) -> list[Detail]:
        facts = []
        if isinstance(node, Concept) and node.gain is not None:
            facts.append(
                ("Saves", f"{format_gain(node.gain)} of the error on rows that were not learned from (an estimate)")
            )
        if node.name in self.recurrence_counts:
            facts.append(
                ("Recurs", f"in {self.recurrence_counts[node.name]} of {N_REFITS} refits on random parts of the data")
            )
        return facts

    def _format_typical_error(self) -> str:
        """Describe the 90% quantile of the absolute residuals, or return "" if they scale with the prediction."""
        if (residuals := self.hierarchy.residuals) is None or residuals.power:
            return ""
        error_bound = self.notation.format_error(float(np.quantile(np.abs(residuals.quantiles), 0.9)))
        return f"Nine in ten new rows should be within {error_bound} of their prediction."

    def _format_note(self, name: str) -> str:
        recurrence_note = f"recurs {self.recurrence_counts[name]}/{N_REFITS}" if name in self.recurrence_counts else ""
        return ", ".join(filter(None, [format_gain_note(self.hierarchy[name]), recurrence_note]))

    def _format_comparison(self, reference: Hierarchy) -> str:
        distance = compute_dissimilarity(self.hierarchy, reference)
        if distance is None:
            return "The two have fewer than two features of the same name, so they cannot be compared."
        n_concepts = len(get_interaction_concepts(self.hierarchy))
        shared_text = format_count(len(find_shared_inputs(self.hierarchy, reference)), "shared feature")
        return (
            "Only the grouping of features is compared, not the rules or the predictions. "
            f"In {len(self.reference_matches)} of {format_count(n_concepts, 'concept')} (marked =), "
            "the Reference groups the same features. "
            f"Dissimilarity {distance:.2f} over {shared_text}; 0 is the same grouping."
        )

    def build_graph_spec(
        self, collapsed: Collection[str], trace: Trace | None, other_trace: Trace | None = None
    ) -> GraphSpec:
        """Build the graph's content. With `trace`, captions show its values, and those of `other_trace` that differ."""
        get_caption: Callable[[str], str] = self._format_caption
        fills = {}
        if trace is not None:
            captions = {}
            for node, value in zip(self.hierarchy.nodes, trace.values.tolist(), strict=True):
                value_text = self._format_traced_value(node, trace)
                other_text = self._format_traced_value(node, other_trace or trace)
                captions[node.name] = f"▸ {value_text}" + f" ≠ {other_text}" * (value_text != other_text)
                is_open = value == MISSING or (node is self.hierarchy.root and trace.is_open)
                if value_text != other_text:
                    fills[node.name] = _DIFFERENCE_COLOUR
                elif isinstance(node, Concept) and not is_open and not other_trace:
                    fills[node.name] = self.get_value_colours(node.name)[value]
            get_caption = captions.__getitem__
        return GraphSpec(
            self.hierarchy,
            self.get_weights,
            get_caption,
            self._format_node_tooltip,
            fills,
            self.reference_matches,
            collapsed,
            self._format_note,
        )

    def _format_traced_value(self, node: Node, trace: Trace) -> str:
        if node is self.hierarchy.root:
            return "? " * trace.is_open + format_possible_predictions(self.hierarchy, trace)
        value = trace.values[self.hierarchy.positions[node.name]]
        if node.name not in trace.numeric_values:
            return "?" if value == MISSING else node.values[value]
        numeric_values = trace.numeric_values[node.name]
        if isinstance(node, Concept) and not node.sum.is_index:
            return node.values[value] if node.values else format_total_value(self.hierarchy, node, numeric_values)
        return str(self.formatters.get(node.name, format_number)(numeric_values[0]))

    def _format_node_tooltip(self, name: str) -> str:
        return format_tooltip(name, *map(": ".join, self.get_node_facts(name)))

    def _format_caption(self, name: str) -> str:
        marks = [
            mark
            for mark, rules in ((VIOLATION_MARK, self.violations), (CORRECTED_MARK, self.corrected_rules))
            if len(rules.get(name, ()))
        ]
        description = self.describe(name)
        text = _POINTS_CAPTION * (name in self.additive_tables) or format_open_rule_count(self.hierarchy[name])
        if isinstance(node := self.hierarchy[name], Concept) and node.kind == "sum":
            formula = describe_total(self.hierarchy, node) if node.sum.is_index else name
            return f"{CORRECTED_MARK} edited" if marks else formula * (formula != name)
        if description is not None:
            text = description.format_caption(name, CAPTION_WIDTH - 2 * len(marks))
        return " ".join([*marks, text or (_MARK_LABELS[marks[-1]] if marks else "")])
