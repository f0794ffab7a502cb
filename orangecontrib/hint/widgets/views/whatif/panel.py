"""The panel that traces one case through a hierarchy, compares it with another, and lists counterfactuals."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from AnyQt.QtCore import QSignalBlocker, Qt, pyqtSignal
from AnyQt.QtWidgets import QFormLayout, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget
from Orange.data import Table

from ....analysis.usage import RuleUsage
from ....engine.interpretation.counterfactuals import Counterfactual, CounterfactualResult, find_counterfactuals
from ....engine.interpretation.sums.distributions import interpolate_quantiles
from ....engine.interpretation.sums.notation import format_number
from ....engine.interpretation.whatif import Case, Trace, trace_case
from ....engine.model.hierarchy import Hierarchy
from ....engine.runtime.arrays import MISSING
from ....engine.runtime.monitor import Monitor
from ...controls import create_plain_text_label
from ...task import TaskRunner, format_error
from ..style import format_tooltip
from .formatting import format_possible_predictions, format_prediction, format_prediction_lines, format_search_summary
from .goal_picker import GoalPicker
from .row_picker import RowPicker, get_row_names
from .value_menu import UNKNOWN, show_number_menu, show_value_menu

_MAX_PREDICTION_WIDTH = 110  # pixels
# Up to this feature count, single-feature changes are searched on the GUI thread (about 0.3 ms per feature).
_MAX_SYNCHRONOUS_INPUTS = 40
# Delay before a background search, so that it does not slow the redraw while the user steps through rows.
_DEBOUNCE_DELAY_S = 0.2
#: Saved in workflows, so the keys must not change. "row" and "other" are [row number, row name]. "by_hand" maps a
#: feature name to its overriding label or number, or to None for a missing value. "goal" is [choice, bound text].
_DEFAULT_STATE = {"row": [1, ""], "other": [0, ""], "by_hand": {}, "fixed": [], "goal": ["", ""]}


class WhatIfPanel(QWidget):
    """The What if tab. The case is a data row (without data, the modes and medians) plus the user's overrides."""

    changed = pyqtSignal()  # emitted only on user input, after `state` is replaced by a new dict

    def __init__(self, state: Mapping[str, Any]) -> None:
        super().__init__()
        self.state: dict[str, Any] = {**_DEFAULT_STATE, **state}
        self.hierarchy: Hierarchy | None = None
        self.usage: RuleUsage | None = None
        self.case: Case | None = None
        self.trace: Trace | None = None
        self.other_trace: Trace | None = None  # trace of the comparison row
        self.counterfactuals: list[Counterfactual] = []
        self.formatters: Mapping[str, Callable[[float], str]] = {}  # by name, for date features
        self._row_names, self._numeric_features, self._is_search_enabled = get_row_names(None), set[str](), False
        self.row_picker, self.other_picker, self.goal_picker = RowPicker(), RowPicker(none_label="no row"), GoalPicker()
        self.row_picker.changed.connect(
            lambda: self._update_state(row=[self.row_picker.row, self.row_picker.name], by_hand={})
        )
        self.other_picker.changed.connect(
            lambda: self._update_state(other=[self.other_picker.row, self.other_picker.name])
        )
        self.goal_picker.changed.connect(
            lambda: self._update_state(
                goal=[self.goal_picker.choice_combo.currentText(), self.goal_picker.value_edit.text()]
            )
        )
        self.input_list = _create_tree_widget(["Tick to hold", "Click to set", "Compared"])
        self.input_list.headerItem().setToolTip(0, "The changes below leave a ticked input as it is")
        self.input_list.itemClicked.connect(self._open_value_menu)
        self.input_list.itemChanged.connect(self._on_fixed_toggled)
        self.prediction_label, self.search_status = create_plain_text_label(), create_plain_text_label()
        self.runner = TaskRunner(self)
        self.runner.done.connect(self._show_counterfactuals)
        self.runner.failed.connect(lambda error: self.search_status.setText(format_error(error)))
        self.change_list = _create_tree_widget(["Click to try", "Gives"])
        self.change_list.header().setMinimumSectionSize(48)
        self.change_list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Interactive)
        self.change_list.itemClicked.connect(self._apply_counterfactual)
        self.change_list.setMaximumHeight(130)
        self._form = QFormLayout(self, fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._form.setContentsMargins(6, 6, 6, 6)
        self._form.setVerticalSpacing(4)
        rows = [
            ("Row:", self.row_picker),
            ("Compare:", self.other_picker),
            (self.input_list,),
            (self.prediction_label,),
            ("To reach:", self.goal_picker),
        ]
        for form_row in [*rows, (self.search_status,), (self.change_list,)]:
            self._form.addRow(*form_row)

    def set_data(self, data: Table | None) -> None:
        self._row_names = get_row_names(data)

    def set_hierarchy(self, hierarchy: Hierarchy | None, usage: RuleUsage | None) -> None:
        self.hierarchy, self.usage = hierarchy, usage
        self._numeric_features = {feature.name for feature in hierarchy.continuous_features} if hierarchy else set()
        for picker, (row, name) in ((self.row_picker, self.state["row"]), (self.other_picker, self.state["other"])):
            picker.set_rows(
                len(usage.codes) if usage else 0, self._row_names if usage else self._row_names[:0], row, name
            )
        self.goal_picker.set_hierarchy(hierarchy, *self.state["goal"])
        for widget in (
            self._form.labelForField(self.goal_picker),
            self.goal_picker,
            self.search_status,
            self.change_list,
        ):
            widget.setVisible(bool(hierarchy and hierarchy.root))
        self._refresh_case()

    def set_search_enabled(self, is_enabled: bool) -> None:
        """Enable or disable the counterfactual search, which should run only while the tab is current."""
        if is_enabled != self._is_search_enabled:
            self._is_search_enabled = is_enabled
            self._search_counterfactuals()

    def override_inputs(self, *cells: tuple[int, float]) -> None:
        """Override inputs with (feature index, value) pairs. A value is a code, or a number for a numeric feature."""
        assert self.hierarchy is not None
        overrides = dict(self.state["by_hand"])
        for index, cell in cells:
            feature = self.hierarchy.features[index]
            if feature.name in self._numeric_features:
                overrides[feature.name] = None if np.isnan(cell) else float(cell)
            else:
                overrides[feature.name] = None if cell == MISSING else feature.values[int(cell)]
        self._update_state(by_hand=overrides)

    def format_report_text(self) -> str:
        """Wait for the search, and return the prediction and the counterfactuals as text for a report."""
        self.runner.wait_for_task()
        items = map(self.change_list.topLevelItem, range(self.change_list.topLevelItemCount()))
        fixed_text = f", holding {', '.join(self.state['fixed'])} fixed" * bool(self.state["fixed"])
        lines = [
            self.prediction_label.text(),
            f"To reach {self.goal_picker.text}{fixed_text}. {self.search_status.text()}",
        ]
        lines += [f"{'; '.join(item.text(0).splitlines())}: {item.text(1)}" for item in items]
        return "\n".join(lines) if self.hierarchy and self.hierarchy.root else ""

    def get_report_rows(self) -> tuple[list[str], list[list[str]]]:
        """Return the header and the rows of the input table for a report."""
        header = [
            "Input",
            self.row_picker.title if self.usage else "Value",
            *[self.other_picker.title] * bool(self.other_trace),
        ]
        items = map(self.input_list.topLevelItem, range(self.input_list.topLevelItemCount()))
        return header, [[item.text(column).removesuffix(" ▾") for column in range(len(header))] for item in items]

    def _update_state(self, **updates: Any) -> None:
        if self.state | updates != self.state:
            self.state = self.state | updates
            self._search_counterfactuals() if updates.keys() <= {"fixed", "goal"} else self._refresh_case()
            self.changed.emit()

    def _build_case(self, hierarchy: Hierarchy, row: int) -> Case:
        """Return the case for the 1-based data `row`, or without data, the mode or median of each feature."""
        if self.usage is not None:
            return Case.from_codes(hierarchy, self.usage.codes[row - 1], self.usage.numbers[row - 1])
        medians = np.array([interpolate_quantiles(feature, np.array(0.5)) for feature in hierarchy.continuous_features])
        return Case.from_codes(
            hierarchy, np.array([np.argmax(feature.proportions) for feature in hierarchy.features]), medians
        )

    def _apply_overrides(self, base_case: Case) -> Case:
        cells = base_case.cells.copy()
        for index, feature in enumerate(base_case.hierarchy.features):
            override = self.state["by_hand"].get(feature.name, ())
            if feature.name in self._numeric_features:
                cells[index] = np.nan if override is None else override if isinstance(override, float) else cells[index]
            elif override is None or override in feature.values:
                cells[index] = MISSING if override is None else feature.values.index(override)
        return base_case._replace(cells=cells)

    def _format_cell(self, index: int, cell: float) -> str:
        assert self.hierarchy is not None
        feature = self.hierarchy.features[index]
        if feature.name in self._numeric_features:
            return self.formatters.get(feature.name, format_number)(cell)
        return UNKNOWN if cell == MISSING else feature.values[int(cell)]

    def _refresh_case(self) -> None:
        scroll_position = self.input_list.verticalScrollBar().value()
        self.input_list.clear()
        self.prediction_label.clear()
        self.case = self.trace = self.other_trace = None
        if (hierarchy := self.hierarchy) is not None:
            base_case = self._build_case(hierarchy, self.row_picker.row)
            other_case = self._build_case(hierarchy, self.other_picker.row) if self.other_picker.row else None
            self.case = self._apply_overrides(base_case)
            self.trace, self.other_trace = trace_case(self.case), trace_case(other_case) if other_case else None
            self._show_inputs(self.case, base_case, other_case)
            self.input_list.verticalScrollBar().setValue(scroll_position)
            if hierarchy.root:
                self._show_prediction(
                    hierarchy, self.trace, np.array_equal(base_case.cells, self.case.cells, equal_nan=True)
                )
        self._search_counterfactuals()

    def _show_inputs(self, case: Case, base_case: Case, other_case: Case | None) -> None:
        self.input_list.setColumnHidden(2, other_case is None)
        with QSignalBlocker(self.input_list):
            for index, feature in enumerate(case.hierarchy.features):
                text = self._format_cell(index, case.cells[index])
                other_text = self._format_cell(index, other_case.cells[index]) if other_case else ""
                bold_flags = [False, text != self._format_cell(index, base_case.cells[index]), text != other_text]
                item = _add_item(self.input_list, [feature.name, f"{text} ▾", other_text], bold_flags)
                is_fixed = feature.name in self.state["fixed"]
                item.setCheckState(0, Qt.CheckState.Checked if is_fixed else Qt.CheckState.Unchecked)
        self.input_list.doItemsLayout()

    def _show_prediction(self, hierarchy: Hierarchy, case_trace: Trace, is_unmodified: bool) -> None:
        lines = format_prediction_lines(hierarchy, case_trace)
        if (
            is_unmodified
            and self.usage is not None
            and not np.isnan(actual := self.usage.classes[self.row_picker.row - 1])
        ):
            lines.append(f"In the data: {format_prediction(hierarchy, actual)}")
        if self.other_trace:
            lines.append(
                f"Predicted for {self.other_picker.title}: {format_possible_predictions(hierarchy, self.other_trace)}"
            )
        self.prediction_label.setText("\n".join(lines))

    def _search_counterfactuals(self) -> None:
        self.runner.cancel_task()
        self.change_list.clear()
        self.search_status.clear()
        self.counterfactuals = []
        if not (self._is_search_enabled and self.case and self.trace and self.case.hierarchy.root):
            return
        hierarchy, reaches_goal = self.case.hierarchy, self.goal_picker.build_predicate(self.trace)
        if reaches_goal is None:
            self.search_status.setText(
                f"Type {'a date like 2024-12-31' if hierarchy.has_date_target else 'an amount'} to reach."
            )
        elif reaches_goal(np.array([self.trace.outcome]))[0]:
            self.search_status.setText(
                "The best guess reaches it." if self.trace.is_open else "The case reaches it already."
            )
        else:
            search = partial(find_counterfactuals, self.case, reaches_goal, self.state["fixed"])
            if (
                len(hierarchy.features) <= _MAX_SYNCHRONOUS_INPUTS
                and (single_changes := search(max_changes=1)).counterfactuals
            ):
                self._show_counterfactuals(single_changes)
            else:  # the full search would block the GUI thread
                self.search_status.setText("Looking for the smallest changes…")
                self.runner.start_task(partial(_run_debounced, search))

    def _show_counterfactuals(self, changes: CounterfactualResult) -> None:
        assert self.hierarchy is not None
        hierarchy, self.counterfactuals = self.hierarchy, changes.counterfactuals
        self.search_status.setText(format_search_summary(changes))
        for cells, outcome in self.counterfactuals:
            change_texts = (
                f"{hierarchy.features[index].name} → {self._format_cell(index, cell)}" for index, cell in cells
            )
            _add_item(
                self.change_list, ["\n".join(change_texts), format_prediction(hierarchy, outcome)], [False, False]
            )
        self.change_list.setColumnWidth(1, min(self.change_list.sizeHintForColumn(1) + 8, _MAX_PREDICTION_WIDTH))

    def _on_fixed_toggled(self, item: QTreeWidgetItem) -> None:
        fixed, name = set(self.state["fixed"]), item.text(0)
        self._update_state(
            fixed=sorted(fixed | {name} if item.checkState(0) == Qt.CheckState.Checked else fixed - {name})
        )

    def _open_value_menu(self, item: QTreeWidgetItem, column: int) -> None:
        assert self.case is not None
        index = self.input_list.indexOfTopLevelItem(item)
        feature, set_value = self.case.hierarchy.features[index], partial(self._override_input, index)
        if column == 1 and feature.name in self._numeric_features:
            show_number_menu(
                self, self._format_cell(index, self.case.cells[index]), feature.name in self.formatters, set_value
            )
        elif column == 1:
            show_value_menu(self, feature.values, set_value)

    def _override_input(self, index: int, cell: float) -> None:
        self.override_inputs((index, cell))

    def _apply_counterfactual(self, item: QTreeWidgetItem) -> None:
        self.override_inputs(*self.counterfactuals[self.change_list.indexOfTopLevelItem(item)].cells)


def _run_debounced(search: Callable[[], CounterfactualResult], monitor: Monitor) -> CounterfactualResult:
    time.sleep(_DEBOUNCE_DELAY_S)
    monitor.report_progress(0)  # raises if the task was cancelled during the delay
    return search()


def _create_tree_widget(headers: Sequence[str]) -> QTreeWidget:
    view = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True, minimumHeight=70, alternatingRowColors=True)
    view.setHeaderLabels(headers)
    view.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    view.header().setStretchLastSection(False)
    view.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    return view


def _add_item(view: QTreeWidget, texts: Sequence[str], bold_flags: Sequence[bool]) -> QTreeWidgetItem:
    item, font = QTreeWidgetItem(view, texts), view.font()
    for column, (text, is_bold) in enumerate(zip(texts, bold_flags, strict=True)):
        font.setBold(is_bold)
        item.setToolTip(column, format_tooltip(*text.splitlines()))
        item.setFont(column, font)
    return item
