"""The graph of a hierarchy as a Qt graphics scene."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF
from AnyQt.QtWidgets import QGraphicsItem, QGraphicsScene, QStyleOptionGraphicsItem, QWidget

from ....engine.drawing.layout import FONT_SIZE, LINE_HEIGHT, PADDING, NodeBox, compute_layout
from ....engine.model.hierarchy import Hierarchy
from ....engine.runtime.arrays import Floats
from ..style import ACCENT, DARK_TEXT, MATCH_COLOUR, REFERENCE_COLOUR, Theme

_TOGGLE_RADIUS = 7  # pixels; the button that collapses or expands a concept


@dataclass(frozen=True)
class GraphSpec:
    """The content of a graph, keyed by node name. The scene calls the callbacks only for visible nodes."""

    hierarchy: Hierarchy
    get_weights: Callable[[str], Floats]
    get_caption: Callable[[str], str]
    get_tooltip: Callable[[str], str]
    fills: Mapping[str, QColor] = field(default_factory=dict)
    in_reference: Collection[str] = ()
    collapsed: Collection[str] = ()
    get_note: Callable[[str], str] = lambda name: ""


class HierarchyScene(QGraphicsScene):
    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[NodeItem] = []
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)

    def draw_graph(self, graph_spec: GraphSpec | None, theme: Theme) -> None:
        self.nodes = []
        self.clear()
        self.setBackgroundBrush(theme.background)
        if graph_spec is None:
            self.setSceneRect(0, 0, 1, 1)
            return
        regular_metrics, bold_metrics = QFontMetricsF(theme.font), QFontMetricsF(theme.bold_font)
        layout = compute_layout(
            graph_spec.hierarchy,
            graph_spec.get_caption,
            graph_spec.collapsed,
            lambda text, is_bold: (bold_metrics if is_bold else regular_metrics).horizontalAdvance(text),
            format_badge=" {} ".format,  # the spaces reserve room for the badge's frame
            get_note=graph_spec.get_note,
        )
        for box in layout.boxes:
            if box.parent:
                self._add_edge(box, *box.get_edge_style(graph_spec.get_weights(box.parent.name)[box.slot]), theme)
            self.nodes.append(NodeItem(box, graph_spec, theme))
            self.addItem(self.nodes[-1])
        self.setSceneRect(0, 0, layout.width, layout.height)

    def highlight_nodes(self, selected_name: str | None, matches: Collection[str]) -> None:
        for node in self.nodes:
            node.is_highlighted, node.is_match = node.box.name == selected_name, node.box.name in matches
        self.update()

    def _add_edge(self, box: NodeBox, width: float, text: str, theme: Theme) -> None:
        start, *curve, end = (QPointF(*point) for point in box.get_edge_points())
        path = QPainterPath(start)
        path.cubicTo(*curve)
        path.lineTo(end)
        self.addPath(path, QPen(theme.line, width, cap=Qt.PenCapStyle.FlatCap)).setZValue(-1)
        if text:
            label = self.addSimpleText(text, theme.small_font)
            label.setBrush(theme.muted)
            label.setPos(end - label.boundingRect().bottomRight() - QPointF(3, 2))


class NodeItem(QGraphicsItem):
    def __init__(self, box: NodeBox, graph_spec: GraphSpec, theme: Theme) -> None:
        super().__init__()
        self.box, self.theme = box, theme
        self.fill = graph_spec.fills.get(box.name)
        self.is_in_reference = box.name in graph_spec.in_reference
        self.is_highlighted = self.is_match = False
        self.rect = QRectF(box.x, box.y, box.width, box.height)
        has_toggle = box.is_concept and not box.is_duplicate and (box.children or box.name in graph_spec.collapsed)
        center = QPointF(self.rect.right(), self.rect.center().y())
        self.toggle_rect = (
            QRectF(center.x() - _TOGGLE_RADIUS, center.y() - _TOGGLE_RADIUS, 2 * _TOGGLE_RADIUS, 2 * _TOGGLE_RADIUS)
            if has_toggle
            else QRectF()
        )
        self.setToolTip(graph_spec.get_tooltip(box.name))

    def boundingRect(self) -> QRectF:
        return self.rect.adjusted(-_TOGGLE_RADIUS - 1, -_TOGGLE_RADIUS - 1, _TOGGLE_RADIUS + 1, 5)

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        box, theme, radius = self.box, self.theme, 6 * self.box.is_concept
        if self.is_match:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(MATCH_COLOUR)
            painter.drawRoundedRect(self.rect.adjusted(-4, -4, 4, 4), radius + 3, radius + 3)
        pen = QPen(ACCENT, 2.5) if self.is_highlighted else QPen(theme.muted if box.is_shared else theme.line, 1)
        pen.setStyle(Qt.PenStyle.DashLine if box.is_shared else Qt.PenStyle.SolidLine)
        painter.setPen(pen)
        painter.setBrush(self.fill or (theme.sum if box.is_sum else theme.concept if box.is_concept else theme.feature))
        if box.is_sum:
            painter.drawPolygon(QPolygonF([QPointF(*corner) for corner in box.get_polygon_points()]))
        else:
            painter.drawRoundedRect(self.rect, radius, radius)
        self._paint_text(painter)
        if not self.toggle_rect.isNull():
            self._paint_toggle(painter)
        if self.is_in_reference:
            self._paint_equals_sign(painter)

    def _paint_text(self, painter: QPainter) -> None:
        box, theme = self.box, self.theme
        starts = [QPointF(box.x + PADDING, box.baseline + line * LINE_HEIGHT) for line in range(len(box.lines))]
        font = theme.bold_font if box.is_concept else theme.font
        painter.setFont(font)
        painter.setPen(DARK_TEXT if self.fill else theme.text)
        for start, line in zip(starts, box.lines, strict=True):
            painter.drawText(start, line)
        painter.setFont(theme.font)
        for y, text in box.annotations:
            painter.drawText(QPointF(box.x + PADDING, y), text)
        self._paint_badge(painter, starts[-1] + QPointF(QFontMetricsF(font).horizontalAdvance(box.lines[-1]), 0))

    def _paint_badge(self, painter: QPainter, end_of_name: QPointF) -> None:
        """Paint the badge in a frame, so that the value count is not read as part of a name such as "x5 = 1"."""
        text, theme = self.box.badge_text.strip(), self.theme
        width = QFontMetricsF(theme.small_font).horizontalAdvance(text) + 7
        badge = QRectF(end_of_name.x() + 4.5, end_of_name.y() - FONT_SIZE + 1, width, FONT_SIZE + 1)
        painter.setPen(QPen(theme.line, 0.7))
        painter.setBrush(theme.background)
        painter.drawRoundedRect(badge, 4, 4)
        painter.setPen(theme.muted)
        painter.setFont(theme.small_font)
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)

    def _paint_toggle(self, painter: QPainter) -> None:
        painter.setPen(QPen(self.theme.muted, 1.2))
        painter.setBrush(self.theme.background)
        painter.drawEllipse(self.toggle_rect.adjusted(1, 1, -1, -1))
        for offset in [QPointF(3, 0)] if self.box.children else [QPointF(3, 0), QPointF(0, 3)]:
            painter.drawLine(self.toggle_rect.center() - offset, self.toggle_rect.center() + offset)

    def _paint_equals_sign(self, painter: QPainter) -> None:
        corner = self.rect.topLeft()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(REFERENCE_COLOUR)
        painter.drawEllipse(corner, _TOGGLE_RADIUS, _TOGGLE_RADIUS)
        painter.setPen(QPen(QColor("white"), 1.6))
        for y_offset in (-1.8, 1.8):
            painter.drawLine(corner + QPointF(-3, y_offset), corner + QPointF(3, y_offset))
