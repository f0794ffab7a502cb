"""A table view of strings with a check box in each row."""

from collections.abc import Sequence
from typing import Any

from AnyQt.QtCore import QAbstractTableModel, QModelIndex, Qt, pyqtSignal
from AnyQt.QtWidgets import QTableView

from .style import format_tooltip

_MAX_COLUMN_WIDTH = 240  # pixels
_ROOT_INDEX = QModelIndex()


class CheckListModel(QAbstractTableModel):
    toggled = pyqtSignal(int, bool)  # row and is_checked; emitted only on user input

    def __init__(self, headers: Sequence[str]) -> None:
        super().__init__()
        self.headers = headers
        self.rows: Sequence[Sequence[str]] = ()
        self.checked: list[bool] = []

    def rowCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.headers)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self.headers[section] if is_title else super().headerData(section, orientation, role)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsUserCheckable if index.column() == 0 else flags

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        text = self.rows[index.row()][index.column()]
        if role == Qt.ItemDataRole.CheckStateRole and index.column() == 0:
            return Qt.CheckState.Checked if self.checked[index.row()] else Qt.CheckState.Unchecked
        if role == Qt.ItemDataRole.ToolTipRole:
            return format_tooltip(text)
        return text if role == Qt.ItemDataRole.DisplayRole else None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        if role != Qt.ItemDataRole.CheckStateRole:
            return False
        self.checked[index.row()] = Qt.CheckState(value) == Qt.CheckState.Checked
        self.dataChanged.emit(index, index)
        self.toggled.emit(index.row(), self.checked[index.row()])
        return True


class CheckList(QTableView):
    """A single-selection table with check boxes. `row_changed` emits the current row, or -1 if there is none."""

    row_changed = pyqtSignal(int)

    def __init__(self, headers: Sequence[str], narrow_columns: Sequence[str] = ()) -> None:
        """Columns named in `narrow_columns` get no padding and at most the default section width."""
        super().__init__(wordWrap=False, showGrid=False, alternatingRowColors=True, tabKeyNavigation=False)
        self.list_model, self._narrow_columns = CheckListModel(headers), narrow_columns
        self.setModel(self.list_model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        for header in (self.verticalHeader(), self.horizontalHeader()):
            header.setHighlightSections(False)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.selectionModel().currentRowChanged.connect(lambda index: self.row_changed.emit(index.row()))

    def show_rows(self, rows: Sequence[Sequence[str]], checked: Sequence[bool], current_row: int = 0) -> None:
        self.list_model.beginResetModel()
        self.list_model.rows, self.list_model.checked = rows, list(checked)
        self.list_model.endResetModel()
        header = self.horizontalHeader()
        names = self.list_model.headers[:-1] if header.stretchLastSection() else self.list_model.headers
        for column, name in enumerate(names):
            padding, max_width = (
                (0, header.defaultSectionSize()) if name in self._narrow_columns else (12, _MAX_COLUMN_WIDTH)
            )
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column) + padding, max_width))
        if rows:
            self.selectRow(current_row)
        else:
            self.row_changed.emit(-1)

    def set_checked(self, checked: Sequence[bool]) -> None:
        """Replace the check states without emitting `toggled`."""
        self.list_model.checked = list(checked)
        self.viewport().update()
