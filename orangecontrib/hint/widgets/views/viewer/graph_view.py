"""The view of a hierarchy's graph, with zoom, search and collapsing."""

from collections.abc import Callable
from typing import Any

from AnyQt.QtCore import QEvent, QPointF, Qt, pyqtSignal
from AnyQt.QtGui import QKeySequence, QMouseEvent, QPainter, QResizeEvent, QTransform, QWheelEvent
from AnyQt.QtWidgets import QGraphicsView, QHBoxLayout, QLabel, QLineEdit, QShortcut, QToolButton, QVBoxLayout, QWidget

from ..style import Theme
from .graph_scene import GraphSpec, HierarchyScene, NodeItem

_MIN_ZOOM, _MAX_ZOOM, _ZOOM_STEP = 0.05, 3.0, 1.25
# Bounds on the initial zoom that fits a new graph to the view. They keep its text readable.
_READABLE_ZOOM, _MAX_FIT_ZOOM = 0.75, 1.2


class GraphView(QGraphicsView):
    clicked = pyqtSignal(str)
    activated = pyqtSignal(str)
    toggled = pyqtSignal(str)
    theme_changed = pyqtSignal()

    def __init__(self, scene: HierarchyScene) -> None:
        super().__init__(scene)
        self.min_fit_zoom: float | None = _READABLE_ZOOM  # None after a manual zoom, which disables fitting
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setDragMode(QGraphicsView.DragMode.ScrollHandDrag)

    @property
    def zoom(self) -> float:
        return float(self.transform().m11())

    def zoom_by(self, factor: float) -> None:
        self.min_fit_zoom = None
        self._set_zoom(self.zoom * factor)

    def zoom_to_fit(self, min_zoom: float = _MIN_ZOOM) -> None:
        """Fit the scene to the viewport now and after every resize, with a zoom of at least `min_zoom`."""
        self.min_fit_zoom = min_zoom
        self.update_fit_zoom()

    def update_fit_zoom(self) -> None:
        if self.min_fit_zoom is not None:
            viewport_size, rect = self.maximumViewportSize(), self.sceneRect()
            fit_zoom = min(
                (viewport_size.width() - 4) / rect.width(), (viewport_size.height() - 4) / rect.height(), _MAX_FIT_ZOOM
            )
            self._set_zoom(max(fit_zoom, self.min_fit_zoom))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.update_fit_zoom()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.theme_changed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            super().wheelEvent(event)
            return
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorUnderMouse)
        self.zoom_by(_ZOOM_STEP ** (event.angleDelta().y() / 120))
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.AnchorViewCenter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._handle_node_click(event, self.clicked):
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._handle_node_click(event, self.activated)

    def _handle_node_click(self, event: QMouseEvent, signal: Any) -> bool:
        """Emit `signal` for the clicked node, or `toggled` for its toggle. Return False if no node was clicked."""
        nodes = [item for item in self.items(event.pos()) if isinstance(item, NodeItem)]
        if not nodes or event.button() != Qt.MouseButton.LeftButton:
            return False
        point = self.mapToScene(event.pos())
        node = next((node for node in nodes if node.rect.contains(point)), nodes[0])
        (self.toggled if node.toggle_rect.contains(point) else signal).emit(node.box.name)
        return True

    def _set_zoom(self, zoom: float) -> None:
        zoom = min(max(zoom, _MIN_ZOOM), _MAX_ZOOM)
        self.setTransform(QTransform.fromScale(zoom, zoom))


