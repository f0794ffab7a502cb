"""Graphics items for the text and tables of figures. They are meant for slides, so they ignore the theme."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPen
from AnyQt.QtWidgets import QGraphicsItem, QGraphicsRectItem, QGraphicsSimpleTextItem

from ..style import DARK_TEXT, format_tooltip

BACKGROUND = QColor("white")
HEADER_FILL = QColor("#f1f1f1")
GRID_COLOUR = QColor("#b9b9b9")
MUTED_COLOUR = QColor("#777777")
GAP = 10  # pixels, like the widths below
_MAX_TEXT_WIDTH = 130
_MAX_UNIFORM_WIDTH = 48


class Cell(NamedTuple):
    text: str
    colour: QColor = BACKGROUND
    is_bold: bool = False
    is_muted: bool = False
    tooltip: str = ""


class BlockItem(QGraphicsRectItem):
    """An invisible rectangle that groups child items."""

    def __init__(self) -> None:
        super().__init__()
        self.setPen(QPen(Qt.PenStyle.NoPen))

    def resize_to_children(self) -> "BlockItem":
        self.setRect(self.childrenBoundingRect())
        return self


def create_text_item(
    text: str, *, is_bold: bool = False, is_muted: bool = False, max_width: float = _MAX_TEXT_WIDTH
) -> QGraphicsSimpleTextItem:
    """Create a text item. Lines wider than `max_width` are elided, and the full `text` then becomes the tooltip."""
    font = QFont()
    font.setPixelSize(13)
    font.setBold(is_bold)
    lines = [QFontMetricsF(font).elidedText(line, Qt.TextElideMode.ElideMiddle, max_width) for line in text.split("\n")]
    item = QGraphicsSimpleTextItem("\n".join(lines))
    item.setFont(font)
    item.setBrush(QBrush(MUTED_COLOUR if is_muted else DARK_TEXT))
    if item.text() != text:
        item.setToolTip(format_tooltip(*text.split("\n")))
    return item


def center_item(item: QGraphicsItem, parent: QGraphicsItem, point: QPointF) -> None:
    item.setParentItem(parent)
    item.setPos(point - item.boundingRect().center())


def create_table_item(rows: Sequence[Sequence[Cell]], first_uniform_column: int | None = None) -> BlockItem:
    """Create a grid of cells. Columns from `first_uniform_column` on share one width, unless their text is long."""
    texts = [
        [create_text_item(cell.text, is_bold=cell.is_bold, is_muted=cell.is_muted) for cell in row] for row in rows
    ]
    widths = [max(text.boundingRect().width() for text in column) + 1.4 * GAP for column in zip(*texts, strict=True)]
    if first_uniform_column is not None:
        uniform_width = min(max(32, *widths[first_uniform_column:]), _MAX_UNIFORM_WIDTH)
        widths[first_uniform_column:] = [max(width, uniform_width) for width in widths[first_uniform_column:]]
    heights = [max(text.boundingRect().height() for text in row) + GAP for row in texts]
    table = BlockItem()
    for row, row_texts, top, height in zip(rows, texts, accumulate([0.0, *heights]), heights, strict=False):
        for cell, text, left, width in zip(row, row_texts, accumulate([0.0, *widths]), widths, strict=False):
            frame = QGraphicsRectItem(QRectF(left, top, width, height), table)
            frame.setBrush(QBrush(cell.colour))
            frame.setPen(QPen(GRID_COLOUR, 1))
            frame.setToolTip(cell.tooltip)
            center_item(text, frame, frame.rect().center())
    return table.resize_to_children()


def create_titled_block(title: str, item: QGraphicsItem, *notes: str) -> BlockItem:
    """Stack `title`, `item` and the non-empty `notes` vertically."""
    note_items = [create_text_item(note, is_muted=True, max_width=600) for note in notes if note]
    return stack_items(
        [create_text_item(title, is_bold=True, max_width=600), item, *note_items], Qt.Orientation.Vertical, GAP / 2
    )


def stack_items(items: Sequence[QGraphicsItem], orientation: Qt.Orientation, gap: float) -> BlockItem:
    block, offset = BlockItem(), 0.0
    for item in items:
        rect = item.boundingRect()
        is_vertical = orientation == Qt.Orientation.Vertical
        item.setParentItem(block)
        item.setPos((QPointF(0, offset) if is_vertical else QPointF(offset, 0)) - rect.topLeft())
        offset += gap + (rect.height() if is_vertical else rect.width())
    return block.resize_to_children()
