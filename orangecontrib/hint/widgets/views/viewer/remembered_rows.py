"""The display of a model's remembered rows, whose predictions bypass the concepts."""

from collections.abc import Callable, Mapping

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QDialog, QDialogButtonBox, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from ....engine.data.feature import Feature
from ....engine.interpretation.sums.notation import format_number, get_notation
from ....engine.model.hierarchy import Hierarchy
from ...controls import create_plain_text_label

EXPLANATION = (
    "These rows came many times in training, and the concepts get them wrong. A new row that equals one of them in "
    "every column gets its prediction, whatever the picture says. They tell nothing about any other row."
)


def format_remembered_rows(
    hierarchy: Hierarchy, formatters: Mapping[str, Callable[[float], str]]
) -> tuple[list[str], list[list[str]]]:
    """Return the header and the cell texts of the table of remembered rows."""
    remembered, root, notation = hierarchy.remembered_rows, hierarchy.root, get_notation(hierarchy)
    assert remembered is not None and root is not None

    def format_cell(name: str, cell: float) -> str:
        feature = hierarchy[name]
        if np.isnan(cell):
            return "?"
        is_numeric = isinstance(feature, Feature) and feature.cuts is not None
        return formatters.get(name, format_number)(cell) if is_numeric else feature.values[int(cell)]

    rows = []
    for cells, prediction, support in zip(remembered.cells, remembered.predictions, remembered.support, strict=True):
        prediction_text = (
            notation.format_target_value(prediction[0])
            if hierarchy.gives_amounts
            else f"{root.values[prediction.argmax()]} ({prediction.max():.0%})"
        )
        rows.append([prediction_text, f"{support:,.0f}", *map(format_cell, remembered.features, cells)])
    return [f"Predicted {root.name}", "Copies", *remembered.features], rows


class RememberedDialog(QDialog):
    def __init__(self, parent: QWidget, header: list[str], rows: list[list[str]]) -> None:
        super().__init__(parent, windowTitle="Remembered Rows")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(720, 420)
        self.row_list = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True, alternatingRowColors=True)
        self.row_list.setHeaderLabels(header)
        self.row_list.addTopLevelItems([QTreeWidgetItem(row) for row in rows])
        for column in range(len(header)):
            self.row_list.resizeColumnToContents(column)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close, rejected=self.reject)
        layout = QVBoxLayout(self)
        for widget in (create_plain_text_label(EXPLANATION), self.row_list, buttons):
            layout.addWidget(widget)
