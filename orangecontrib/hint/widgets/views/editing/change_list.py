"""The list of rules that a revision changed, with a check box to accept or reject each."""

from collections.abc import Sequence

import numpy as np
from AnyQt.QtCore import QSize, pyqtSignal
from AnyQt.QtWidgets import QHeaderView, QVBoxLayout, QWidget

from ....engine.editing.edits import Edit, EditedHierarchy
from ....engine.interpretation.rule_formatting import format_choices, format_rule_conditions
from ....engine.model.hierarchy import Concept, Hierarchy, RuleChange
from ...controls import create_plain_text_label
from ...summaries import format_count
from ..check_list import CheckList

HEADERS = ("Concept", "Rule", "Was", "Now", "Rows for", "Against")


class ChangeList(QWidget):
    """The rejected changes, followed by the changes of the current revision.

    A rejection is an edit that locks the rule in the start model. Its key "line" stores the displayed row, because
    the next revision no longer contains that change.
    """

    # The type is object, not list, because Qt would convert the large integer keys of the edits to floats.
    rejections_changed = pyqtSignal(object)
    selection_changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.heading = create_plain_text_label()
        self.list = CheckList(HEADERS, narrow_columns=HEADERS[2:])  # leaves the width to the Rule column
        self.list.list_model.toggled.connect(self._on_toggle)
        self.rule_label = create_plain_text_label()  # the selected rule in full; the list elides long ones
        self.list.row_changed.connect(self._on_row_changed)
        self.list.verticalHeader().hide()
        self.list.setWordWrap(True)
        self.list.verticalHeader().setDefaultSectionSize(2 * self.fontMetrics().height() + 8)
        self.list.horizontalHeader().setStretchLastSection(False)
        self.list.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        layout = QVBoxLayout(self)
        layout.addWidget(self.heading)
        layout.addWidget(self.list)
        layout.addWidget(self.rule_label)
        self.show_revision(None, None, [])

    def sizeHint(self) -> QSize:
        return QSize(400, 300)

    def show_revision(self, start: Hierarchy | None, revised: Hierarchy | None, rejections: list[Edit]) -> None:
        self._start, self._revised, self._rejections = start, revised, rejections
        self.changes = revised.changes if start and revised else ()
        unused_indices = EditedHierarchy(start, rejections).skipped_edits if start else range(len(rejections))
        self._active_rejections = [edit for index, edit in enumerate(rejections) if index not in unused_indices]
        self._rows = [_format_change_row(revised, change) for change in self.changes] if revised else []
        self.heading.setText(self._format_summary() if start and revised else "No revision yet.")
        self._rows = [edit["line"] for edit in self._active_rejections] + self._rows
        checked = [index >= len(self._active_rejections) for index in range(len(self._rows))]
        self.list.show_rows(self._rows, checked, min(len(self._active_rejections), len(checked) - 1))

    @property
    def selected_change(self) -> RuleChange | None:
        index = self.list.currentIndex().row() - len(self._active_rejections)
        return self.changes[index] if 0 <= index < len(self.changes) else None

    def get_report_rows(self) -> list[Sequence[str]]:
        checked = self.list.list_model.checked
        return [[*row, "" if is_checked else "rejected"] for row, is_checked in zip(self._rows, checked, strict=True)]

    def _format_summary(self) -> str:
        n_filled = sum(change.was_open for change in self.changes)
        if not self.changes and not self._active_rejections:
            return "The data clearly contradicts no rule, so nothing was changed."
        filled_text = f", and {format_count(n_filled, 'open rule')} filled" if n_filled else ""
        return (
            f"{format_count(len(self.changes) - n_filled, 'rule')} changed{filled_text}. "
            "A row is for a change if it gets its class only with it. "
            "Untick a change to reject it; the rest is then learned around that rule."
        )

    def _on_row_changed(self, row: int) -> None:
        self.rule_label.setText("" if row < 0 else "{1} → {0}: {3}".format(*self._rows[row]))
        self.selection_changed.emit()

    def _on_toggle(self, row: int, is_accepted: bool) -> None:
        assert self._start
        if row < len(self._active_rejections):
            remaining = [edit for edit in self._rejections if edit is not self._active_rejections[row]]
            self._emit_rejections(remaining if is_accepted else [*remaining, self._active_rejections[row]])
            return
        assert self._revised
        change = self.changes[row - len(self._active_rejections)]
        n_old_rules, n_new_rules = (
            _get_changed_concept(hierarchy, change).lookup.n_rules for hierarchy in (self._start, self._revised)
        )
        # inputs added by the revision come last, so they vary fastest
        rule = change.rule // (n_new_rules // n_old_rules)
        lock_edit = EditedHierarchy(self._start).build_lock_edit(change.concept, np.array([rule]), True)
        edit = lock_edit | {"line": self._rows[row]}
        remaining = [other for other in self._rejections if other != edit]
        self._emit_rejections(remaining if is_accepted else [*remaining, edit])

    def _emit_rejections(self, rejections: list[Edit]) -> None:
        self._rejections = rejections  # accumulated until the user presses Apply
        self.rejections_changed.emit(rejections)


def _get_changed_concept(hierarchy: Hierarchy, change: RuleChange) -> Concept:
    concept = hierarchy[change.concept]
    assert isinstance(concept, Concept)
    return concept


def _format_change_row(revised: Hierarchy, change: RuleChange) -> list[str]:
    """Return the cell texts for `change`, in the order of `HEADERS`."""
    concept = _get_changed_concept(revised, change)
    conditions = format_rule_conditions(revised, concept, change.rule)
    old_output = format_choices(concept, change.before)
    counts = (f"{round(row_count, 1):,g}" for row_count in (change.rows_for, change.rows_against))
    return [concept.name, conditions, old_output, concept.values[change.after], *counts]