class HierarchyGraph(QWidget):
    """The graph view and its toolbar. It displays a `GraphSpec`, and requests changes to it through signals."""

    collapse_requested = pyqtSignal(object)  # the complete new set of collapsed concept names

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.graph_spec: GraphSpec | None = None
        self.selected_name: str | None = None
        self.scene = HierarchyScene()
        self.view = GraphView(self.scene)
        self.view.toggled.connect(self._toggle_collapsed)
        self.view.theme_changed.connect(self._draw_scene)
        self.search_edit = QLineEdit(placeholderText="Find a feature, concept or value…", clearButtonEnabled=True)
        self.search_edit.textChanged.connect(self._on_search_changed)
        self.search_edit.returnPressed.connect(self._select_next_match)
        self.search_edit.setToolTip("Enter selects the next match.")
        QShortcut(QKeySequence.StandardKey.Find, self, activated=self.search_edit.setFocus)
        self.match_count_label = QLabel()
        toolbar = QHBoxLayout()
        toolbar.addWidget(self.search_edit, 2)
        toolbar.addWidget(self.match_count_label, 1)
        buttons: list[tuple[str, str, Callable[[], None]]] = [
            ("Collapse", "Hide the deepest level", self._collapse_deepest_level),
            ("Expand all", "Show every node", lambda: self.collapse_requested.emit(set())),
            ("−", "Zoom out (Ctrl + wheel)", lambda: self.view.zoom_by(1 / _ZOOM_STEP)),
            ("+", "Zoom in (Ctrl + wheel)", lambda: self.view.zoom_by(_ZOOM_STEP)),
            ("Fit", "Show the whole hierarchy", self.view.zoom_to_fit),
        ]
        self.buttons = {}
        for text, tooltip, action in buttons:
            button = self.buttons[text] = QToolButton(text=text, toolTip=tooltip, minimumWidth=28)
            button.clicked.connect(lambda _, action=action: action())
            toolbar.addWidget(button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(toolbar)
        layout.addWidget(self.view)

    def set_graph_spec(self, graph_spec: GraphSpec | None) -> None:
        self.graph_spec = graph_spec
        self._draw_scene()

    def select_node(self, name: str | None) -> None:
        self.selected_name = name
        self._update_highlights()

    def reset_view(self) -> None:
        """Restore the initial zoom and scroll to the selected node."""
        self.view.zoom_to_fit(_READABLE_ZOOM)
        self._scroll_to_node(self.selected_name)

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        self._scroll_to_node(self.selected_name)

    def ensure_node_visible(self, name: str) -> None:
        """Expand the ancestors of node `name` if it is hidden, and scroll to it."""
        if self.graph_spec and self._find_node_item(name) is None:
            ancestors = {name}
            for concept in self.graph_spec.hierarchy.concepts:
                if ancestors.intersection(concept.inputs):
                    ancestors.add(concept.name)
            self.collapse_requested.emit(set(self.graph_spec.collapsed) - (ancestors - {name}))
        self._scroll_to_node(name)

    def scroll_and_select(self, name: str) -> None:
        self.ensure_node_visible(name)
        self.view.clicked.emit(name)

    def find_matches(self) -> list[str]:
        """Return the nodes whose name contains the search text, or if none does, whose caption or values do."""
        text = self.search_edit.text().strip().casefold()
        if not text or self.graph_spec is None:
            return []
        nodes, get_caption = self.graph_spec.hierarchy.nodes, self.graph_spec.get_caption
        name_matches = sorted((node.name for node in nodes if text in node.name.casefold()), key=len)
        return name_matches or [
            n.name for n in nodes if any(text in word.casefold() for word in (*n.values, get_caption(n.name)))
        ]

    def _draw_scene(self) -> None:
        self.scene.draw_graph(self.graph_spec, Theme.from_palette(self.view.palette()))
        self.view.update_fit_zoom()
        self._update_highlights()

    def _update_highlights(self) -> None:
        matches = self.find_matches()
        self.scene.highlight_nodes(self.selected_name, set(matches))
        self.match_count_label.setText(f"{len(matches)} found" if self.search_edit.text().strip() else "")

    def _find_node_item(self, name: str | None) -> NodeItem | None:
        return next((node for node in self.scene.nodes if node.box.name == name), None)

    def _scroll_to_node(self, name: str | None) -> None:
        if item := self._find_node_item(name):
            visible_rect = self.view.mapToScene(self.view.viewport().rect()).boundingRect()
            if not visible_rect.contains(item.rect):
                self.view.centerOn(item)

    def _on_search_changed(self) -> None:
        self._update_highlights()
        for name in self.find_matches()[:1]:
            self.ensure_node_visible(name)

    def _select_next_match(self) -> None:
        if matches := self.find_matches():
            index = (matches.index(self.selected_name) + 1) % len(matches) if self.selected_name in matches else 0
            self.scroll_and_select(matches[index])

    def _toggle_collapsed(self, name: str) -> None:
        """Collapse or expand concept `name`, keeping it under the pointer as far as the scroll range allows."""
        item = self._find_node_item(name)
        assert self.graph_spec is not None and item is not None
        offset: QPointF = self.view.mapToScene(self.view.viewport().rect().center()) - item.rect.center()
        self.collapse_requested.emit(set(self.graph_spec.collapsed) ^ {name})
        if item := self._find_node_item(name):
            self.view.centerOn(item.rect.center() + offset)

    def _collapse_deepest_level(self) -> None:
        parents = [node.box for node in self.scene.nodes if node.box.children]
        if self.graph_spec and parents:
            deepest = {box.name for box in parents if box.depth == parents[-1].depth}
            self.collapse_requested.emit(set(self.graph_spec.collapsed) | deepest)
