"""A bar chart of feature importances, and the selector of the class that the Reasons output explains."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from AnyQt.QtCore import QModelIndex, QRect, Qt, pyqtSignal
from AnyQt.QtGui import QPainter
from AnyQt.QtWidgets import (
    QComboBox,
    QFormLayout,
    QFrame,
    QListWidget,
    QListWidgetItem,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)
from Orange.data import Table
from orangewidget.utils.signals import LazyValue

from ....conversion.contributions import build_importance_table
from ....engine.interpretation.decisions import find_minority_class
from ....model import HINTModel
from ...controls import create_plain_text_label
from ...task import TaskRunner, format_error
from ..style import ACCENT, blend_colours, format_tooltip

_IMPORTANCE_ROLE = Qt.ItemDataRole.UserRole
_HEADING = "How much each feature moves the predictions, alone or with others."
_OUTPUT_HINT = "The Reasons output tells the same for each row of the Data."


class ReasonsPanel(QWidget):
    """The Reasons tab. It computes the importances in the background once it is visible."""

    class_changed = pyqtSignal(str)

    def __init__(self, explained_class: str | None) -> None:
        super().__init__()
        self.explained_class = explained_class
        self.model: HINTModel | None = None
        self._is_stale = False
        self.runner = TaskRunner(self)
        self.heading, self.importance_list = create_plain_text_label(), QListWidget(frameShape=QFrame.Shape.NoFrame)
        self.runner.done.connect(self._show_importances)
        self.runner.failed.connect(lambda error: self.heading.setText(format_error(error)))
        self.importance_list.setItemDelegate(_BarDelegate(self.importance_list))
        self.importance_list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.importance_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.class_combo, self.class_row = QComboBox(minimumWidth=60), QWidget()
        self.class_combo.textActivated.connect(self._on_class_activated)
        form, layout = QFormLayout(self.class_row), QVBoxLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Reasons for:", self.class_combo)
        for widget in (self.heading, self.importance_list, create_plain_text_label(_OUTPUT_HINT), self.class_row):
            layout.addWidget(widget)
        self.set_model(None)

    def set_model(self, model: HINTModel | None) -> None:
        self.runner.cancel_task()
        self.model, self._is_stale = model, True
        self.importance_list.clear()
        self.class_combo.clear()
        self.heading.setText(_HEADING if model else "Connect a model to see which features matter.")
        if model and not model.hierarchy.gives_amounts:
            labels = model.domain.class_var.values
            self.class_combo.addItems(labels)
            has_explained_class = self.explained_class in labels
            self.class_combo.setCurrentIndex(
                labels.index(self.explained_class) if has_explained_class else find_minority_class(model.hierarchy)
            )
        self.class_row.setVisible(bool(self.class_combo.count()))
        self._start_task_if_visible()

    def get_importance_table(self) -> LazyValue | None:
        model = self.model
        return model and LazyValue[Table](lambda: build_importance_table(model.importances))

    def make_explainer(self, data: Table | None) -> Callable[[], Table] | None:
        """Return a function that explains `data` for the selected class, or None without a model or data."""
        if self.model is None or data is None:
            return None
        target = self.class_combo.currentText() if self.class_combo.count() else None
        return partial(self.model.explain, data, target)

    def get_report_rows(self) -> list[tuple[str, str]]:
        """Return the name and formatted importance of each feature whose importance is not zero."""
        return [
            (name, f"{importance:.1%}")
            for name, importance in _rank_importances(self.model.importances if self.model else {})
        ]

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._start_task_if_visible()

    def _start_task_if_visible(self) -> None:
        if self._is_stale and self.isVisible() and (model := self.model):
            self._is_stale = False
            self.runner.start_task(lambda _: model.importances)

    def _show_importances(self, importances: Mapping[str, float]) -> None:
        for name, importance in _rank_importances(importances):
            item = QListWidgetItem(name, self.importance_list)
            item.setData(_IMPORTANCE_ROLE, importance)
            item.setToolTip(format_tooltip(name, f"{importance:.1%}"))
        if not self.importance_list.count():
            self.heading.setText("No feature matters: the model predicts the same for every row.")

    def _on_class_activated(self, label: str) -> None:
        self.explained_class = label
        self.class_changed.emit(label)


def _rank_importances(importances: Mapping[str, float]) -> list[tuple[str, float]]:
    """Return the (name, importance) pairs with a nonzero importance, in descending order."""
    return sorted(
        ((name, importance) for name, importance in importances.items() if importance), key=lambda pair: -pair[1]
    )


class _BarDelegate(QStyledItemDelegate):
    """Delegate that paints a feature's name and importance over a bar, scaled relative to the first row."""

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> Any:
        size = super().sizeHint(option, index)
        size.setHeight(option.fontMetrics.height() + 10)
        size.setWidth(1)
        return size

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        importance, area = index.data(_IMPORTANCE_ROLE), option.rect.adjusted(2, 2, -2, -2)
        percentage_width = option.fontMetrics.horizontalAdvance(" 100.0%")
        bar_area = area.adjusted(0, 0, -percentage_width, 0)
        bar_length = round(bar_area.width() * importance / index.siblingAtRow(0).data(_IMPORTANCE_ROLE))
        painter.save()
        colour = blend_colours(option.palette.base().color(), ACCENT, 0.45)
        painter.fillRect(QRect(bar_area.left(), bar_area.top(), max(bar_length, 1), bar_area.height()), colour)
        painter.setPen(option.palette.text().color())
        name = option.fontMetrics.elidedText(index.data(), Qt.TextElideMode.ElideRight, bar_area.width() - 4)
        painter.drawText(
            bar_area.adjusted(4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine, name
        )
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, f"{importance:.1%}")
        painter.restore()
