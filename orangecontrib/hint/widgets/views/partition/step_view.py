"""The view of one decomposition step: the partition matrix and graph above, and the tables H and G below."""

from __future__ import annotations

from html import escape
from textwrap import wrap
from typing import TYPE_CHECKING

from AnyQt.QtCore import Qt
from AnyQt.QtGui import QPainter, QResizeEvent, QTransform
from AnyQt.QtWidgets import QGraphicsItem, QGraphicsScene, QGraphicsView, QSplitter, QVBoxLayout, QWidget

from ....engine.interpretation.formulas.descriptions import make_describer
from ...controls import create_plain_text_label
from ..tables.concept_table import ConceptTableView
from .drawing import BACKGROUND, GAP, create_text_item, stack_items
from .figures import build_partition_figures, build_rules_figure

if TYPE_CHECKING:  # widget discovery must not load Numba
    from ....engine.exploration.state import StepPreview

_MAX_LISTED_INPUTS = 4
_MAX_TABLE_INPUTS = 100


class StepView(QSplitter):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(Qt.Orientation.Vertical, parent, childrenCollapsible=False)
        self.preview: StepPreview | None = None
        self.matrix_view, self.graph_view = _AutoScalingView(min_scale=0.72), _AutoScalingView(min_scale=0.55)
        self.h_table, self.g_table = ConceptTableView(), ConceptTableView()
        self.titles = {self.h_table: create_plain_text_label(), self.g_table: create_plain_text_label()}
        self._printable_scene = QGraphicsScene(self)
        tables = QSplitter(childrenCollapsible=False)
        for view, title in self.titles.items():
            title.setStyleSheet("font-weight: bold")
            layout = QVBoxLayout(pane := QWidget())
            layout.setContentsMargins(4, 4, 4, 0)
            layout.addWidget(title)
            layout.addWidget(view, 1)
            tables.addWidget(pane)
        figures = QSplitter(childrenCollapsible=False)
        figures.addWidget(self.matrix_view)
        figures.addWidget(self.graph_view)
        figures.setSizes([620, 380])
        self.addWidget(figures)
        self.addWidget(tables)
        self.setSizes([520, 480])

    def show_message(self, message: str) -> None:
        self.preview = None
        self.matrix_view.show_item(
            create_text_item("\n".join(wrap(message, 60)), is_muted=True, max_width=700), max_scale=1
        )
        self.graph_view.show_item(create_text_item(""))
        for view, title in self.titles.items():
            view.clear()
            title.clear()

    def show_step(self, preview: StepPreview) -> None:
        self.preview, hierarchy = preview, preview.hierarchy
        matrix, graph = build_partition_figures(preview.matrix, hierarchy.concepts[-2])
        self.matrix_view.show_item(matrix)
        self.graph_view.show_item(graph)
        describe = make_describer(hierarchy)
        for (view, title), concept, letter in zip(self.titles.items(), hierarchy.concepts[-2:], "HG", strict=True):
            inputs = concept.inputs
            if len(inputs) > _MAX_TABLE_INPUTS:
                view.clear()
                title.setText(f"{letter} has {len(inputs):,} inputs, too many to show.")
                continue
            view.set_concept(hierarchy, concept.name)
            inputs_text = ", ".join(inputs) if len(inputs) <= _MAX_LISTED_INPUTS else f"{len(inputs)} inputs"
            description = describe(concept.name)
            formula = (
                description.text
                if description and not description.exceptions and description.text != concept.name
                else None
            )
            title.setText(f"{concept.name} = {letter}({inputs_text})" + (f", read as {formula}" if formula else ""))

    def build_printable_scene(self) -> QGraphicsScene | None:
        """Return a scene with the figures and tables of the step, or None if no step is shown."""
        if self.preview is None:
            return None
        tables = [
            build_rules_figure(title.text(), view.rules_model) for view, title in self.titles.items() if view.view_model
        ]
        partition = build_partition_figures(self.preview.matrix, self.preview.hierarchy.concepts[-2])
        rows = [stack_items(row, Qt.Orientation.Horizontal, 4 * GAP) for row in (partition, tables)]
        _set_scene_item(self._printable_scene, stack_items(rows, Qt.Orientation.Vertical, 3 * GAP))
        return self._printable_scene

    def format_tables_html(self) -> str:
        return "".join(f"<p><b>{escape(title.text())}</b></p>{view.to_html()}" for view, title in self.titles.items())


class _AutoScalingView(QGraphicsView):
    """A view that scales its item to fit the viewport, and scrolls if that would need a scale below `min_scale`."""

    def __init__(self, min_scale: float) -> None:
        super().__init__()
        self.setScene(QGraphicsScene(self))
        self.setBackgroundBrush(BACKGROUND)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)
        self._min_scale, self._max_scale = min_scale, 1.0

    def show_item(self, item: QGraphicsItem, max_scale: float = 1.25) -> None:
        self._max_scale = max_scale
        _set_scene_item(self.scene(), item)
        self._scale_to_fit()
        self.ensureVisible(0, 0, 1, 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._scale_to_fit()

    def _scale_to_fit(self) -> None:
        viewport_size, scene_rect = self.maximumViewportSize(), self.sceneRect().adjusted(-3, -3, 3, 3)
        scale = min(
            viewport_size.width() / scene_rect.width(), viewport_size.height() / scene_rect.height(), self._max_scale
        )
        self.setTransform(QTransform.fromScale(*[max(scale, self._min_scale)] * 2))


def _set_scene_item(scene: QGraphicsScene, item: QGraphicsItem) -> None:
    scene.clear()
    scene.setBackgroundBrush(BACKGROUND)
    scene.addItem(item)
    scene.setSceneRect(item.boundingRect().adjusted(-GAP, -GAP, GAP, GAP))
