"""Dialogs that collect the parameters of a `StructureStep`."""

from collections.abc import Callable, Iterable

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QWidget,
)

from ....engine.errors import InputError
from ....engine.model.hierarchy import Concept, Hierarchy
from ....engine.revision.structure import StructureStep, find_move_destinations
from ...controls import create_plain_text_label


class StepDialog(QDialog):
    """Base dialog for a `StructureStep`. If the step raises `InputError`, it shows the message and stays open."""

    title = hint = ""

    def __init__(
        self, parent: QWidget, hierarchy: Hierarchy, concept: Concept, apply_step: Callable[[StructureStep], None]
    ) -> None:
        super().__init__(parent, windowTitle=self.title, minimumWidth=400)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.hierarchy, self.concept, self._apply_step = hierarchy, concept, apply_step
        self.form = QFormLayout(self, fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.form.addRow(create_plain_text_label(self.hint.format(concept.name)))
        self.add_fields()
        self.error_label = create_plain_text_label()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.form.addRow(self.error_label)
        self.form.addRow(buttons)

    def add_fields(self) -> None:
        """Add the input fields to `form`."""
        raise NotImplementedError

    def build_step(self) -> StructureStep:
        """Return the step that the fields describe."""
        raise NotImplementedError

    def accept(self) -> None:
        try:
            self._apply_step(self.build_step())
        except InputError as error:
            self.error_label.setText(str(error))
        else:
            super().accept()


class _CheckListDialog(StepDialog):
    """Base dialog with a check list and a name field, whose default joins the checked labels."""

    def add_check_list(self, labels: Iterable[str], caption: str) -> None:
        self.list, self.name_edit = QListWidget(), QLineEdit()
        for label in labels:
            QListWidgetItem(label, self.list).setCheckState(Qt.CheckState.Unchecked)
        self.list.itemChanged.connect(self._suggest_name)
        self.form.addRow(self.list)
        self.form.addRow(caption, self.name_edit)

    def get_checked_rows(self) -> tuple[int, ...]:
        return tuple(r for r in range(self.list.count()) if self.list.item(r).checkState() == Qt.CheckState.Checked)

    def get_new_name(self) -> str:
        return str(self.name_edit.text().strip() or self.name_edit.placeholderText())

    def _suggest_name(self) -> None:
        separator = " & " if isinstance(self, GroupDialog) else " or "
        self.name_edit.setPlaceholderText(separator.join(self.list.item(row).text() for row in self.get_checked_rows()))


class GroupDialog(_CheckListDialog):
    title, hint = "Group Inputs", "Tick the inputs of {} that form the new concept."

    def add_fields(self) -> None:
        self.add_check_list(self.concept.inputs, "Name:")

    def build_step(self) -> StructureStep:
        inputs = tuple(self.concept.inputs[row] for row in self.get_checked_rows())
        return StructureStep("group", self.concept.name, inputs, self.get_new_name())


class MergeDialog(_CheckListDialog):
    title, hint = "Merge Values", "Tick the values of {} that become one."

    def add_fields(self) -> None:
        self.add_check_list(self.concept.values, "Label:")

    def build_step(self) -> StructureStep:
        return StructureStep("merge", self.concept.name, name=self.get_new_name(), values=self.get_checked_rows())


class MoveDialog(StepDialog):
    title, hint = "Move Input", "Take an input out of {}, and give it to another concept."

    def add_fields(self) -> None:
        self.input_combo, self.destination_combo = QComboBox(), QComboBox()
        self.input_combo.currentTextChanged.connect(self._populate_destinations)
        self.input_combo.addItems(self.concept.inputs)
        self.form.addRow("Input:", self.input_combo)
        self.form.addRow("Move to:", self.destination_combo)

    def _populate_destinations(self, input_name: str) -> None:
        self.destination_combo.clear()
        self.destination_combo.addItems(find_move_destinations(self.hierarchy, input_name))

    def build_step(self) -> StructureStep:
        if not self.destination_combo.count():
            raise InputError(f"No other concept can take '{self.input_combo.currentText()}'.")
        return StructureStep(
            "move", self.concept.name, (self.input_combo.currentText(),), self.destination_combo.currentText()
        )


class ReorderDialog(StepDialog):
    title, hint = "Reorder Values", "Drag the values of {} into their order, the lowest first. No prediction changes."

    def add_fields(self) -> None:
        self.list = QListWidget()
        self.list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.list.addItems(self.concept.values)
        self.form.addRow(self.list)
        self.move_up_button = QPushButton("Move Up", autoDefault=False, clicked=self._move_current_up)
        self.form.addRow(self.move_up_button)

    def _move_current_up(self) -> None:
        if (row := self.list.currentRow()) > 0:
            self.list.insertItem(row - 1, self.list.takeItem(row))
            self.list.setCurrentRow(row - 1)

    def build_step(self) -> StructureStep:
        order = tuple(self.concept.values.index(self.list.item(row).text()) for row in range(self.list.count()))
        return StructureStep("reorder", self.concept.name, values=order)
