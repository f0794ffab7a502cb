"""The panel for the selected node: its description, its table or points, and the editing controls."""

from collections.abc import Callable, Sequence
from html import escape

from AnyQt.QtCore import Qt, pyqtSignal
from AnyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSplitter,
    QStackedWidget,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)

from ....engine.errors import InputError
from ....engine.interpretation.formulas.formatting import Detail
from ....engine.interpretation.scales import Node
from ....engine.model.hierarchy import Concept
from ....engine.runtime.arrays import Ints
from ...controls import create_plain_text_label
from ..editing.structure_bar import StructureBar
from ..sums.points_page import PointsPage
from ..tables.concept_table import ConceptTableView

_MAX_NON_BREAKING_LENGTH = 34  # characters


class ConceptPanel(QSplitter):
    rename_requested = pyqtSignal()
    points_requested = pyqtSignal()  # a request to edit the points of the selected value or knot
    correction_requested = pyqtSignal(int)  # the new output code of the selected rules

    def __init__(self, mode: str) -> None:
        super().__init__(Qt.Orientation.Horizontal, childrenCollapsible=False)
        self.table = ConceptTableView(mode=mode)
        self.table.selection_changed.connect(self._update_edit_controls)
        self.points_page = PointsPage()
        self.points_page.selection_changed.connect(self._update_edit_controls)
        self.points_page.view.activated.connect(self.points_requested)
        self.edit_points_button = QPushButton(
            "Edit Points…", autoDefault=False, toolTip="First click a bar, or a dot on a curve"
        )
        self.edit_points_button.clicked.connect(self.points_requested)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.table)
        self._pages.addWidget(self.points_page)
        self.text_browser = QTextBrowser(openLinks=False, minimumHeight=60)
        self.rename_button = QPushButton("Rename…", autoDefault=False, toolTip="Name this concept and its values")
        self.rename_button.clicked.connect(self.rename_requested)
        self.correction_combo = QComboBox(
            minimumContentsLength=14, toolTip="Select rules in the table, then pick their value"
        )
        self.correction_combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.correction_combo.activated.connect(self._on_correction_activated)
        buttons = QHBoxLayout()
        buttons.addWidget(self.rename_button)
        buttons.addWidget(self.correction_combo, 1)
        buttons.addWidget(self.edit_points_button, 1)
        self.structure_editor = StructureBar()
        side_panel = QWidget()
        layout = QVBoxLayout(side_panel)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text_browser)
        layout.addLayout(buttons)
        layout.addWidget(self.structure_editor)
        self.addWidget(self._pages)
        self.addWidget(side_panel)
        self.setStretchFactor(0, 1)
        self.setSizes([680, 280])

    def show_node(self, node: Node | None, facts: Sequence[Detail] = (), can_rename: bool = False) -> None:
        """Display `facts` and the controls for `node`. Call this after populating `table` or `points_page`."""
        if not isinstance(node, Concept) or node.kind == "sum":
            self.table.clear()
        has_points = self.points_page.view_model is not None
        self._pages.setCurrentWidget(self.points_page if has_points else self.table)
        self.edit_points_button.setVisible(has_points)
        self.correction_combo.setVisible(not has_points)
        title = "" if node is None else f"<big><b>{escape(node.name)}</b></big>"
        lines = [title, *(f"<b>{escape(label)}:</b> {_to_non_breaking_html(text)}" for label, text in facts)]
        self.text_browser.setHtml("".join(f'<p style="margin: 0 0 4px 0">{line}</p>' for line in lines if line))
        self.rename_button.setEnabled(can_rename)
        self.correction_combo.clear()
        self.correction_combo.addItems(["Correct rules to…", *(node.values if node and self.table.view_model else ())])
        self._update_edit_controls()

    def get_selected_rules(self) -> dict[str, Ints]:
        """Return the selected rule indices, keyed by concept name."""
        view_model = self.table.view_model
        return (
            {view_model.concept.name: self.table.get_selected_rules()}
            if view_model
            else self.points_page.get_selected_rules()
        )

    def _update_edit_controls(self) -> None:
        self.structure_editor.set_selection(
            self.table.view_model.concept if self.table.view_model else None, self.table.get_selected_rules()
        )
        self.correction_combo.setEnabled(len(self.table.get_selected_rules()) > 0)
        self.edit_points_button.setEnabled(self.points_page.get_single_selected_rule() is not None)

    def _on_correction_activated(self, index: int) -> None:
        self.correction_combo.setCurrentIndex(0)
        if index > 0:
            self.correction_requested.emit(index - 1)


def _to_non_breaking_html(text: str) -> str:
    """Escape `text` as HTML, with non-breaking spaces inside short list items such as "2.5 – 4.95 → 1"."""
    items = [
        item.replace(" ", "\xa0") if "→" in item and len(item) <= _MAX_NON_BREAKING_LENGTH else item
        for item in text.split("; ")
    ]
    return escape("; ".join(items).replace(" → ", "\xa0→\xa0"))


class RenameDialog(QDialog):
    """Dialog for a concept's name and labels. If `rename` raises `InputError`, it shows it and stays open."""

    def __init__(self, parent: QWidget, node: Node, rename: Callable[[str, list[str]], None]) -> None:
        super().__init__(parent, windowTitle="Rename Concept", minimumWidth=420)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._rename = rename
        self.name_edit = QLineEdit(node.name)
        self.name_edit.selectAll()
        self.label_edits = [QLineEdit(label) for label in node.values]
        self.error_label = create_plain_text_label()
        fields = QWidget()
        form = QFormLayout(fields)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        form.addRow("Name:", self.name_edit)
        for number, label in enumerate(self.label_edits, 1):
            form.addRow(f"Value {number}:", label)
        scroll_area = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll_area.setWidget(fields)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (scroll_area, self.error_label, buttons):
            layout.addWidget(widget)
        self.name_edit.setFocus()

    def accept(self) -> None:
        try:
            self._rename(self.name_edit.text(), [label.text() for label in self.label_edits])
        except InputError as error:
            self.error_label.setText(str(error))
        else:
            super().accept()
