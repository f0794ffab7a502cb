"""The Partition Explorer widget."""

from __future__ import annotations

from typing import TYPE_CHECKING

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QGraphicsScene, QLineEdit
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, Output, OWWidget

from ..analysis.exploration import Exploration, run_exploration
from ..engine.options import Options
from ..engine.runtime.monitor import Monitor
from ..model import HINTModel
from ..resources import get_icon_path
from .base import TrainingWidget
from .controls import create_plain_text_label, create_setting_combo
from .methods import METHOD_LABELS
from .summaries import describe_size
from .task import TaskFunction, TaskRunner, format_error
from .views.partition.accepted_concepts import AcceptedConceptList
from .views.partition.bound_sets import BoundSetChooser
from .views.partition.step_view import StepView

if TYPE_CHECKING:  # widget discovery must not load Numba
    from ..engine.exploration.state import StepPreview

MERGE_METHOD_LABELS = METHOD_LABELS | {"min_complexity": "Graph colouring"}
MAX_BOUND = 4
_MAX_REPORTED_BOUND_SETS = 15
_COMPUTING_MESSAGE = "Working out the step…"


class OWPartitionExplorer(TrainingWidget):
    name = "Partition Explorer"
    description = "Decompose a table step by step: see each partition matrix, and accept and name the concepts."
    icon = get_icon_path("PartitionExplorer.svg")
    priority = 60
    keywords = "partition explorer, partition matrix, incompatibility graph, supervised decomposition, bound set"

    class Outputs:
        model = Output("Model", HINTModel, dynamic=False)
        data = Output("Data", Table)

    class Warning(OWWidget.Warning):
        skipped_concepts = Msg("Some accepted concepts do not fit this data, and are set aside until they do.\n{}")
        too_sparse = Msg("The data is too sparse for this method, so its ranking is mostly luck. Choose Automatic.")

    graph_name = "printable_scene"

    settings_version = 1
    groups: list[tuple[str, list[str]]] = Setting([], schema_only=True)
    method: str = Setting("auto", schema_only=True)  # schema-only, so examples do not change the user's default
    m: float = Setting(2.0)
    max_bound: int = Setting(2)
    finish: bool = Setting(False, schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.exploration: Exploration | None = None
        self._previous_exploration: Exploration | None = None  # reused if the data is unchanged
        self.model: HINTModel | None = None
        self.view = StepView(self)
        self.mainArea.layout().addWidget(self.view)
        self.preview_runner = TaskRunner(self)
        self.preview_runner.done.connect(self._show_preview)
        self.preview_runner.failed.connect(lambda error: self.view.show_message(format_error(error)))
        self._add_method_controls()
        self._add_step_controls()
        self.clear_results()

    def sizeHint(self) -> QSize:
        return QSize(1240, 740)

    def _add_method_controls(self) -> None:
        box = gui.vBox(self.controlArea, "Merging of Columns")
        row = gui.hBox(box)
        row.layout().addWidget(create_setting_combo(self, "method", MERGE_METHOD_LABELS, self.restart_training), 1)
        spin_options = {"callback": self.restart_training, "keyboardTracking": False}
        gui.doubleSpin(
            row, self, "m", 0, 1000, 0.5, label="m:", tooltip="A larger m expects more noise.", **spin_options
        )
        self.method_label = create_plain_text_label()
        box.layout().addWidget(self.method_label)
        gui.spin(box, self, "max_bound", 2, MAX_BOUND, label="Largest ranked bound set:", **spin_options)

    def _add_step_controls(self) -> None:
        box = gui.vBox(self.controlArea, "Next Concept")
        self.chooser = BoundSetChooser()
        self.chooser.selection_changed.connect(self._start_preview)
        box.layout().addWidget(self.chooser, 1)
        row = gui.hBox(box)
        self.name_edit = QLineEdit(textChanged=self._validate_name, returnPressed=self.accept_concept)
        gui.widgetLabel(row, "Name:")
        row.layout().addWidget(self.name_edit)
        self.accept_button = gui.button(row, self, "Accept", self.accept_concept, autoDefault=False)
        self.name_error_label = create_plain_text_label()
        box.layout().addWidget(self.name_error_label)
        box = gui.vBox(self.controlArea, "Accepted Concepts")
        self.concept_list = AcceptedConceptList()
        self.concept_list.concept_selected.connect(self._show_accepted_concept)
        box.layout().addWidget(self.concept_list)
        self.undo_button = gui.button(box, self, "Undo the Last", self.undo_last_concept, autoDefault=False)
        gui.checkBox(box, self, "finish", "Let the default method finish", callback=self._start_output_task)
        self.model_label = create_plain_text_label()
        box.layout().addWidget(self.model_label)

    @property
    def printable_scene(self) -> QGraphicsScene | None:
        return self.view.build_printable_scene()

    def accept_concept(self) -> None:
        if self.accept_button.isEnabled():
            name, inputs = self._get_new_name(), list(self.chooser.bound_set)
            # Only a skipped concept can conflict with the new one, which replaces it.
            compatible_groups = [
                group for group in self.groups if group[0] != name and set(group[1]).isdisjoint(inputs)
            ]
            self.groups = [*compatible_groups, (name, inputs)]
            self.restart_training()

    def undo_last_concept(self) -> None:
        self.groups = self.groups[:-1]
        self.restart_training()

    def clear_results(self) -> None:
        last_exploration = self.exploration or self._previous_exploration
        self._previous_exploration = (
            last_exploration if last_exploration and last_exploration.data is self.data else None
        )
        self.exploration = None
        self.Warning.skipped_concepts.clear()
        self.Warning.too_sparse.clear()
        self.chooser.set_candidates((), (), True)
        self.concept_list.set_groups(self.groups, {})
        self.undo_button.setEnabled(bool(self.groups))
        self.controls.m.setEnabled(self.method != "min_complexity")
        self.method_label.clear()
        self.name_edit.clear()
        self._clear_preview("The steps appear here once there is data." if self.data is None else "")
        self._send_outputs(None, None)

    def make_task_function(self, data: Table) -> TaskFunction:
        groups, previous_exploration = list(self.groups), self._previous_exploration
        method, max_bound, m = self.method, self.max_bound, self.m
        return lambda monitor: run_exploration(
            data, groups, Options(method, max_bound=max_bound, m=m), monitor, previous_exploration
        )

    def on_done(self, result: Exploration | tuple[HINTModel, Table]) -> None:
        if isinstance(result, Exploration):
            self._show_exploration(result)
            self._start_output_task()
        else:
            self._send_outputs(*result)

    def send_report(self) -> None:
        if self.exploration is None:
            return
        stage = self.exploration.stage
        self.report_data_summary("Data", self.data)
        self.report_key_values("", [("Merging", self.method_label.text()), ("m", stage.m)])
        if stage.groups:
            self.report_key_values(
                "Accepted concepts", [(name, ", ".join(inputs)) for name, inputs in stage.groups.items()]
            )
        if rows := self.chooser.get_rows():
            self.report_rows("The best bound sets", self.chooser.get_header(), rows[:_MAX_REPORTED_BOUND_SETS])
        if self.view.preview:
            self.report_plot("Step", self.view.matrix_view.scene())
            self.report_plot(self.view.graph_view.scene())
            self.report_raw(self.view.format_tables_html())
        if self.model:
            self.report_text("Model, finished by the default method" if self.finish else "Model", str(self.model))

    def _show_exploration(self, exploration: Exploration) -> None:
        self.exploration, stage = exploration, exploration.stage
        messages = [f"{name}: {message}" for name, message in exploration.skipped_groups.items()]
        self.Warning.skipped_concepts("\n".join(messages), shown=bool(messages))
        self.Warning.too_sparse(shown=exploration.is_too_sparse)
        self.controls.m.setEnabled(stage.m is not None)
        self.method_label.setText(exploration.describe_merging())
        self.chooser.set_candidates(list(stage.inputs), exploration.ranking, stage.m is None)
        self.concept_list.set_groups(self.groups, exploration.skipped_groups)
        if exploration.ranking:
            self.chooser.select_bound_set(exploration.ranking[0].inputs)
            self._start_preview()
        elif stage.groups:
            self.concept_list.select_concept(list(stage.groups)[-1])
        else:
            self._clear_preview("There is no bound set to rank: that takes three inputs that vary.")

    def _start_preview(self) -> None:
        self.concept_list.clearSelection()
        self._clear_preview(_COMPUTING_MESSAGE if self.chooser.bound_set else "Tick the inputs of the new concept.")
        if self.exploration and (bound_set := self.chooser.bound_set):
            stage = self.exploration.stage
            self.preview_runner.start_task(lambda monitor: stage.build_preview(bound_set, monitor=monitor))

    def _show_accepted_concept(self, name: str) -> None:
        if self.exploration:
            stage = self.exploration.stage
            self.chooser.select_bound_set(())
            self._clear_preview(_COMPUTING_MESSAGE)
            self.preview_runner.start_task(lambda monitor: stage.build_accepted_preview(name, monitor))

    def _clear_preview(self, message: str) -> None:
        self.preview_runner.cancel_task()
        self.view.show_message(message)
        self.name_edit.setPlaceholderText("")
        self._validate_name()

    def _show_preview(self, preview: StepPreview) -> None:
        self.view.show_step(preview)
        if self.chooser.bound_set:
            self.name_edit.setPlaceholderText(preview.hierarchy.concepts[-2].name)
        self._validate_name()

    def _get_new_name(self) -> str:
        return str(self.name_edit.text().strip() or self.name_edit.placeholderText())

    def _validate_name(self) -> None:
        error_message, has_preview = None, bool(self.chooser.bound_set and self.view.preview)
        if self.exploration and has_preview:
            error_message = self.exploration.stage.get_name_error(self._get_new_name())
        elif self.exploration and len(self.exploration.stage.inputs) < 3:
            error_message = "Too few inputs are left for another step."
        self.accept_button.setEnabled(has_preview and not error_message)
        self.name_error_label.setText(error_message or "")
        self.name_error_label.setVisible(bool(error_message))

    def _start_output_task(self) -> None:
        if (exploration := self.exploration) is None:
            return
        finish = self.finish

        def run_task(monitor: Monitor) -> tuple[HINTModel, Table]:
            model = exploration.build_model(finish, monitor)
            return model, model.transform.add_to(exploration.data)

        self._send_outputs(None, None)
        self.start_task(run_task)

    def _send_outputs(self, model: HINTModel | None, data: Table | None) -> None:
        self.model = model
        self.model_label.setText(f"Model: {describe_size(model.hierarchy)}." if model else "")
        self.Outputs.model.send(model)
        self.Outputs.data.send(data)
