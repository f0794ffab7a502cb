"""Plots of an experiment's results as curves with error bands."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QSize, Qt
from AnyQt.QtGui import QColor, QPalette
from AnyQt.QtWidgets import QWidget
from Orange.widgets.utils.colorpalettes import LimitedDiscretePalette
from Orange.widgets.visualize.utils.plotutils import AxisItem, GraphicsView
from scipy.special import stdtrit

from ...engine.runtime.arrays import Floats
from ...experiments.results import Curve, Results
from ...experiments.scores import SCORES, TREE_SIZE

BANDS = {"deviation": "Standard deviation", "interval": "95% confidence interval", "none": "None"}
_SYMBOLS = ("o", "s", "t1", "d", "t", "star", "p")
_MAX_TICKS = 16
_LEGEND_COLUMNS = 3
_LEGEND_NAME_WIDTH = 170  # pixels


class CurvesView(GraphicsView):
    """Vertically stacked plots, one for each score, with a shared legend."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAntialiasing(True)
        self.figure = pg.GraphicsLayout()
        self.figure.setContentsMargins(10, 6, 16, 6)
        self.setCentralItem(self.figure)
        self.plots: list[pg.PlotItem] = []

    def sizeHint(self) -> QSize:
        return QSize(620, 480)

    def show_results(self, results: Results | None, scores: Sequence[str], band: str, log_x: bool = False) -> None:
        """Plot a curve for each learner and score. `scores` are keys of `SCORES`, and `band` is a key of `BANDS`."""
        self.figure.clear()
        self.plots = []
        if results is None:
            return
        colours = LimitedDiscretePalette(len(results.learners))
        legend = pg.LegendItem(colCount=_LEGEND_COLUMNS, labelTextColor=self.palette().color(QPalette.ColorRole.Text))
        legend.setEnabled(False)  # a click would hide a curve but not its error band
        self.figure.addItem(legend, 0, 0)
        self.figure.layout.setAlignment(legend, Qt.AlignmentFlag.AlignHCenter)
        self.figure.layout.setRowStretchFactor(0, 0)
        for score in scores:
            plot = self._add_plot(results, score, log_x)
            for learner_index, name in enumerate(results.learners):
                curve = results.curve(learner_index, score)
                legend_sample = _draw_curve(plot, curve, name, colours[learner_index], learner_index, band, log_x)
                if len(self.plots) == 1:
                    elided_name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _LEGEND_NAME_WIDTH)
                    legend.addItem(legend_sample, escape(elided_name))
        self.plots[-1].setLabel("bottom", results.x_name)
        legend.setMaximumSize(legend.layout.preferredSize())

    def _add_plot(self, results: Results, score: str, log_x: bool) -> pg.PlotItem:
        axes = {side: AxisItem(side) for side in ("left", "bottom")}
        plot = self.figure.addPlot(len(self.plots) + 1, 0, axisItems=axes, enableMenu=False)
        self.plots.append(plot)
        plot.setPreferredHeight(100)  # equal preferred heights make the layout divide the space evenly
        self.figure.layout.setRowStretchFactor(len(self.plots), 1)
        plot.setMouseEnabled(False, False)
        plot.hideButtons()
        plot.showGrid(y=True, alpha=0.12)
        axes["left"].enableAutoSIPrefix(False)
        axes["bottom"].enableAutoSIPrefix(False)
        axes["left"].setWidth(62)
        axes["left"].setStyle(maxTickLevel=1)
        plot.setLabel("left", SCORES[score])
        x = np.array(results.x_values, float)
        positions = np.log10(x) if log_x else x
        ticks = [(position, f"{value:.3g}") for position, value in zip(positions, x, strict=True)]
        axes["bottom"].setTicks([ticks[:: 1 + (len(ticks) - 1) // _MAX_TICKS]])
        plot.setXRange(positions[0], positions[-1], padding=0.04)
        if score == TREE_SIZE:
            plot.setLimits(yMin=0)
        return plot


def _draw_curve(
    plot: pg.PlotItem, curve: Curve, name: str, colour: QColor, learner_index: int, band: str, log_x: bool
) -> pg.PlotDataItem:
    """Add `curve` and its error band to `plot`, and return a sample item for the legend."""
    x, half_widths = np.log10(curve.x) if log_x else curve.x, _compute_band_half_widths(curve, band)
    line_style = {"pen": pg.mkPen(colour, width=2)}
    marker_style = {
        "symbol": _SYMBOLS[learner_index % len(_SYMBOLS)],
        "size": 8,
        "brush": colour,
        "pen": pg.mkPen(None),
    }
    if half_widths.any():
        edges = [pg.PlotCurveItem(x, curve.mean + side * half_widths, pen=pg.mkPen(None)) for side in (-1, 1)]
        fill = pg.FillBetweenItem(*edges, brush=QColor(colour.red(), colour.green(), colour.blue(), 50))
        error_band = pg.ErrorBarItem(x=x, y=curve.mean, height=2 * half_widths, pen=colour) if len(x) == 1 else fill
        for item in (*edges, error_band):
            plot.addItem(item)
    tooltips = [
        f"<qt>{escape(name)} at {x_value:.3g}: {mean:.4g}"
        f"{f' ± {half_width:.2g}' if half_width else ''} (runs: {n_runs:.0f})</qt>"
        for x_value, mean, half_width, n_runs in zip(curve.x, curve.mean, half_widths, curve.n_runs, strict=True)
    ]
    plot.addItem(pg.PlotCurveItem(x, curve.mean, antialias=True, **line_style))
    plot.addItem(
        pg.ScatterPlotItem(x, curve.mean, data=tooltips, hoverable=True, tip=lambda x, y, data: data, **marker_style)
    )
    return pg.PlotDataItem(
        [0], [0], symbol=marker_style["symbol"], symbolSize=8, symbolBrush=colour, symbolPen=None, **line_style
    )


def _compute_band_half_widths(curve: Curve, band: str) -> Floats:
    """Return the half-width of `band` at each x: the 95% Student's t interval, the standard deviation, or 0."""
    if band == "interval":
        return np.nan_to_num(stdtrit(curve.n_runs - 1, 0.975) * curve.deviation / np.sqrt(curve.n_runs))
    return np.nan_to_num(curve.deviation) * (band == "deviation")
