"""The selector of a data row, by name or by number."""

from typing import Any

import numpy as np
from AnyQt.QtCore import QAbstractListModel, QModelIndex, QSignalBlocker, Qt, pyqtSignal
from AnyQt.QtWidgets import QHBoxLayout, QSpinBox, QWidget
from Orange.data import Table
from orangewidget.utils.combobox import ComboBoxSearch

_ROOT_INDEX = QModelIndex()


def get_row_names(data: Table | None) -> Any:
    """Return an object array with the name of each row, or an empty array if no meta column is suitable.

    Use the first string meta, or else the first categorical meta with more than `len(data) / 2` values.
    """
    for variable in sorted(data.domain.metas if data else (), key=lambda variable: not variable.is_string):
        assert data is not None
        if variable.is_string:
            return data.get_column(variable)
        if variable.is_discrete and len(variable.values) > len(data) / 2:
            labels = np.array([*variable.values, ""], object)
            return labels[np.nan_to_num(data.get_column(variable), nan=-1).astype(int)]
    return np.empty(0, object)


class RowPicker(QWidget):
    """A row selector with 1-based numbers. If `none_label` is given, row 0 means no row."""

    changed = pyqtSignal()  # emitted only on user input

    def __init__(self, none_label: str = "") -> None:
        super().__init__()
        self._name_model = _RowNameModel(none_label)
        self.number_spin = QSpinBox(minimum=int(not none_label), specialValueText=none_label, keyboardTracking=False)
        self.name_combo = ComboBoxSearch(minimumContentsLength=8, toolTip="Open the list, and type to search it")
        self.name_combo.setSizeAdjustPolicy(ComboBoxSearch.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.name_combo.setModel(self._name_model)
        self.name_combo.activated.connect(lambda index: self.number_spin.setValue(index + self.number_spin.minimum()))
        self.number_spin.valueChanged.connect(self._on_number_changed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.name_combo)
        layout.addWidget(self.number_spin)

    @property
    def row(self) -> int:
        return int(self.number_spin.value())

    @property
    def name(self) -> str:
        return str(self._name_model.names[self.row - 1]) if self.row and len(self._name_model.names) else ""

    @property
    def title(self) -> str:
        return self.name or f"row {self.row}"

    def set_rows(self, n_rows: int, names: Any, row: int, name: str) -> None:
        """Set the available rows and select `row`, or the first row called `name` if `row` now has another name."""
        self._name_model.beginResetModel()
        self._name_model.names = names
        self._name_model.endResetModel()
        if name and len(matching_rows := np.flatnonzero(names == name) + 1) and row not in matching_rows:
            row = int(matching_rows[0])
        with QSignalBlocker(self.number_spin):
            self.number_spin.setMaximum(max(n_rows, self.number_spin.minimum()))
            self.number_spin.setValue(row)
        self.name_combo.setCurrentIndex(self.row - self.number_spin.minimum())
        self.name_combo.setVisible(bool(len(names)))
        self.number_spin.setVisible(not len(names))
        self.setEnabled(n_rows > 0)

    def _on_number_changed(self) -> None:
        self.name_combo.setCurrentIndex(self.row - self.number_spin.minimum())
        self.changed.emit()


class _RowNameModel(QAbstractListModel):
    """A list model that converts names to text on demand, because there may be millions of rows."""

    def __init__(self, none_label: str) -> None:
        super().__init__()
        self.none_label, self.names = none_label, np.empty(0, object)

    def rowCount(self, parent: QModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else len(self.names) + bool(self.none_label)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return None
        row = index.row() - bool(self.none_label)
        return self.none_label if row < 0 else str(self.names[row]) or f"row {row + 1}"
