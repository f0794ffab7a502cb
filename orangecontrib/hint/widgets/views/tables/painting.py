"""The header view and the item delegate of a concept's table."""

from AnyQt.QtCore import QModelIndex, QRect, QSize, Qt
from AnyQt.QtGui import QPainter, QPaintEvent, QPen
from AnyQt.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from ..style import DARK_TEXT
from .rule_models import RuleModel


class GroupedHeaderView(QHeaderView):
    """A horizontal header that paints the model's `group_header` once, across all output columns."""

    def __init__(self, table: QTableView) -> None:
        super().__init__(Qt.Orientation.Horizontal, table)
        self.setSectionsClickable(True)
        # Repaint on scrolling, to keep the group header centred in the visible area.
        table.horizontalScrollBar().valueChanged.connect(self.viewport().update)

    def sectionSizeFromContents(self, section: int) -> QSize:
        return super().sectionSizeFromContents(section) + QSize(0, self._get_group_header_height(section))

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        super().paintSection(painter, rect.adjusted(0, self._get_group_header_height(section), 0, 0), section)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        model = self.model()
        if isinstance(model, RuleModel) and model.group_header:
            left = self.sectionViewportPosition(model.output_columns.start)
            group_rect = QRect(
                left,
                0,
                self.length() - self.offset() - left,
                self._get_group_header_height(model.output_columns.start),
            )
            group_rect &= self.viewport().rect()
            painter = QPainter(self.viewport())
            painter.fillRect(group_rect, self.palette().button())
            painter.setPen(self.palette().buttonText().color())
            text = self.fontMetrics().elidedText(
                model.group_header, Qt.TextElideMode.ElideMiddle, group_rect.width() - 4
            )
            painter.drawText(group_rect, Qt.AlignmentFlag.AlignCenter, text)
            painter.end()

    def _get_group_header_height(self, section: int) -> int:
        model = self.model()
        has_group_header = isinstance(model, RuleModel) and bool(model.group_header) and section in model.output_columns
        return (self.fontMetrics().height() + 4) * has_group_header


class OutlineDelegate(QStyledItemDelegate):
    """Delegate that outlines a selected cell instead of covering its background colour."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        selected_flag = QStyle.StateFlag.State_Selected
        if not (option.state & selected_flag and index.data(Qt.ItemDataRole.BackgroundRole)):
            super().paint(painter, option, index)
            return
        unselected_option = QStyleOptionViewItem(option)
        unselected_option.state &= ~(selected_flag | QStyle.StateFlag.State_HasFocus)
        super().paint(painter, unselected_option, index)
        painter.save()
        painter.setPen(QPen(DARK_TEXT, 2, join=Qt.PenJoinStyle.MiterJoin))
        painter.drawRect(option.rect.adjusted(1, 1, -1, -1))
        painter.restore()
