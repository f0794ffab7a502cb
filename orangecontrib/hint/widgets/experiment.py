"""The base class of Learning Curve and Feature Sweep."""

from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue
from typing import Any

from AnyQt.QtCore import Qt, QTimer
from AnyQt.QtWidgets import QWidget
from Orange.base import Learner
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, MultiInput, Output, OWWidget

from ..experiments.results import Results
from ..experiments.scores import ACCURACY, CLASSIFICATION_SCORES, REGRESSION_SCORES, RMSE
from .base import TrainingWidget
from .controls import create_setting_combo
from .task import TaskFunction
from .views.curves import BANDS, CurvesView

REDRAW_INTERVAL_MS = 200


class ExperimentWidget(TrainingWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that evaluates its input learners, plots partial results as they arrive, and outputs the scores.

    Override `add_controls`, `make_experiment`, `get_plotted_scores` and `get_report_settings`.
    """

    class Inputs(TrainingWidget.Inputs):
        learners = MultiInput("Learner", Learner, filter_none=True)

    class Outputs:
        scores = Output("Scores", Table, default=True)
        runs = Output("Runs", Table)

    class Warning(OWWidget.Warning):
        learner_failed = Msg("{}")
        stopped = Msg("Stopped after {:,} of {:,} fits. The plot and the outputs hold only those.")

    graph_name = "plot"
    band = Setting("deviation")
    score = Setting(ACCURACY)
    amount_score = Setting(RMSE)

    def __init__(self) -> None:
        super().__init__()
        self.learners: list[Learner] = []
        self.results: Results | None = None
        self._partial_results: SimpleQueue[Results] = SimpleQueue()
        self._redraw_timer = QTimer(self, interval=REDRAW_INTERVAL_MS, timeout=self._show_partial_results)
        self.plot = CurvesView(self)
        self.mainArea.layout().addWidget(self.plot)
        self.add_combo_box(self.add_controls(), "Band:", "band", BANDS, self.update_plot)
        gui.rubber(self.controlArea)
        self.run_button = gui.button(self.buttonsArea, self, "Run Again", self._on_run_clicked, autoDefault=False)
        self.run_button.setEnabled(False)

    def add_controls(self) -> QWidget:
        """Fill the control area, and return the box that holds the plot controls."""
        raise NotImplementedError

    def make_experiment(self, data: Table) -> Callable[..., Results]:
        """Return the experiment with the current settings bound. It is called with `monitor` and `on_results`."""
        raise NotImplementedError

    def get_plotted_scores(self) -> Sequence[str]:
        raise NotImplementedError

    def get_report_settings(self) -> list[tuple[str, object]]:
        """Return the settings as (label, value) pairs for the report."""
        raise NotImplementedError

    def has_log_axis(self) -> bool:
        return False

    def add_spin_box(
        self, box: QWidget, label: str, setting: str, minimum: float, maximum: float, **options: Any
    ) -> None:
        """Add a spin box for `setting` that restarts the experiment. The type of `minimum` selects int or float."""
        defaults = {"callback": self.restart_training, "alignment": Qt.AlignmentFlag.AlignRight, "controlWidth": 80}
        options = defaults | options
        gui.spin(
            box, self, setting, minimum, maximum, label=label, spinType=type(minimum), keyboardTracking=False, **options
        )

    def add_combo_box(
        self, box: QWidget, label: str, setting: str, labels: Mapping[str, str], callback: Callable[[], None]
    ) -> QWidget:
        row, combo = gui.hBox(box), create_setting_combo(self, setting, labels, callback)
        gui.widgetLabel(row, label, labelWidth=62)
        row.layout().addWidget(combo, 1)
        return row

    def add_score_controls(self, box: QWidget, extra_scores: Mapping[str, str]) -> None:
        """Add score combo boxes for classification and regression. Only the one for the target's type is visible."""
        self._classification_score_row = self.add_combo_box(
            box, "Score:", "score", {**CLASSIFICATION_SCORES, **extra_scores}, self.update_plot
        )
        self._regression_score_row = self.add_combo_box(
            box, "Score:", "amount_score", {**REGRESSION_SCORES, **extra_scores}, self.update_plot
        )
        self._regression_score_row.hide()

    @property
    def has_numeric_target(self) -> bool:
        return self.data is not None and self.data.domain.has_continuous_class

    @property
    def selected_score(self) -> str:
        return str(self.amount_score if self.has_numeric_target else self.score)

    @Inputs.learners
    def set_learner(self, index: int, learner: Learner) -> None:
        self.learners[index] = learner

    @Inputs.learners.insert
    def insert_learner(self, index: int, learner: Learner) -> None:
        self.learners.insert(index, learner)

    @Inputs.learners.remove
    def remove_learner(self, index: int) -> None:
        del self.learners[index]

    def clear_results(self) -> None:
        self._partial_results = SimpleQueue()  # a cancelled task may still write to the old queue
        self.Warning.stopped.clear()
        self._classification_score_row.setVisible(not self.has_numeric_target)
        self._regression_score_row.setVisible(self.has_numeric_target)
        self.run_button.setEnabled(self.data is not None)
        self._show_results(None)
        self._send_outputs()

    def make_task_function(self, data: Table) -> TaskFunction:
        experiment, queue = self.make_experiment(data), self._partial_results
        return lambda monitor: experiment(monitor=monitor, on_results=queue.put)

    def on_done(self, results: Results) -> None:
        self._show_results(results)
        self._send_outputs()

    def on_busy_changed(self, busy: bool) -> None:
        self.run_button.setText("Stop" if busy else "Run Again")
        if busy:
            self._redraw_timer.start()
        else:
            self._redraw_timer.stop()

    def onDeleteWidget(self) -> None:
        self._redraw_timer.stop()
        super().onDeleteWidget()

    def update_plot(self) -> None:
        self.plot.show_results(self.results, self.get_plotted_scores(), self.band, self.has_log_axis())

    def send_report(self) -> None:
        self.report_data_summary("Data", self.data)
        self.report_key_values("Experiment", [*self.get_report_settings(), ("Band", BANDS[self.band])])
        if (results := self.results) is None:
            return
        self.report_plot()
        notes = [*results.failures(), *([] if results.is_complete else ["The experiment has not run to its end."])]
        if notes:
            self.report_text("", "\n".join(notes))
        for score in self.get_plotted_scores():
            rows = [
                (name, f"{x:.3g}", f"{mean:.4g}", f"{deviation:.2g}" if n_runs > 1 else "", int(n_runs))
                for learner_index, name in enumerate(results.learners)
                for x, mean, deviation, n_runs in zip(*results.curve(learner_index, score), strict=True)
            ]
            self.report_rows(score, ["Learner", results.x_name, "Mean", "SD", "Runs"], rows)

    def _on_run_clicked(self) -> None:
        if self.task is None:
            self.restart_training()
            return
        self._show_partial_results()
        self._send_outputs()
        self.cancel_task()
        if self.results and not self.results.is_complete:
            self.Warning.stopped(len(self.results.runs), self.results.n_planned)

    def _show_partial_results(self) -> None:
        if queued_results := [self._partial_results.get() for _ in range(self._partial_results.qsize())]:
            self._show_results(queued_results[-1])

    def _show_results(self, results: Results | None) -> None:
        self.results = results
        failures = results.failures() if results else []
        self.Warning.learner_failed("\n".join(failures), shown=bool(failures))
        self.update_plot()

    def _send_outputs(self) -> None:
        self.Outputs.scores.send(self.results and self.results.summary_table())
        self.Outputs.runs.send(self.results and self.results.runs_table())
