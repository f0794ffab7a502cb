"""The plot of one term of a sum: bars for discrete values, or a curve above a histogram of the input."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from AnyQt.QtCore import QLineF, QPointF, QRectF, Qt
from AnyQt.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPolygonF
from AnyQt.QtWidgets import QGraphicsItem, QStyleOptionGraphicsItem, QWidget

from ....engine.interpretation.scales import Node
from ....engine.interpretation.sums.distributions import get_quantiles
from ....engine.interpretation.sums.formatting import get_rule_labels, get_rule_order
from ....engine.interpretation.sums.notation import Notation, format_number, get_notation
from ....engine.interpretation.sums.terms import TermRef
from ....engine.interpretation.whatif import Trace
from ....engine.model.hierarchy import Hierarchy
from ....engine.runtime.arrays import Floats
from ..style import ACCENT, Theme, blend_colours, format_row_count, format_tooltip
from ..tables.rule_models import CORRECTED_MARK, FIRED_MARK

_ALIGN_LEFT, _ALIGN_RIGHT = (
    side | Qt.AlignmentFlag.AlignVCenter for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
)
# Blue and orange, which do not imply good or bad.
_POSITIVE_COLOUR, _NEGATIVE_COLOUR = QColor("#4a90cf"), QColor("#e0a030")
_MARGIN, _TITLE_HEIGHT, _MIN_ROW_HEIGHT, _BAR_HEIGHT = 8, 24, 18, 9  # pixels, like the sizes below
_PLOT_HEIGHT, _HISTOGRAM_HEIGHT, _AXIS_HEIGHT, _NUMBER_WIDTH = 76, 16, 14, 40
_N_BINS = 30
_TAIL_FRACTION = 0.05  # fraction of the rows in each tail that may be clipped as outliers


@dataclass(frozen=True)
class PointsViewModel:
    """The state that the plots of node `name` share. `support` and `corrected_rules` are keyed by sum name."""

    hierarchy: Hierarchy
    name: str
    scores: Sequence[str]
    colours: Sequence[QColor]  # one for each score; empty if there is only one score
    support: Mapping[str, Floats] = field(default_factory=dict)
    corrected_rules: Mapping[str, Collection[int]] = field(default_factory=dict)
    trace: Trace | None = None
    formatters: Mapping[str, Callable[[float], str]] = field(default_factory=dict)  # by name, for date features

    @cached_property
    def notation(self) -> Notation:
        return get_notation(self.hierarchy)

    def get_labels(self, term_ref: TermRef) -> list[str]:
        return get_rule_labels(term_ref.node, term_ref.term, self.formatters.get(term_ref.node.name))

    def get_support(self, term_ref: TermRef, entry: int) -> float:
        """Return the row weight of `entry` from `support`, or from the training data if `support` lacks the sum."""
        return float(self.support.get(term_ref.owner.name, term_ref.owner.sum.support)[term_ref.rule_offset + entry])

    def format_title(self, term_ref: TermRef) -> str:
        is_nested = self.name != term_ref.owner.name and term_ref.owner.name not in self.hierarchy.outputs
        return term_ref.node.name + f" (in {term_ref.owner.name})" * is_nested


class DistributionPlot(QGraphicsItem):
    """A histogram of a numeric node over the training rows."""

    def __init__(self, node: Node, view_model: PointsViewModel, theme: Theme) -> None:
        super().__init__()
        self.node, self.view_model, self.theme = node, view_model, theme
        self.rect = QRectF(0, 0, 0, _TITLE_HEIGHT + _PLOT_HEIGHT + _AXIS_HEIGHT + _MARGIN)

    def set_width(self, width: float) -> None:
        self.prepareGeometryChange()
        self.rect.setWidth(width)

    def boundingRect(self) -> QRectF:
        return self.rect

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        self._paint_frame(painter, f"The spread of {self.node.name}")
        self._paint_histogram(
            painter,
            QRectF(_MARGIN, _TITLE_HEIGHT, self.rect.width() - 2 * _MARGIN, _PLOT_HEIGHT),
            self._compute_x_range(),
        )

    def _compute_x_range(self, knots: Sequence[float] = ()) -> tuple[float, float]:
        """Return an x range that covers all `knots` and the training values, except distant outliers."""
        quantiles, bounds = get_quantiles(self.node), list(knots)
        if len(quantiles):
            low, high = np.quantile(quantiles, [_TAIL_FRACTION, 1 - _TAIL_FRACTION])
            # Extend the central range by at most half of its width on each side.
            bounds += [max(quantiles[0], 1.5 * low - high / 2), min(quantiles[-1], 1.5 * high - low / 2)]
        low, high = min(bounds, default=0), max(bounds, default=0)
        return (low, high) if low < high else (low - 1 - abs(low), high + 1 + abs(high))

    def _paint_frame(self, painter: QPainter, title: str, annotation: str = "") -> None:
        theme, title_rect = self.theme, QRectF(_MARGIN, 2, self.rect.width() - 2 * _MARGIN, _TITLE_HEIGHT - 4)
        painter.setPen(blend_colours(theme.background, theme.text, 0.18))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRect(self.rect.adjusted(0.5, 0.5, -0.5, -0.5))
        annotation_width = min(QFontMetricsF(theme.font).horizontalAdvance(annotation) + 4, 0.6 * title_rect.width())
        _draw_text(painter, title_rect.adjusted(0, 0, -annotation_width, 0), title, theme.bold_font, theme.text)
        _draw_text(
            painter,
            title_rect.adjusted(title_rect.width() - annotation_width, 0, 0, 0),
            annotation,
            theme.font,
            theme.text,
            _ALIGN_RIGHT,
        )

    def _paint_histogram(self, painter: QPainter, area: QRectF, x_range: tuple[float, float]) -> None:
        """Paint a histogram estimated from the node's quantiles into `area`, and the axis labels below it."""
        quantiles, theme = get_quantiles(self.node), self.theme
        if len(quantiles):
            numbers = np.interp(np.linspace(0, 1, 1000), np.linspace(0, 1, len(quantiles)), quantiles)
            counts, bin_width = np.histogram(numbers.clip(*x_range), _N_BINS, x_range)[0], area.width() / _N_BINS
            for index, height in enumerate(counts / counts.max() * area.height()):
                bin_rect = QRectF(area.left() + index * bin_width, area.bottom() - height, bin_width - 0.7, height)
                painter.fillRect(bin_rect, blend_colours(theme.background, theme.text, 0.25))
        format_value = self.view_model.formatters.get(
            self.node.name, lambda number: format_number(float(f"{number:.4g}"))
        )
        axis = QRectF(area.left(), area.bottom() + 1, area.width(), _AXIS_HEIGHT)
        texts = [format_value(x_range[0]), format_value(x_range[1])]
        _draw_text(painter, axis, texts[0], theme.small_font, theme.muted)
        _draw_text(painter, axis, texts[1], theme.small_font, theme.muted, _ALIGN_RIGHT)
        if QFontMetricsF(theme.small_font).horizontalAdvance(max(texts, key=len)) * 4 < axis.width():
            _draw_text(
                painter,
                axis,
                format_value(sum(x_range) / 2),
                theme.small_font,
                theme.muted,
                Qt.AlignmentFlag.AlignCenter,
            )


