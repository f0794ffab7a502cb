"""The node selected in the viewer, with the usage of its rules on the data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from Orange.data import Table
from orangewidget.utils.signals import LazyValue

from ....analysis.usage import RuleUsage
from ....engine.editing.edits import EditedHierarchy
from ....engine.interpretation.sums.terms import get_displayed_terms
from ....engine.interpretation.whatif import Trace
from ....engine.model.hierarchy import Concept
from ....engine.runtime.arrays import MISSING, Floats, Ints
from ....rule_table import rule_table
from ..style import format_row_count
from ..sums.points_page import build_points_view_model, has_points
from .concept_panel import ConceptPanel
from .view_model import HierarchyViewModel


class Selection(NamedTuple):
    edited_hierarchy: EditedHierarchy
    name: str
    usage: RuleUsage | None

    @property
    def concept(self) -> Concept | None:
        node = self.edited_hierarchy.hierarchy[self.name]
        return node if isinstance(node, Concept) else None

    @property
    def can_be_renamed(self) -> bool:
        return self.concept is not None and self.concept is not self.edited_hierarchy.hierarchy.root

    def get_rule_keys(self, rules: Mapping[str, Ints]) -> list[int]:
        """Convert `rules` (indices by concept name) to the keys that the widget's settings store."""
        keys, get_original_name = self.edited_hierarchy.keys.rules, self.edited_hierarchy.get_original_name
        return [key for name, indices in rules.items() for key in keys[get_original_name(name)][indices].tolist()]

    def find_rows(self, rules: Mapping[str, Ints]) -> Ints:
        """Return the indices of the data rows that use any of `rules` (indices by concept name)."""
        rules_by_concept = {self._get_concept_index(name): indices for name, indices in rules.items() if len(indices)}
        return self.usage.find_rows(rules_by_concept) if self.usage and rules_by_concept else np.empty(0, int)

    def to_rule_table(self) -> LazyValue | None:
        """Return the concept's rules as a lazy table, or None for a feature.

        It is lazy because a table that does not decompose can have one rule for each data row.
        """
        if (concept := self.concept) is None:
            return None
        return LazyValue[Table](
            lambda: rule_table(self.edited_hierarchy.hierarchy, concept, self._get_support()[0]),
            length=concept.table.n_rules,
        )

    def show_in_panel(
        self, panel: ConceptPanel, view_model: HierarchyViewModel, trace: Trace | None, rule_keys: Sequence[int]
    ) -> None:
        """Display the node's table or points in `panel`, and select the rules that `rule_keys` identify."""
        edited, name, _ = self
        facts = view_model.get_node_facts(name)
        if has_points(edited.hierarchy, name):
            self._show_points(panel, view_model, trace, rule_keys)
            panel.show_node(edited.hierarchy[name], facts, can_rename=self.can_be_renamed)
            return
        panel.points_page.show_points(None)
        support, unmatched_weight = self._get_support()
        if unmatched_weight:
            facts.append(
                ("Behind no single rule", f"{format_row_count(unmatched_weight)}, with unknown or unlisted inputs")
            )
        if concept := self.concept:
            fired_rule = (
                None if trace is None or (rule := int(trace.rules[self._get_concept_index(name)])) == MISSING else rule
            )
            input_indices = [edited.hierarchy.positions[child] for child in concept.inputs]
            if trace is not None and fired_rule is None and not concept.lookup.is_dense:
                facts.insert(0, ("This case", "matches no listed combination, so the points decide"))
            panel.table.set_concept(
                edited.hierarchy,
                name,
                support=support,
                colours=view_model.get_value_colours(name),
                corrected_rules=set(edited.get_corrected_rules(name).tolist()),
                fired_rule=fired_rule,
                conflicts=self.usage.conflicts.get(self._get_concept_index(name)) if self.usage else None,
                case_values=() if trace is None else trace.values[input_indices].tolist(),
                selected_rules=edited.keys.find_rules(edited.get_original_name(name), rule_keys),
            )
        panel.show_node(edited.hierarchy[name], facts, can_rename=self.can_be_renamed)

    def _show_points(
        self, panel: ConceptPanel, view_model: HierarchyViewModel, trace: Trace | None, rule_keys: Sequence[int]
    ) -> None:
        edited, usage = self.edited_hierarchy, self.usage
        sum_names = {term_ref.owner.name for term_ref in get_displayed_terms(edited.hierarchy, self.name)}
        points_view_model = replace(
            build_points_view_model(edited.hierarchy, self.name, view_model.get_class_colours()),
            support={name: usage.get_support(self._get_concept_index(name))[0] for name in sum_names} if usage else {},
            corrected_rules={name: set(view_model.corrected_rules[name].tolist()) for name in sum_names},
            trace=trace,
            formatters=view_model.formatters,
        )
        panel.points_page.show_points(
            points_view_model, {n: edited.keys.find_rules(edited.get_original_name(n), rule_keys) for n in sum_names}
        )

    def _get_concept_index(self, name: str) -> int:
        """Return the index of concept `name` in `hierarchy.concepts`."""
        return self.edited_hierarchy.hierarchy.positions[name] - len(self.edited_hierarchy.hierarchy.features)

    def _get_support(self) -> tuple[Floats | None, float]:
        """Return the row weight of each rule and the weight of the rows that match no single rule.

        Return (None, 0.0) without data, for a feature, and for an index, all of whose terms apply to every row.
        """
        usage, concept = self.usage, self.concept
        has_support = concept and (concept.kind == "table" or not concept.sum.is_index)
        return usage.get_support(self._get_concept_index(self.name)) if usage and has_support else (None, 0.0)
