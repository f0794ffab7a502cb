"""Controls that restructure the selected concept and lock its rules."""

from functools import partial

import numpy as np
from AnyQt.QtCore import pyqtSignal
from AnyQt.QtWidgets import QGridLayout, QMenu, QPushButton, QWidget
from Orange.data import Table

from ....analysis.restructuring import build_structure_edit, check_step
from ....engine.editing.edits import Edit, EditedHierarchy
from ....engine.errors import InputError
from ....engine.model.hierarchy import Concept
from ....engine.options import get_revision_error
from ....engine.revision.structure import StructureStep
from ....engine.runtime.arrays import Ints
from ....model import HINTModel
from ...controls import create_plain_text_label
from ...task import TaskRunner, format_error
from ..style import format_tooltip
from .dialogs import GroupDialog, MergeDialog, MoveDialog, ReorderDialog, StepDialog

_HINT = "Group or move inputs, dissolve this concept, or merge or reorder its values"
_NO_DATA_MESSAGE = "Without Data, the rules that this leaves in doubt stay open."


class StructureBar(QWidget):
    edit_created = pyqtSignal(object)  # an Edit

    def __init__(self) -> None:
        super().__init__()
        self._source: object = None
        self._data: Table | None = None
        self._edited_hierarchy: EditedHierarchy | None = None
        self._concept: Concept | None = None
        self._rules: Ints = np.empty(0, int)
        self.runner = TaskRunner(self, needs_training_kernels=True)
        self.runner.done.connect(self._on_done)
        self.runner.failed.connect(lambda error: self._set_status(format_error(error)))
        menu = QMenu(self)
        self.group_action, self.move_action, self.merge_action, self.reorder_action = (
            menu.addAction(f"{dialog_class.title}…", partial(self._open_dialog, dialog_class))
            for dialog_class in (GroupDialog, MoveDialog, MergeDialog, ReorderDialog)
        )
        self.dissolve_action = menu.addAction("Dissolve Concept", self._dissolve_concept)
        self.menu_button = QPushButton("Restructure", autoDefault=False)
        self.menu_button.setMenu(menu)
        self.lock_button = QPushButton(
            autoDefault=False, clicked=self._on_lock_clicked, toolTip="A revision leaves locked rules alone"
        )
        self.status = create_plain_text_label()
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.menu_button, 0, 0)
        layout.addWidget(self.lock_button, 0, 1)
        layout.addWidget(self.status, 1, 0, 1, 2)
        self.set_model(None, None, None)

    def set_model(self, source: object, edited: EditedHierarchy | None, data: Table | None) -> None:
        """Set the model and data, and cancel any task or dialog that belongs to the previous model."""
        self.runner.cancel_task()
        for dialog in self.findChildren(StepDialog):
            dialog.reject()
        self._source, self._edited_hierarchy, self._data = source, edited, data
        self._set_status("")
        self.set_selection(None, np.empty(0, int))

    def set_selection(self, concept: Concept | None, rules: Ints) -> None:
        """Enable the actions that apply to `concept`. If `rules` is empty, locking applies to the whole table."""
        self._concept, self._rules = concept, rules
        hierarchy = self._edited_hierarchy.hierarchy if self._edited_hierarchy else None
        error_message = get_revision_error(hierarchy) if hierarchy else None
        can_edit = bool(concept and not error_message and isinstance(self._source, HINTModel))
        self.menu_button.setToolTip(format_tooltip(error_message or _HINT))
        self.setEnabled(can_edit)
        self.setVisible(not (hierarchy and hierarchy.sums))
        self.lock_button.setText(
            f"{'Unlock' if can_edit and self._is_selection_locked else 'Lock'} {'Rules' if len(rules) else 'Table'}"
        )
        if concept and hierarchy and can_edit:
            is_intermediate = concept is not hierarchy.root
            self.group_action.setEnabled(len(concept.inputs) > 2)
            self.move_action.setEnabled(len(concept.inputs) > 1 and len(hierarchy.concepts) > 1)
            self.merge_action.setEnabled(is_intermediate and len(concept.values) > 2)
            self.reorder_action.setEnabled(is_intermediate)
            self.dissolve_action.setEnabled(is_intermediate)

    def apply_step(self, step: StructureStep) -> None:
        """Refit for `step` in the background, then emit `edit_created`. Raise `InputError` if `step` is invalid."""
        assert self._edited_hierarchy and isinstance(self._source, HINTModel)
        model, data = self._source.with_hierarchy(self._edited_hierarchy.hierarchy), self._data
        check_step(model.hierarchy, step)
        self._set_status("Refitting…")
        self.runner.start_task(lambda monitor: build_structure_edit(model, step, data, monitor))

    @property
    def _is_selection_locked(self) -> bool:
        assert self._concept
        return bool(self._concept.lookup.get_flags("locked")[self._rules if len(self._rules) else slice(None)].all())

    def _open_dialog(self, dialog_class: type[StepDialog]) -> None:
        if self._edited_hierarchy and self._concept:
            dialog_class(self, self._edited_hierarchy.hierarchy, self._concept, self.apply_step).open()

    def _dissolve_concept(self) -> None:
        assert self._concept
        try:
            self.apply_step(StructureStep("dissolve", self._concept.name))
        except InputError as error:
            self._set_status(str(error))

    def _on_lock_clicked(self) -> None:
        assert self._edited_hierarchy and self._concept
        self.edit_created.emit(
            self._edited_hierarchy.build_lock_edit(self._concept.name, self._rules, not self._is_selection_locked)
        )

    def _on_done(self, edit: Edit) -> None:
        self.edit_created.emit(edit)
        has_open_rules = self._edited_hierarchy and any(
            c.lookup.choices is not None for c in self._edited_hierarchy.hierarchy.tables
        )
        self._set_status(_NO_DATA_MESSAGE if has_open_rules and self._data is None else "")

    def _set_status(self, text: str) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))
