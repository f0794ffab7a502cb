"""A page that plots all terms of a sum, in descending order of strength."""

from collections.abc import Mapping
from html import escape

import numpy as np
from AnyQt.QtCore import QEvent, QPoint, QSize, Qt, pyqtSignal
from AnyQt.QtGui import QColor, QMouseEvent, QPainter, QResizeEvent
from AnyQt.QtWidgets import QGraphicsScene, QGraphicsView, QLabel, QToolTip, QVBoxLayout, QWidget

from ....engine.interpretation.sums.formatting import (
    describe_total,
    format_intercept,
    format_total_value,
    get_rule_order,
    get_score_names,
)
from ....engine.interpretation.sums.terms import get_displayed_terms
from ....engine.model.hierarchy import Concept, Hierarchy
from ....engine.runtime.arrays import Ints
from ...controls import create_plain_text_label
from ..style import Theme, get_categorical_colours
from ..tables.rule_models import CORRECTED_MARK, FIRED_MARK
from .term_plots import DistributionPlot, PointsViewModel, TermPlot

_PLOT_WIDTH, _GAP, _PRINT_WIDTH = 200, 6, 800  # pixels


def has_points(hierarchy: Hierarchy, name: str) -> bool:
    """Return True if the page displays node `name`: a sum, or a feature that is the input of a term."""
    node = hierarchy[name]
    return node.kind == "sum" if isinstance(node, Concept) else bool(get_displayed_terms(hierarchy, name))


def build_points_view_model(
    hierarchy: Hierarchy, name: str, colours: Mapping[str, QColor] | None = None
) -> PointsViewModel:
    """Build the view model for node `name`. `colours` overrides the default colours by class label."""
    term_refs = get_displayed_terms(hierarchy, name)
    scores = get_score_names(hierarchy, term_refs[0].owner) if term_refs else ("",)
    default_colours = zip(scores, get_categorical_colours(len(scores)), strict=True)
    return PointsViewModel(
        hierarchy, name, scores, [(colours or {}).get(s, default) for s, default in default_colours if len(scores) > 1]
    )


