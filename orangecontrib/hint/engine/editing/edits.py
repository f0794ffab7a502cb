"""A user's edits, as records of Python literals that can be replayed on a hierarchy.

Each record has "concept" (a stable key), "text" (a description for display) and "columns" (a fingerprint for detecting
renamed columns). The other entries depend on the kind of edit:

- Rename: "labels" (pairs of a value key and a label) and optionally "name".
- Correction: "rules" (rule keys) and "value" (the key of their new output).
- Points of a sum: "rules" (one rule key) and "points".
- Lock: "rules" (empty for the whole table) and "locked".

A structural edit has an "action" and a format of its own: see `steps`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..interpretation.keys import StableKeys
from ..interpretation.rule_formatting import format_rule
from ..interpretation.sums.formatting import get_rule_labels
from ..interpretation.sums.notation import get_notation
from ..interpretation.sums.terms import find_term_by_rule
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..options import get_revision_error
from ..revision.trends import is_monotone
from ..runtime.arrays import Ints
from .aliases import compute_column_fingerprint, find_previous_names
from .steps import replay_step

type Edit = dict[str, Any]


class EditedHierarchy:
    """The result of applying `edits` to `original`, available as `hierarchy`.

    `skipped_edits` lists the indices of the edits that do not apply, in whole or in part. A method's `name` parameter
    is the concept's current name. A structural edit replaces `original` and `keys`; all other edits preserve the
    indices of nodes, values and rules.
    """

    def __init__(self, original: Hierarchy, edits: Iterable[Edit] = ()) -> None:
        self.skipped_edits: list[int] = []
        self._reset_original(original)
        for index, edit in enumerate(edits):
            if not self._apply_edit(edit):
                self.skipped_edits.append(index)
        self.hierarchy = self._build_hierarchy()
        self.has_rule_changes = self.original is not original or any(
            len(self.get_corrected_rules(new_concept.name)) and new_concept.table != old_concept.table
            for old_concept, new_concept in zip(original.concepts, self.hierarchy.concepts, strict=True)
        )
        edited = self.hierarchy
        if edited.monotone and self.has_rule_changes and (get_revision_error(edited) or not is_monotone(edited)):
            self.hierarchy = replace(edited, monotone={})  # the constraints are no longer guaranteed

    def get_original_name(self, name: str) -> str:
        return self.original.nodes[self.hierarchy.positions[name]].name

    def get_concept_key(self, name: str) -> int:
        return self.keys.concepts[self.get_original_name(name)]

    def find_concept_name(self, key: int | None) -> str | None:
        """Return the current name of the concept with `key`, or None if there is none."""
        return self._display_names[self.keys.names[key]] if key in self.keys.names else None

    def get_corrected_rules(self, name: str) -> Ints:
        """Return the indices of the corrected rules of `name`; for a sum, of the rules whose points were edited."""
        original_name = self.get_original_name(name)
        original_concept = self.original[original_name]
        assert isinstance(original_concept, Concept)
        if original_concept.kind == "sum":
            return np.flatnonzero((original_concept.sum.points != self._concepts[original_name].sum.points).any(1))
        return np.flatnonzero(self._concepts[original_name].lookup.get_flags("corrected"))

    def build_rename_edit(self, name: str, new_name: str, labels: Sequence[str]) -> Edit | None:
        """Return the record that sets `new_name` and `labels`, or None if both are unchanged."""
        original_name, current_labels = self.get_original_name(name), self.hierarchy[name].values
        new_name, labels = new_name.strip(), [label.strip() for label in labels]
        if error_message := self._find_naming_error(original_name, new_name, labels):
            raise InputError(error_message)
        changed_values = [value for value, label in enumerate(labels) if label != current_labels[value]]
        # Also store the labels that were regenerated after a correction, since relabelling stops their regeneration.
        custom_values = [
            v
            for v, label in enumerate(labels)
            if v in changed_values or label != self._concepts[original_name].values[v]
        ]
        edit: Edit = {
            **self._build_edit_header(name),
            "labels": [
                [int(self.keys.values[original_name][v]), labels[v]] for v in (custom_values if changed_values else ())
            ],
        }
        texts = [f"{current_labels[value]} → {labels[value]}" for value in changed_values]
        if new_name != name:
            edit["name"] = new_name
        heading = f"Renamed {name} → {new_name}" if new_name != name else f"Relabelled {name}"
        edit["text"] = f"{heading}: {', '.join(texts)}" if texts else heading
        return edit if changed_values or new_name != name else None

    def build_correction_edit(self, name: str, rules: Ints, value: int) -> Edit | None:
        """Return the record that sets the output of `rules` to `value`, or None if nothing would change."""
        original_name, concept = self.get_original_name(name), self.hierarchy[name]
        assert isinstance(concept, Concept)
        rules = rules[(concept.lookup.outputs[rules] != value) | concept.lookup.is_open[rules]]
        if not len(rules):
            return None
        label = concept.values[value]
        old_rule_text = format_rule(self.hierarchy, concept, rules[0])
        description = f"{old_rule_text}, now {label}" if len(rules) == 1 else f"{len(rules)} rules now give {label}"
        return {
            **self._build_edit_header(name),
            "rules": self.keys.rules[original_name][rules].tolist(),
            "value": int(self.keys.values[original_name][value]),
            "text": f"Corrected {name}: {description}",
        }

    def build_lock_edit(self, name: str, rules: Ints, is_locked: bool) -> Edit:
        """Return the record that locks or unlocks `rules` for revision. Empty `rules` means the whole table."""
        description = f"{len(rules)} rule{'s' * (len(rules) > 1)} of {name}" if len(rules) else name
        keys = self.keys.rules[self.get_original_name(name)][rules].tolist()
        text = f"{'Locked' if is_locked else 'Unlocked'} {description}"
        return {**self._build_edit_header(name), "rules": keys, "locked": is_locked, "text": text}

    def build_points_edit(
        self, name: str, rule: int, points: Sequence[float], format_knot: Callable[[float], str] | None = None
    ) -> Edit | None:
        """Return the record that sets the `points` of `rule` in the sum `name`, or None if they are unchanged.

        `format_knot` formats a knot's position for the record's text.
        """
        concept = self.hierarchy[name]
        assert isinstance(concept, Concept)
        usage, old_points = find_term_by_rule(self.hierarchy, concept, rule), concept.sum.points[rule]
        if (old_points == points).all():
            return None
        label = get_rule_labels(usage.node, usage.term, format_knot)[rule - usage.rule_offset]
        format_points = get_notation(self.hierarchy).format_points
        return {
            **self._build_edit_header(name),
            "rules": [int(self.keys.rules[self.get_original_name(name)][rule])],
            "points": [float(value) for value in points],
            "text": f"Points of {usage.node.name} at {label}: {format_points(old_points)}, now {format_points(points)}",
        }

    def _build_edit_header(self, name: str) -> Edit:
        return {"concept": self.get_concept_key(name), "columns": compute_column_fingerprint(self.original)}

    def _reset_original(self, original: Hierarchy) -> None:
        self.original, self.keys = original, StableKeys(original)
        self._concepts = {concept.name: concept for concept in original.concepts}
        self._names = {node.name: node.name for node in original.nodes}
        self._renamed_concepts: set[str] = set()  # renamed explicitly by an edit
        self._relabelled_concepts: set[str] = set()

    def _apply_edit(self, edit: Edit) -> bool:
        """Apply `edit`, and return True if it applied in full."""
        if "action" in edit:
            if restructured := replay_step(self._build_hierarchy(), edit):
                self._reset_original(restructured)
            return restructured is not None
        previous_names = find_previous_names(self.original, edit.get("columns"))
        keys = StableKeys(self.original, previous_names) if previous_names else self.keys
        handlers = {
            "points": self._apply_points,
            "locked": self._apply_lock,
            "rules": self._apply_correction,
            "labels": self._apply_rename,
        }
        name = keys.names.get(edit["concept"])
        return name is not None and next(handlers[kind] for kind in handlers if kind in edit)(name, edit, keys)

    def _build_hierarchy(self) -> Hierarchy:
        """Return the edited hierarchy, regenerating names such as "x1 = x2" if their tables were corrected."""
        original, labels = self.original, {}
        with_edited_tables = original.with_tables({name: concept.table for name, concept in self._concepts.items()})
        self._display_names = dict(self._names)
        if not original.origin and any(
            (original_concept.lookup.outputs != self._concepts[original_concept.name].lookup.outputs).any()
            for original_concept in original.tables
            if original_concept is not original.root
        ):
            from ..assembly.naming import make_unique_name, regenerate_names  # widget discovery must not load Numba

            for original_name, (name, values) in regenerate_names(original, with_edited_tables).items():
                if original_name not in self._renamed_concepts and name != original_name:
                    self._display_names[original_name] = make_unique_name(name, list(self._display_names.values()))
                if original_name not in self._relabelled_concepts:
                    labels[original_name] = values
        return replace(original, concepts=tuple(self._concepts.values())).renamed(self._display_names, labels)

    def _apply_lock(self, original_name: str, edit: Edit, keys: StableKeys) -> bool:
        concept, rules = self._concepts[original_name], keys.find_rules(original_name, edit["rules"])
        if concept.kind == "sum" or len(rules) != len(edit["rules"]):
            return False
        table = concept.lookup.with_flag("locked", rules if len(rules) else slice(None), edit["locked"])
        self._concepts[original_name] = replace(concept, table=table)
        return True

    def _find_naming_error(self, original_name: str, name: str, labels: Sequence[str]) -> str | None:
        if self.original[original_name] is self.original.root:
            return "The root is the target. Rename it in Edit Domain, before learning."
        if not name or not all(labels):
            return "A name or a value cannot be empty."
        if name != self._names[original_name] and name in (*self._names.values(), *self.original.dropped):
            return f"There is already a feature or a concept named '{name}'."
        return "Two values cannot have the same name." if len(set(labels)) < len(labels) else None

    def _apply_rename(self, original_name: str, edit: Edit, keys: StableKeys) -> bool:
        """Apply the name and labels of `edit`. The name applies even if the table changed; labels match by key."""
        concept, name = self._concepts[original_name], edit.get("name", self._names[original_name])
        labels_by_value = {keys.find_value(original_name, key): label for key, label in edit["labels"]}
        labels = tuple(labels_by_value.get(value, label) for value, label in enumerate(concept.values))
        is_name_valid = not self._find_naming_error(original_name, name, concept.values)
        are_labels_valid = not self._find_naming_error(original_name, self._names[original_name], labels)
        if is_name_valid:
            self._names[original_name] = name
            self._renamed_concepts |= {original_name} if "name" in edit else set()
        if are_labels_valid:
            self._concepts[original_name] = replace(concept, values=labels)
            self._relabelled_concepts |= {original_name} if labels_by_value else set()
        return is_name_valid and are_labels_valid and None not in labels_by_value

    def _apply_points(self, original_name: str, edit: Edit, keys: StableKeys) -> bool:
        concept, rules = self._concepts[original_name], keys.find_rules(original_name, edit["rules"])
        if concept.kind != "sum" or len(rules) != 1 or len(edit["points"]) != concept.sum.n_scores:
            return False
        usage, terms = find_term_by_rule(self.original, concept, rules[0]), list(concept.sum.terms)
        points = usage.term.points.copy()
        points[rules[0] - usage.rule_offset] = edit["points"]
        terms[usage.slot] = replace(usage.term, points=points)
        self._concepts[original_name] = replace(concept, table=replace(concept.sum, terms=tuple(terms)))
        return True

    def _apply_correction(self, original_name: str, edit: Edit, keys: StableKeys) -> bool:
        rules, value = keys.find_rules(original_name, edit["rules"]), keys.find_value(original_name, edit["value"])
        if self._concepts[original_name].kind == "sum" or value is None or len(rules) != len(edit["rules"]):
            return False
        concept, original = self._concepts[original_name], self.original[original_name]
        assert isinstance(original, Concept)
        self._concepts[original_name] = replace(
            concept, table=_correct_rules(concept.lookup, original.lookup, rules, value)
        )
        return True


def _correct_rules(table: Lookup, original: Lookup, rules: Ints, value: int) -> Lookup:
    """Set `rules` of `table` to `value`, and flag them as corrected.

    In a root, `value` gets probability 1. A rule that reverts to its output in `original` gets its original
    distribution and flag back.
    """
    is_reverted = (original.outputs[rules] == value) & ~original.is_open[rules]
    table = table.with_rules(rules, value).with_flag(
        "corrected", rules, ~is_reverted | original.get_flags("corrected")[rules]
    )
    if table.distributions is None or original.distributions is None:
        return table
    distributions = table.distributions.copy()
    distributions[rules[is_reverted]] = original.distributions[rules[is_reverted]]
    return replace(table, distributions=distributions)
