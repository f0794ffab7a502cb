"""The HINT Decompose widget."""

from copy import copy
from functools import partial
from typing import Any

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QFormLayout, QTabWidget, QWidget
from Orange.base import Model
from Orange.data import Table
from Orange.preprocess import Preprocess
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output, OWWidget
from orangewidget.utils.signals import LazyValue

from ..analysis.intervals import with_intervals
from ..analysis.rule_conflicts import select_affected_rows
from ..engine.editing.edits import Edit, EditedHierarchy
from ..engine.errors import InputError
from ..engine.interpretation.structure_summary import summarize_structure
from ..engine.model.hierarchy import Hierarchy
from ..engine.options import MAX_EFFORT
from ..engine.runtime.monitor import Monitor
from ..engine.warmup import warm_up
from ..learner import HINTLearner
from ..model import HINTModel
from ..resources import get_icon_path
from .base import SEARCHING_MESSAGE, TrainingWidget
from .controls import create_plain_text_label, create_setting_combo
from .leaks import LEAK_WARNING, start_leak_monitor
from .methods import M_TOOLTIP, MAX_BOUND, METHOD_DESCRIPTIONS, METHOD_LABELS, get_method_report_items
from .summaries import describe_size
from .task import TaskFunction
from .views.directions import DIRECTION_LABELS, DirectionList
from .views.editing.change_list import HEADERS, ChangeList
from .views.outline import Outline

CRITERION_LABELS = {"values": "Fewest values", "complexity": "Smallest tables"}
COLUMN_MODE_LABELS = {"add": "Add the concepts to the inputs", "replace": "Replace the inputs with the concepts"}
MAX_SEED = 999_999
SEED_TOOLTIP = "The same seed gives the same model. Try a few to see which concepts do not depend on chance."
EXTEND_LABEL = "Let new columns join its tables"
EXTEND_TOOLTIP = "A column joins the table whose errors it clearly explains."
EFFORTS = (0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 30.0, float(MAX_EFFORT))


