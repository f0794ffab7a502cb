"""The view of a concept's table: a coloured matrix or a rule list, or the fallback points of a sparse table."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from html import escape

import numpy as np
from AnyQt.QtCore import QItemSelection, QItemSelectionModel, QSignalBlocker, QSize, Qt, pyqtSignal
from AnyQt.QtGui import QColor
from AnyQt.QtWidgets import QTabBar, QTableView, QVBoxLayout, QWidget

from ....analysis.rule_conflicts import RuleConflict
from ....engine.interpretation.fallback_points import is_additive_table
from ....engine.interpretation.implicants import find_implicants
from ....engine.interpretation.monotonicity import find_displayed_violations
from ....engine.interpretation.rule_formatting import WILDCARD
from ....engine.model.hierarchy import Concept, Hierarchy
from ....engine.runtime.arrays import Floats, Ints
from ...controls import create_plain_text_label
from ..style import DARK_TEXT, get_ordinal_colours
from .painting import GroupedHeaderView, OutlineDelegate
from .points import PointsModel
from .rule_models import (
    CORRECTED_MARK,
    FIRED_MARK,
    INFERRED_LABEL,
    LOCKED_MARK,
    VIOLATION_MARK,
    MatrixModel,
    RuleListModel,
    RuleModel,
    TableViewModel,
)

MODES = {"matrix": "Matrix", "rules": "Compact", "all": "All rules"}
_SPARSE_TAB_LABELS = ("Combinations seen", "Points")
_POINTS_NOTE = "Add up the first line and one line for each known input; the most points win. A listed rule goes first."
_MAX_COLUMN_WIDTH = 190  # pixels
_MAX_MATRIX_WIDTH = 100  # values of the last input; a wider table is shown as a list
_MAX_LEADING_INPUTS = 5  # with more inputs, the output column is moved to the front
_N_WIDTH_SAMPLE_ROWS = 30  # rows measured to size the columns
_MAX_REPORT_ROWS = 100


class ConceptTableView(QWidget):
    """The table of one concept. The selection is a set of rule indices, so it is independent of `mode`."""

    selection_changed = pyqtSignal()  # emitted only on user input
    mode_changed = pyqtSignal(str)

    def __init__(self, parent: QWidget | None = None, mode: str = "matrix") -> None:
        super().__init__(parent)
        self.view_model: TableViewModel | None = None
        self.model: RuleModel | None = None
        self._selected_rules: Ints = np.empty(0, int)
        self._case_values: Sequence[int] = ()
        self.tabs, self.sparse_tabs = _create_tabs(MODES.values()), _create_tabs(_SPARSE_TAB_LABELS)
        self.sparse_tabs.currentChanged.connect(self._populate_table)
        self.tabs.setCurrentIndex(list(MODES).index(mode))
        self.tabs.currentChanged.connect(self._on_mode_changed)
        self.table = QTableView(wordWrap=False)
        self.table.setItemDelegate(OutlineDelegate(self.table))
        self.table.setHorizontalHeader(GroupedHeaderView(self.table))
        self.table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.table.verticalHeader().hide()
        self.legend = create_plain_text_label()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for widget in (self.tabs, self.sparse_tabs, self.table, self.legend):
            layout.addWidget(widget)
        self.sparse_tabs.hide()

    def sizeHint(self) -> QSize:
        return QSize(420, 280)

    @property
    def mode(self) -> str:
        return list(MODES)[self.tabs.currentIndex()]

    @property
    def rules_model(self) -> RuleModel:
        """A model of the rules in the current `mode`, even while the Points tab is shown."""
        assert self.view_model is not None
        return _create_rule_model(self.view_model, self.mode)[0]

    def set_concept(
        self,
        hierarchy: Hierarchy,
        name: str,
        *,
        support: Floats | None = None,
        colours: Sequence[QColor] | None = None,
        corrected_rules: Collection[int] = (),
        fired_rule: int | None = None,
        conflicts: Mapping[int, RuleConflict] | None = None,
        case_values: Sequence[int] = (),
        selected_rules: Sequence[int] | Ints = (),
    ) -> None:
        """Display the table of concept `name`.

        `support` is the row weight of each rule, and defaults to the training support. `fired_rule` and
        `case_values` are the rule and the input codes of the traced case.
        """
        concept = hierarchy[name]
        assert isinstance(concept, Concept)
        is_same_table = self.view_model is not None and self.view_model.concept.inputs == concept.inputs
        scrollbars = (self.table.horizontalScrollBar(), self.table.verticalScrollBar())
        scroll_positions = [scrollbar.value() * is_same_table for scrollbar in scrollbars]
        support = concept.table.support if support is None else support
        colours = colours or get_ordinal_colours(len(concept.values))
        violations = find_displayed_violations(hierarchy, concept)
        self.view_model = TableViewModel(
            hierarchy, concept, colours, support, violations, corrected_rules, fired_rule, conflicts or {}
        )
        self._selected_rules, self._case_values = np.array(selected_rules, int), case_values
        if not is_same_table:
            with QSignalBlocker(self.sparse_tabs):
                self.sparse_tabs.setCurrentIndex(is_additive_table(concept.lookup))
        self._populate_table()
        for scrollbar, value in zip(scrollbars, scroll_positions, strict=True):
            scrollbar.setValue(value)

    def clear(self) -> None:
        self.view_model, self._selected_rules = None, np.empty(0, int)
        self._populate_table()

    def get_selected_rules(self) -> Ints:
        return self._selected_rules

    def to_html(self) -> str:
        """Return the table in the current `mode` as HTML, preceded by the fallback points if it is sparse."""
        if self.view_model is None:
            return ""
        points_html = (
            ""
            if self.view_model.concept.lookup.is_dense
            else _format_html_table(PointsModel(self.view_model, self._case_values), _POINTS_NOTE)
        )
        return points_html + _format_html_table(*_create_rule_model(self.view_model, self.mode))

    def _populate_table(self) -> None:
        is_sparse = self.view_model is not None and not self.view_model.concept.lookup.is_dense
        self.tabs.setVisible(not is_sparse)
        self.sparse_tabs.setVisible(is_sparse)
        has_points = is_sparse and self.sparse_tabs.currentIndex() == 1
        model, note = None, ""
        if self.view_model is not None:
            model, note = (
                (PointsModel(self.view_model, self._case_values), _POINTS_NOTE)
                if has_points
                else _create_rule_model(self.view_model, self.mode)
            )
        old_selection_model = self.table.selectionModel()
        self.table.setModel(model)
        self.model = model
        if old_selection_model is not None and old_selection_model is not self.table.selectionModel():
            old_selection_model.deleteLater()
        self.legend.setText(note)
        self.legend.setVisible(bool(note))
        if model is None:
            return
        is_matrix = isinstance(model, MatrixModel)
        behaviour, selection_mode = QTableView.SelectionBehavior, QTableView.SelectionMode
        self.table.setSelectionMode(selection_mode.NoSelection if has_points else selection_mode.ExtendedSelection)
        self.table.setSelectionBehavior(behaviour.SelectItems if is_matrix else behaviour.SelectRows)
        n_lines = 2 if is_matrix and model.view_model.support is not None else 1
        self.table.verticalHeader().setDefaultSectionSize(n_lines * self.fontMetrics().height() + 10)
        self._resize_columns(model, is_matrix)
        if isinstance(model, RuleListModel) and model.output_columns.start > _MAX_LEADING_INPUTS:
            # Move the output to the front, where it is visible without scrolling.
            for position, column in enumerate(range(model.output_columns.start, len(model.headers))):
                self.table.horizontalHeader().moveSection(column, position)
        self.table.updateGeometries()
        self._restore_selection(model)
        self.table.selectionModel().selectionChanged.connect(self._on_selection_changed)

    def _resize_columns(self, model: RuleModel, is_matrix: bool) -> None:
        rows, measure_text = range(min(model.n_rows, _N_WIDTH_SAMPLE_ROWS)), self.fontMetrics().horizontalAdvance
        widths = []
        for column in range(len(model.headers)):
            header = model.headerData(column, Qt.Orientation.Horizontal)
            lines = "\n".join([header, *(model.get_text(row, column) for row in rows)]).split("\n")
            widths.append(min(max(map(measure_text, lines)) + 16, _MAX_COLUMN_WIDTH))
        max_output_width = max(widths[column] for column in model.output_columns)
        for column, width in enumerate(widths):
            self.table.setColumnWidth(
                column, max(max_output_width if is_matrix and column in model.output_columns else width, 48)
            )

    def _restore_selection(self, model: RuleModel) -> None:
        runs: list[list[int]] = []  # [top, bottom, column]; merged because Qt is slow with many selection ranges
        for row, column in sorted(model.find_cells(self._selected_rules), key=lambda item: item[::-1]):
            if runs and runs[-1][1:] == [row - 1, column]:
                runs[-1][1] = row
            else:
                runs.append([row, row, column])
        selection, is_list = QItemSelection(), isinstance(model, RuleListModel)
        for top, bottom, column in runs:
            left, right = (0, len(model.headers) - 1) if is_list else (column, column)
            selection.select(model.index(top, left), model.index(bottom, right))
        self.table.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.Select)

    def _on_selection_changed(self) -> None:
        model = self.model
        assert model is not None
        is_selected = np.zeros(model.view_model.concept.table.n_rules, bool)
        for selection_range in self.table.selectionModel().selection():
            columns = [
                column for column in model.output_columns if selection_range.left() <= column <= selection_range.right()
            ]
            for row in range(selection_range.top(), selection_range.bottom() + 1):
                for column in columns or [selection_range.left()]:
                    is_selected[model.get_rules(row, column)] = True
        self._selected_rules = np.flatnonzero(is_selected)
        self.selection_changed.emit()

    def _on_mode_changed(self) -> None:
        self._populate_table()
        self.mode_changed.emit(self.mode)


def _create_tabs(labels: Iterable[str]) -> QTabBar:
    tabs = QTabBar(expanding=False, drawBase=False)
    for label in labels:
        tabs.addTab(label)
    return tabs


def _create_rule_model(view_model: TableViewModel, mode: str) -> tuple[RuleModel, str]:
    """Return the item model for `mode` and its legend. Fall back to the full list if `mode` does not apply."""
    table = view_model.concept.lookup
    model: RuleModel = RuleListModel(view_model)
    if not table.is_dense:
        note = "Only combinations that were seen are listed, and can be corrected. Points decide the rest."
    elif mode == "matrix" and max(table.shape[1:][-1:], default=0) <= _MAX_MATRIX_WIDTH:
        model, note = MatrixModel(view_model), ""
    elif mode == "rules" and table.choices is None and (implicants := find_implicants(table)):
        model = RuleListModel(view_model, implicants)
        note = f"{WILDCARD} is any value. Lines overlap only where they agree."
    else:
        note = "" if mode == "all" else "This form cannot hold the table, so it is listed in full."
    return model, " ".join([note, *_get_legend_notes(view_model)]).strip()


def _get_legend_notes(view_model: TableViewModel) -> list[str]:
    notes = {
        f"Pale rules are {INFERRED_LABEL}: no row has their values.": view_model.inferred_mask.any(),
        f"{FIRED_MARK} The rule in use.": view_model.fired_rule is not None,
        f"{VIOLATION_MARK} This rule, or one beside it, goes against the trend.": view_model.violations,
        "Grey rules are open: they give several values.": view_model.concept.lookup.choices is not None,
        f"{LOCKED_MARK} Locked against revision.": view_model.locked_rules,
        f"{CORRECTED_MARK} Corrected by hand.": view_model.corrected_rules,
    }
    return [note for note, applies in notes.items() if applies]


def _format_html_table(model: RuleModel, legend: str) -> str:
    def format_cell(tag: str, text: str, colour: QColor | None = None) -> str:
        style = f' style="background: {colour.name()}; color: {DARK_TEXT.name()}"' if colour else ""
        return f"<{tag}{style}>{'<br>'.join(map(escape, text.splitlines()))}</{tag}>"

    rows = ["".join(format_cell("th", header) for header in model.headers)]
    for row in range(min(model.n_rows, _MAX_REPORT_ROWS)):
        colours = [model.get_colour(row, c) if c in model.output_columns else None for c in range(len(model.headers))]
        rows.append("".join(format_cell("td", model.get_text(row, c), colour) for c, colour in enumerate(colours)))
    truncation_note = (
        f"The first {_MAX_REPORT_ROWS} of {model.n_rows:,} lines. " if model.n_rows > _MAX_REPORT_ROWS else ""
    )
    rows_html = "".join(f"<tr>{cells}</tr>" for cells in rows)
    return f"<table>{rows_html}</table><p>{truncation_note}{escape(legend)}</p>"