class PointsScene(QGraphicsScene):
    def __init__(self) -> None:
        super().__init__()
        self.plots: list[DistributionPlot] = []
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)

    def draw_plots(self, view_model: PointsViewModel | None, theme: Theme, width: float) -> None:
        """Create a plot for each term on a shared points scale, or a histogram for an index that no term reads."""
        self.plots = []
        self.clear()
        self.setBackgroundBrush(theme.background)
        if view_model is not None:
            term_refs = get_displayed_terms(view_model.hierarchy, view_model.name)
            node = view_model.hierarchy[view_model.name]
            points = np.concatenate([[0], *(term_ref.term.points.ravel() for term_ref in term_refs)])
            points_range = (points.min(), points.max()) if points.any() else (-1, 1)
            self.plots = [TermPlot(term_ref, view_model, theme, points_range) for term_ref in term_refs]
            if not term_refs and isinstance(node, Concept) and node.sum.is_index:
                self.plots = [DistributionPlot(node, view_model, theme)]
        for plot in self.plots:
            self.addItem(plot)
        self.arrange_plots(width)

    def arrange_plots(self, width: float) -> None:
        """Append each plot to the shortest column, so that the strongest terms stay at the top."""
        column_heights = [float(_GAP)] * max(1, min(int(width // (_PLOT_WIDTH + _GAP)), max(len(self.plots), 2)))
        column_width = (width - _GAP) / len(column_heights)
        if len(self.plots) == 1:
            column_width = min(width - _GAP, 2 * _PLOT_WIDTH)
        for plot in self.plots:
            column = column_heights.index(min(column_heights))
            plot.set_width(column_width - _GAP)
            plot.setPos(round(_GAP + column * column_width), column_heights[column])
            column_heights[column] += plot.rect.height() + _GAP
        self.setSceneRect(0, 0, width, max(column_heights))


class PointsView(QGraphicsView):
    # Arguments: (sum name, rule) or None if no entry was hit; and whether Ctrl or Shift was held.
    clicked = pyqtSignal(object, bool)
    activated = pyqtSignal()
    theme_changed = pyqtSignal()

    def __init__(self, scene: PointsScene) -> None:
        super().__init__(scene, alignment=Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop)
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def available_width(self) -> float:
        """The width without the scroll bar, visible or not, so that its appearance cannot cause a layout loop."""
        return float(max(self.maximumViewportSize().width() - self.verticalScrollBar().sizeHint().width(), 150))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scene().arrange_plots(self.available_width)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.theme_changed.emit()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            plot, entry = self._find_entry_at(event.pos())
            QToolTip.showText(event.globalPos(), plot.format_entry_tooltip(entry) if plot else "", self)
            return True
        return bool(super().viewportEvent(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            plot, entry = self._find_entry_at(event.pos())
            hit = (
                None if plot is None or entry is None else (plot.term_ref.owner.name, plot.term_ref.rule_offset + entry)
            )
            extends_selection = event.modifiers() & (
                Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
            )
            self.clicked.emit(hit, bool(extends_selection))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.activated.emit()

    def _find_entry_at(self, position: QPoint) -> tuple[TermPlot | None, int | None]:
        plot = self.itemAt(position)
        if not isinstance(plot, TermPlot):
            return None, None
        return plot, plot.find_entry_at(plot.mapFromScene(self.mapToScene(position)))


class PointsPage(QWidget):
    """The term plots of a node, with a heading and a legend.

    The selection is a set of (sum name, rule) pairs, because the page also shows the terms of nested subtotals.
    """

    selection_changed = pyqtSignal()  # emitted only on user input

    def __init__(self, is_selectable: bool = True) -> None:
        super().__init__()
        self.view_model: PointsViewModel | None = None
        self._selected_rules: set[tuple[str, int]] = set()
        self.heading, self.legend = create_plain_text_label(), QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.scene = PointsScene()
        self.view = PointsView(self.scene)
        self.view.theme_changed.connect(self._draw_scene)
        if is_selectable:
            self.view.clicked.connect(self._on_click)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (self.heading, self.view, self.legend):
            layout.addWidget(widget)

    def sizeHint(self) -> QSize:
        return QSize(540, 280)

    def show_points(self, view_model: PointsViewModel | None, selected: Mapping[str, Ints] | None = None) -> None:
        """Display `view_model`, or clear the page if it is None. `selected` maps sum names to rule indices."""
        is_same_page = self.view_model and view_model and self.view_model.name == view_model.name
        scroll_position = self.view.verticalScrollBar().value() if is_same_page else 0
        self.view_model = view_model
        self._selected_rules = {(name, rule) for name, rules in (selected or {}).items() for rule in rules.tolist()}
        self.heading.setText(_format_heading(view_model) if view_model else "")
        self._draw_scene()
        self.legend.setText(self._format_legend(view_model) if view_model else "")
        self.view.verticalScrollBar().setValue(scroll_position)

    def get_selected_rules(self) -> dict[str, Ints]:
        names = sorted({name for name, _ in self._selected_rules})
        return {
            name: np.array(sorted(rule for sum_name, rule in self._selected_rules if sum_name == name))
            for name in names
        }

    def get_single_selected_rule(self) -> tuple[str, int] | None:
        """Return the (sum name, rule) pair if exactly one rule is selected, and otherwise None."""
        return next(iter(self._selected_rules)) if len(self._selected_rules) == 1 else None

    def build_printable_scene(self) -> PointsScene:
        scene = PointsScene()
        scene.draw_plots(self.view_model, Theme.create_printable(), _PRINT_WIDTH)
        return scene

    def to_html(self) -> str:
        """Return the legend, the heading and a table of the points as HTML for a report."""
        if (view_model := self.view_model) is None:
            return ""
        titles = [
            f"Points for {score}" if score else view_model.notation.unit_label.capitalize()
            for score in view_model.scores
        ]
        rows = [["Input", "Value", *titles, "Rows"]]
        for term_ref in get_displayed_terms(view_model.hierarchy, view_model.name):
            labels = view_model.get_labels(term_ref)
            for position, entry in enumerate(get_rule_order(term_ref.node, term_ref.term)):
                points = [view_model.notation.format_points([value]) for value in term_ref.term.points[entry]]
                rows.append(
                    [
                        view_model.format_title(term_ref) * (not position),
                        labels[entry],
                        *points,
                        f"{view_model.get_support(term_ref, entry):,.0f}",
                    ]
                )
        rows_html = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for row, tag in zip(rows, ["th"] + ["td"] * len(rows), strict=False)
        )
        table_html = f"<table>{rows_html}</table>" * (len(rows) > 1)
        return f"<p>{self.legend.text()}</p><p>{escape(self.heading.text())}</p>" + table_html

    def _format_legend(self, view_model: PointsViewModel) -> str:
        plots = [plot for plot in self.scene.plots if isinstance(plot, TermPlot)]
        score_colours = zip(view_model.scores, view_model.colours, strict=False)
        notes = {
            "Grey bars show where the training rows lie.": any(len(plot.knots) for plot in plots),
            f"{FIRED_MARK} What this case gets.": plots and view_model.trace is not None,
            f"{CORRECTED_MARK} Edited by hand.": any(
                len(view_model.corrected_rules.get(plot.term_ref.owner.name, ())) for plot in plots
            ),
        }
        swatches = [
            f'<span style="color: {colour.name()}">■</span>&nbsp;{escape(score)}&nbsp;'
            for score, colour in score_colours
        ]
        return " ".join([*swatches, *(note for note, applies in notes.items() if applies)])

    def _draw_scene(self) -> None:
        self.scene.draw_plots(self.view_model, Theme.from_palette(self.view.palette()), self.view.available_width)
        self._highlight_selection()

    def _highlight_selection(self) -> None:
        for plot in self.scene.plots:
            if isinstance(plot, TermPlot):
                plot.selected_rules = {rule for name, rule in self._selected_rules if name == plot.term_ref.owner.name}
        self.scene.update()

    def _on_click(self, clicked_rule: tuple[str, int] | None, extends_selection: bool) -> None:
        kept_rules = self._selected_rules if extends_selection else set()
        self._selected_rules = kept_rules ^ ({clicked_rule} if clicked_rule else set())
        self._highlight_selection()
        self.selection_changed.emit()


def _format_heading(view_model: PointsViewModel) -> str:
    hierarchy, node = view_model.hierarchy, view_model.hierarchy[view_model.name]
    if not isinstance(node, Concept):
        return f"The {view_model.notation.unit_label} for {node.name}."
    if node.sum.is_index:
        return f"An index: the number {describe_total(hierarchy, node)}."
    start, are_factors = f"Start with {format_intercept(hierarchy, node)} and ", view_model.notation.is_multiplicative
    verbs = ("multiply by", "Multiply by") if are_factors else ("add", "Add up")
    opening = start + verbs[0] if node.sum.intercept.any() else verbs[1]
    text = f"{opening} the {view_model.notation.unit_label} of each input."
    if node.values:
        text += f" The total is {describe_total(hierarchy, node)}."
    if view_model.trace is None:
        return text
    total_text = format_total_value(hierarchy, node, view_model.trace.numeric_values[node.name])
    return f"{text}\n{FIRED_MARK} This case totals {total_text}."