class OWDecompose(TrainingWidget):
    name = "HINT Decompose"
    description = "Find the concepts in which inputs act together, and a scorecard for the inputs that act separately."
    icon = get_icon_path("Decompose.svg")
    priority = 20
    keywords = "hint decompose, function decomposition, hierarchy, concepts, scorecard, learner, classifier, regression"

    class Inputs(TrainingWidget.Inputs):
        preprocessor = Input("Preprocessor", Preprocess)
        start = Input("Start Model", Model)

    class Outputs:
        learner = Output("Learner", HINTLearner, dynamic=False)
        model = Output("Model", HINTModel, dynamic=False)
        # Explicit, so that Canvas links Learner, which does not leak the target, to Test and Score by default.
        data = Output("Data", Table, explicit=True)
        change_rows = Output("Rows of the Change", Table, explicit=True)

    class Warning(OWWidget.Warning):
        outdated = Msg("Press Apply to use the new settings.")
        leak = Msg(LEAK_WARNING)

    class Information(TrainingWidget.Information):
        stopped = Msg("Stopped early: the Model is the best found so far. The Learner still does a full search.")

    settings_version = 1
    learner_name: str = Setting("", schema_only=True)
    method: str = Setting("auto", schema_only=True)  # schema-only, so examples do not change the user's default
    effort: float = Setting(1.0)
    max_bound: int = Setting(2)
    criterion: str = Setting("values")
    fixed_m: bool = Setting(False)
    m: float = Setting(2.0)
    seed: int = Setting(0)
    directions: dict[str, int] = Setting({}, schema_only=True)  # may include features absent from the current data
    rejections: list[Edit] = Setting([], schema_only=True)  # rejected changes to the Start Model
    extend: bool = Setting(False, schema_only=True)
    columns: str = Setting("add")
    auto_apply: bool = Setting(True)

    def __init__(self) -> None:
        super().__init__()
        warm_up()  # even without data, because Test and Score cannot cancel a Learner that is compiling
        self.preprocessor: Preprocess | None = None
        self.start_model: Model | None = None
        self.learner: HINTLearner | None = None
        self.model: HINTModel | None = None
        gui.lineEdit(
            self.controlArea,
            self,
            "learner_name",
            box="Name",
            placeholderText="HINT",
            callback=self._send_named_outputs,
        )
        self._add_method_controls()
        self.start_box = gui.vBox(self.controlArea, "Start Model")
        gui.checkBox(
            self.start_box, self, "extend", EXTEND_LABEL, callback=self._on_settings_changed, tooltip=EXTEND_TOOLTIP
        )
        box = gui.vBox(self.controlArea, "Output data")
        box.layout().addWidget(create_setting_combo(self, "columns", COLUMN_MODE_LABELS, self._on_columns_changed))
        gui.rubber(self.controlArea)
        gui.auto_apply(self.buttonsArea, self, "auto_apply", commit=self.commit)
        self.outline = Outline("No hierarchy yet.")
        self.direction_list, self.tabs = DirectionList(), QTabWidget()
        self.direction_list.changed.connect(self._on_directions_changed)
        self.tabs.addTab(self.outline, "Hierarchy")
        self.tabs.addTab(self.direction_list, "Directions")
        self.change_list = ChangeList()
        self.change_list.rejections_changed.connect(self._on_rejections_changed)
        self.change_list.selection_changed.connect(self._send_change_rows)
        self.tabs.addTab(self.change_list, "Changes")
        self.mainArea.layout().addWidget(self.tabs)
        self.stop_button = gui.button(
            self.mainArea, self, "Stop and Keep the Best So Far", self.stop_task, autoDefault=False
        )
        start_leak_monitor(self, "Learner")
        self.on_busy_changed(False)
        self._update_controls()
        self.commit.now()

    def sizeHint(self) -> QSize:
        return QSize(760, 440)

    def _add_method_controls(self) -> None:
        box = gui.vBox(self.controlArea, "Method")
        self.method_description = create_plain_text_label()
        box.layout().addWidget(create_setting_combo(self, "method", METHOD_LABELS, self._on_settings_changed))
        box.layout().addWidget(self.method_description)
        self._option_rows: list[tuple[QWidget, tuple[str, ...]]] = []

        def add_option(label: str | QWidget, control: QWidget, tooltip: str, *methods: str) -> None:
            row = gui.widgetBox(box, orientation=QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow))
            row.layout().addRow(label, control)
            row.setToolTip(tooltip)
            self._option_rows.append((row, methods))

        on_changed = self._on_settings_changed
        efforts = sorted({*EFFORTS, self.effort})
        effort_box = gui.hBox(None)
        slider = gui.valueSlider(effort_box, self, "effort", values=efforts, labelFormat="%g×", callback=on_changed)
        slider.setTracking(False)
        add_option("Effort:", effort_box, "More effort takes longer, and may find a better hierarchy.", "auto")
        bound_spin = gui.spin(None, self, "max_bound", 2, MAX_BOUND, callback=on_changed, keyboardTracking=False)
        add_option(
            "Most inputs joined:", bound_spin, "The most inputs that one step joins.", "min_complexity", "min_error"
        )
        criterion_combo = create_setting_combo(self, "criterion", CRITERION_LABELS, on_changed)
        add_option(
            "Choose by:", criterion_combo, "Which group of inputs each step turns into a concept.", "min_complexity"
        )
        fixed_m_check_box = gui.checkBox(None, self, "fixed_m", "Fixed noise, m:", callback=on_changed)
        m_spin = gui.doubleSpin(None, self, "m", 0, 1000, 0.1, decimals=2, callback=on_changed, keyboardTracking=False)
        add_option(fixed_m_check_box, m_spin, M_TOOLTIP, "min_error")
        seed_spin = gui.spin(None, self, "seed", 0, MAX_SEED, callback=on_changed, keyboardTracking=False)
        add_option("Seed:", seed_spin, SEED_TOOLTIP, "auto", "min_error")

    def _update_controls(self) -> None:
        self.method_description.setText(METHOD_DESCRIPTIONS.get(self.method, ""))
        self.controls.m.setEnabled(self.fixed_m)
        for row, methods in self._option_rows:
            row.setVisible(self.method in methods)
        tab_index, direction_count = self.tabs.indexOf(self.direction_list), len(self._get_active_directions())
        self.tabs.setTabText(tab_index, f"Directions ({direction_count})" if direction_count else "Directions")
        self.tabs.setTabEnabled(tab_index, self.method == "auto")
        self.tabs.setTabVisible(self.tabs.indexOf(self.change_list), self.start_model is not None)
        self.start_box.setVisible(self.start_model is not None)

    def _get_active_directions(self) -> dict[str, int]:
        """Return the directions of the features in the data, or all stored directions if there is no data."""
        inputs = self.directions if self.data is None else {attribute.name for attribute in self.data.domain.attributes}
        return {name: direction for name, direction in self.directions.items() if name in inputs}

    def _on_directions_changed(self, changes: dict[str, int]) -> None:
        self.directions = {name: direction for name, direction in (self.directions | changes).items() if direction}
        self._on_settings_changed()

    @Inputs.preprocessor
    def set_preprocessor(self, preprocessor: Preprocess | None) -> None:
        self.preprocessor = preprocessor

    @Inputs.start
    def set_start_model(self, model: Model | None) -> None:
        has_connection_changed, self.start_model = (model is None) != (self.start_model is None), model
        self._update_controls()
        if has_connection_changed:
            self.tabs.setCurrentWidget(self.outline if model is None else self.change_list)

    def _get_revision_parameters(self) -> dict[str, Any]:
        if self.start_model is None:
            return {}
        if not isinstance(self.start_model, HINTModel):
            raise InputError("The Start Model must come from HINT Decompose, Hierarchy Viewer or DEXi Model.")
        return {"start": EditedHierarchy(self.start_model.hierarchy, self.rejections).hierarchy, "extend": self.extend}

    def _on_rejections_changed(self, rejections: list[Edit]) -> None:
        self.rejections = rejections
        self._on_settings_changed()

    def _show_changes(self) -> None:
        start = self.start_model.hierarchy if isinstance(self.start_model, HINTModel) else None
        self.change_list.show_revision(start, self.model and self.model.hierarchy, self.rejections)

    def _send_change_rows(self) -> None:
        change = self.change_list.selected_change
        rows = (
            partial(select_affected_rows, self.model, change, self.data)
            if change and self.model and self.data
            else None
        )
        self.Outputs.change_rows.send(rows and LazyValue[Table](rows))

    def handleNewSignals(self) -> None:
        self.direction_list.show_inputs(self.data, self.directions)
        self._update_controls()
        self.commit.now()

    def _on_settings_changed(self) -> None:
        self._update_controls()
        self.Warning.outdated(shown=not self.auto_apply)
        self.commit.deferred()

    @gui.deferred
    def commit(self) -> None:
        self.Warning.outdated.clear()
        try:
            self.learner = HINTLearner(
                self.method,
                random_state=self.seed,
                preprocessors=self.preprocessor,
                **self._get_method_parameters(),
                **self._get_revision_parameters(),
            )
        except InputError as error:
            self.learner = None
            self.clear_results()
            self.reject_settings(error)
        else:
            self.restart_training()
        self._send_named_outputs()

    def _get_method_parameters(self) -> dict[str, Any]:
        if self.method == "auto":
            return {"effort": self.effort, "monotone": self._get_active_directions() or None}
        if self.method == "min_error":
            return {"max_bound": self.max_bound, "m": self.m if self.fixed_m else None}
        return {"max_bound": self.max_bound, "criterion": self.criterion}

    def _send_named_outputs(self) -> None:
        self.Outputs.learner.send(self._copy_with_name(self.learner))
        self.Outputs.model.send(self._copy_with_name(self.model))

    def _copy_with_name(self, original: Any) -> Any:
        """Return a renamed shallow copy of `original`, which downstream widgets may still reference."""
        if original is None:
            return None
        named_copy = copy(original)
        named_copy.name = self.learner_name or "HINT"
        return named_copy

    def _on_columns_changed(self) -> None:
        if self.data is not None and self.model is not None:
            self.Outputs.data.send(None)
            self.start_task(self.make_task_function(self.data))

    def clear_results(self) -> None:
        self.model = None
        self.Information.stopped.clear()
        self.outline.show_hierarchy(None)
        self._show_changes()
        self.Outputs.model.send(None)
        self.Outputs.data.send(None)

    def make_task_function(self, data: Table) -> TaskFunction:
        learner, cached_model, columns = self.learner, self.model, self.columns
        assert learner is not None

        def run_task(monitor: Monitor) -> tuple[HINTModel, Table, str]:
            model = cached_model or learner(data, monitor=monitor.create_submonitor(0, 0.97))
            monitor.report_progress(0.97)
            return model, with_intervals(model, data, model.transform.add_to(data, columns == "replace")), columns

        return run_task

    def stop_task(self) -> None:
        super().stop_task()
        self.stop_button.setEnabled(False)
        self.Information.stopped()

    def on_busy_changed(self, busy: bool) -> None:
        self.stop_button.setEnabled(busy and self.model is None)
        if busy and self.model is None:
            self.outline.heading.setText(SEARCHING_MESSAGE)

    def on_best_changed(self, hierarchy: Hierarchy) -> None:
        self.outline.show_hierarchy(hierarchy, "Best so far: ")

    def on_failed(self) -> None:
        self.clear_results()

    def on_done(self, result: tuple[HINTModel, Table, str]) -> None:
        model, data, columns = result
        if model is not self.model:
            self.model = model
            self.outline.show_hierarchy(model.hierarchy)
            self._show_changes()
            self.Outputs.model.send(self._copy_with_name(model))
        if columns == self.columns:
            self.Outputs.data.send(data)
        else:  # the `columns` setting changed during the fit
            self._on_columns_changed()

    def send_report(self) -> None:
        if self.learner is None:
            return
        learner, is_auto = self.learner, self.learner.method == "auto"
        directions = [f"{name} {DIRECTION_LABELS[direction]}" for name, direction in (learner.monotone or {}).items()]
        items = [
            ("Name", self.learner_name or "HINT"),
            *get_method_report_items(learner.method, learner.m),
            ("Effort", f"{learner.effort:g}×" if is_auto else None),
            ("Directions", ", ".join(directions) or None),
            ("Most inputs joined", None if is_auto else learner.max_bound),
            ("Choose by", CRITERION_LABELS[learner.criterion] if learner.method == "min_complexity" else None),
            ("Seed", None if learner.method == "min_complexity" else learner.random_state),
            ("Start Model", self.start_model and self.start_model.name),
            ("Search", "stopped early" if self.Information.stopped.is_shown() else None),
            ("Output data", COLUMN_MODE_LABELS[self.columns]),
        ]
        self.report_key_values("", items)
        self.report_data_summary("Data", self.data)
        if self.model:
            hierarchy = self.model.hierarchy
            self.report_text("Hierarchy", f"{summarize_structure(hierarchy)}\n{describe_size(hierarchy)}\n{hierarchy}")
        if rows := self.change_list.get_report_rows():
            self.report_rows("Changes", [*HEADERS, ""], rows)