class TermPlot(DistributionPlot):
    """The plot of one term. `points_range` is the minimum and maximum over the page, so all plots share a scale.

    An entry is a row index into `term.points`: the knots first, then the discrete values.
    """

    def __init__(
        self, term_ref: TermRef, view_model: PointsViewModel, theme: Theme, points_range: tuple[float, float]
    ) -> None:
        super().__init__(term_ref.node, view_model, theme)
        self.term_ref, self.term, self.points_range = term_ref, term_ref.term, points_range
        self.format_points = view_model.notation.format_points
        max_text_width = max(
            QFontMetricsF(theme.small_font).horizontalAdvance(self.format_points([end])) for end in points_range
        )
        self._number_width = max(_NUMBER_WIDTH, max_text_width + 10)
        self.selected_rules: Collection[int] = ()  # rule indices in term_ref.owner
        self.knots = np.empty(0) if self.term.knots is None else self.term.knots
        self.discrete_entries = get_rule_order(self.node, self.term)[len(self.knots) :]
        self.labels = view_model.get_labels(term_ref)
        self._rows_top = _TITLE_HEIGHT + (_PLOT_HEIGHT + _HISTOGRAM_HEIGHT + _AXIS_HEIGHT + 8) * bool(len(self.knots))
        self._row_height = max(_MIN_ROW_HEIGHT, len(view_model.scores) * (_BAR_HEIGHT + 3) + 6)
        self.rect.setHeight(self._rows_top + len(self.discrete_entries) * self._row_height + _MARGIN / 2)

    def find_entry_at(self, point: QPointF) -> int | None:
        """Return the entry of the bar or the nearest knot at `point`, in item coordinates, or None."""
        if point.y() >= self._rows_top:
            index = int((point.y() - self._rows_top) // self._row_height)
            return self.discrete_entries[index] if index < len(self.discrete_entries) else None
        return int(np.abs(self._to_x_pixels(self.knots) - point.x()).argmin()) if point.y() > _TITLE_HEIGHT else None

    def get_entry_position(self, entry: int) -> QPointF:
        if entry in self.discrete_entries:
            return self._get_row_rect(self.discrete_entries.index(entry)).center()
        return QPointF(self._to_x_pixels(self.knots)[entry], self._to_y_pixels(self.term.points[entry])[0])

    def format_entry_tooltip(self, entry: int | None) -> str:
        title = self.view_model.format_title(self.term_ref)
        if entry is None:
            return format_tooltip(title)
        unit = "" if self.view_model.notation.is_multiplicative else self.view_model.notation.unit_label
        points = zip(self.view_model.scores, self.term.points[entry], strict=True)
        return format_tooltip(
            f"{title}: {self.labels[entry]}",
            *(
                f"{self.format_points([value])} {unit}".strip() + f" for {score}" * bool(score)
                for score, value in points
            ),
            format_row_count(self.view_model.get_support(self.term_ref, entry))
            + " around this point" * (entry < len(self.knots)),
        )

    def paint(self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None) -> None:
        trace, sum_name = self.view_model.trace, self.term_ref.owner.name
        annotation = (
            "" if trace is None else f"{FIRED_MARK} {self.format_points(trace.points[sum_name][self.term_ref.slot])}"
        )
        is_edited = any(map(self._is_corrected, range(len(self.labels))))
        self._paint_frame(
            painter, f"{CORRECTED_MARK} " * is_edited + self.view_model.format_title(self.term_ref), annotation
        )
        if len(self.knots):
            self._paint_curve(painter)
        for index, entry in enumerate(self.discrete_entries):
            self._paint_row(painter, self._get_row_rect(index), entry)

    @property
    def _plot_rect(self) -> QRectF:
        return QRectF(
            self._number_width,
            _TITLE_HEIGHT + 4,
            self.rect.width() - self._number_width - _MARGIN - 4,
            _PLOT_HEIGHT - 4,
        )

    def _to_x_pixels(self, numbers: Floats) -> Floats:
        return np.interp(
            numbers, self._compute_x_range(self.knots.tolist()), [self._plot_rect.left(), self._plot_rect.right()]
        )

    def _to_y_pixels(self, points: Floats) -> Floats:
        return np.interp(points, self.points_range, [self._plot_rect.bottom(), self._plot_rect.top()])

    def _get_row_rect(self, index: int) -> QRectF:
        return QRectF(2, self._rows_top + index * self._row_height, self.rect.width() - 4, self._row_height)

    def _is_corrected(self, entry: int) -> bool:
        return self.term_ref.rule_offset + entry in self.view_model.corrected_rules.get(self.term_ref.owner.name, ())

    def _is_fired(self, entry: int) -> bool:
        """Return True if the traced case uses the bar `entry`. The only bar of a curve is for a missing value."""
        trace = self.view_model.trace
        if trace is None:
            return False
        if len(self.knots):
            return bool(np.isnan(trace.numeric_values[self.node.name][0]))
        return bool(trace.values[self.view_model.hierarchy.positions[self.node.name]] == entry)

    def _paint_curve(self, painter: QPainter) -> None:
        plot_rect, theme, trace = self._plot_rect, self.theme, self.view_model.trace
        histogram_rect = QRectF(plot_rect.left(), plot_rect.bottom() + 5, plot_rect.width(), _HISTOGRAM_HEIGHT)
        self._paint_histogram(painter, histogram_rect, self._compute_x_range(self.knots.tolist()))
        zero_y, *limit_ys = self._to_y_pixels(np.array([0, *self.points_range]))
        for y, points in [(zero_y, 0), *zip(limit_ys, self.points_range, strict=True)]:
            if not points or abs(y - zero_y) > _AXIS_HEIGHT - 4:
                painter.setPen(QPen(blend_colours(theme.background, theme.text, 0.1 if points else 0.38), 1))
                painter.drawLine(QLineF(plot_rect.left(), y, plot_rect.right(), y))
                label_rect = QRectF(0, y - _AXIS_HEIGHT / 2, plot_rect.left() - 5, _AXIS_HEIGHT)
                _draw_text(
                    painter, label_rect, self.format_points([points]), theme.small_font, theme.muted, _ALIGN_RIGHT
                )
        if trace is not None and not np.isnan(number := trace.numeric_values[self.node.name])[0]:
            painter.setPen(QPen(theme.text, 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(x := self._to_x_pixels(number)[0], plot_rect.top(), x, histogram_rect.bottom()))
        xs = self._to_x_pixels(self.knots)
        for colour, points in zip(self.view_model.colours or [theme.text], self.term.points.T, strict=True):
            knot_positions = list(map(QPointF, xs, self._to_y_pixels(points)))
            painter.setPen(QPen(colour, 1.8))
            painter.drawPolyline(
                QPolygonF(
                    [
                        QPointF(plot_rect.left(), knot_positions[0].y()),
                        *knot_positions,
                        QPointF(plot_rect.right(), knot_positions[-1].y()),
                    ]
                )
            )
            for entry, position in enumerate(knot_positions):
                is_selected = self.term_ref.rule_offset + entry in self.selected_rules
                painter.setPen(QPen(ACCENT, 2.5) if is_selected else QPen(colour, 1.2))
                painter.setBrush(theme.background if is_selected or self._is_corrected(entry) else colour)
                painter.drawEllipse(position, *[5 if is_selected else 2.6] * 2)

    def _paint_row(self, painter: QPainter, rect: QRectF, entry: int) -> None:
        theme, points = self.theme, self.term.points[entry]
        if self.term_ref.rule_offset + entry in self.selected_rules:
            painter.fillRect(rect, blend_colours(theme.background, ACCENT, 0.25))
        label_rect = QRectF(_MARGIN, rect.top(), 0.48 * rect.width(), rect.height())
        markers = f"{FIRED_MARK} " * self._is_fired(entry) + f"{CORRECTED_MARK} " * self._is_corrected(entry)
        _draw_text(painter, label_rect, markers + self.labels[entry], theme.font, theme.text)
        left, right = label_rect.right() + 4, rect.right() - self._number_width - 4
        zero_x, *end_xs = np.interp([0, *points], self.points_range, [left, right])
        for score, (end_x, value) in enumerate(zip(end_xs, points, strict=True)):
            top = rect.center().y() + (score - len(points) / 2) * (_BAR_HEIGHT + 3)
            colour = (
                self.view_model.colours[score]
                if self.view_model.colours
                else _POSITIVE_COLOUR
                if value > 0
                else _NEGATIVE_COLOUR
            )
            painter.fillRect(QRectF(zero_x, top + 1.5, end_x - zero_x, _BAR_HEIGHT).normalized(), colour)
            number_rect = QRectF(right, top - 1, self._number_width, _BAR_HEIGHT + 5)
            _draw_text(painter, number_rect, self.format_points([value]), theme.small_font, theme.text, _ALIGN_RIGHT)
        painter.setPen(QPen(theme.line, 1))
        painter.drawLine(QLineF(zero_x, rect.top(), zero_x, rect.bottom()))


def _draw_text(
    painter: QPainter, rect: QRectF, text: str, font: QFont, colour: QColor, alignment: Qt.AlignmentFlag = _ALIGN_LEFT
) -> None:
    painter.setFont(font)
    painter.setPen(colour)
    elided_text = QFontMetricsF(font).elidedText(" ".join(text.split()), Qt.TextElideMode.ElideMiddle, rect.width())
    painter.drawText(rect, alignment, elided_text)
