"""Base classes for widgets: background tasks, training data validation and messages."""

from typing import Any

from Orange.data import Table
from Orange.widgets.utils.sql import check_sql_input
from Orange.widgets.widget import Input, Msg, OWWidget

from ..conversion.diagnostics import collect_input_warnings
from ..conversion.tables import get_training_data_error
from ..engine.errors import InputError
from ..engine.model.hierarchy import Hierarchy
from ..engine.warmup import is_compiling
from . import summaries  # noqa: F401 (a signal type needs its summary before a widget declares it)
from .reporting import PlainTextReport
from .task import Task, TaskFunction, TaskRunner, format_error

MAX_DATA_WARNINGS = 5
SEARCHING_MESSAGE = "Searching…"


class BackgroundWidget(PlainTextReport, OWWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that runs one task at a time off the GUI thread. Call `start_task` and override `on_done`.

    The task function receives a `Monitor` and must report progress several times a second, because each report is a
    cancellation point. It must not access the widget. An `InputError` that it raises is shown as the widget's error.
    """

    # Whether tasks need the training kernels, which take far longer to compile than the prediction kernels.
    needs_training_kernels = False

    class Error(OWWidget.Error):
        bad_input = Msg("{}")
        out_of_memory = Msg("There is not enough memory. Take fewer rows in Data Sampler, or fewer columns.")
        failed = Msg("Unexpected error: {}")

    class Information(OWWidget.Information):
        compiling = Msg("Compiling HINT for this computer. This is needed once, and takes up to 20 seconds.")

    def __init__(self) -> None:
        super().__init__()
        self._runner = TaskRunner(self, self.needs_training_kernels)
        self._runner.done.connect(self._on_task_done)
        self._runner.failed.connect(self._on_task_failed)
        self._runner.progressed.connect(self._on_progress)
        self._runner.best_changed.connect(self.on_best_changed)

    @property
    def task(self) -> Task | None:
        return self._runner.task

    def start_task(self, function: TaskFunction, needs_kernels: bool = True) -> None:
        """Cancel any running task and start `function`. With `needs_kernels`, it first waits for kernel compilation."""
        self._clear_errors()
        self._runner.start_task(function, needs_kernels)
        self.progressBarInit()
        self.setInvalidated(True)
        self.on_busy_changed(True)

    def cancel_task(self) -> None:
        """Cancel any running task, discarding its result, and clear the errors of the last task."""
        self._runner.cancel_task()
        self._clear_errors()
        self._reset_busy_state()

    def stop_task(self) -> None:
        """Request that the running task finish early and return its best result so far."""
        if self.task:
            self.task.is_stopped = True

    def on_done(self, result: Any) -> None:
        """Show the task's `result` and send the outputs."""
        raise NotImplementedError

    def on_failed(self) -> None:
        """Handle a task that raised an exception. The error message is already shown."""

    def on_best_changed(self, hierarchy: Hierarchy) -> None:
        """Handle a new best `hierarchy` reported by the running task."""

    def on_busy_changed(self, busy: bool) -> None:
        """Handle the start of a task (`busy` is True), or its completion, failure or cancellation."""

    def onDeleteWidget(self) -> None:
        for runner in self.findChildren(TaskRunner):
            runner.cancel_task()
        super().onDeleteWidget()

    def _on_progress(self, progress: float) -> None:
        self._show_compiling(is_compiling())
        self.progressBarSet(100 * progress)

    def _on_task_done(self, result: Any) -> None:
        try:
            self.on_done(result)
        finally:
            self._reset_busy_state()

    def _on_task_failed(self, error: BaseException) -> None:
        try:
            self._show_error(error)
            self.on_failed()
        finally:
            self._reset_busy_state()

    def _show_error(self, error: BaseException) -> None:
        if isinstance(error, InputError):
            self.Error.bad_input(str(error))
        elif isinstance(error, MemoryError):
            self.Error.out_of_memory()
        else:
            self.Error.failed(format_error(error), exc_info=error)

    def _clear_errors(self) -> None:
        for message in (self.Error.bad_input, self.Error.out_of_memory, self.Error.failed):
            message.clear()

    def _show_compiling(self, compiling: bool) -> None:
        if compiling != self.Information.compiling.is_shown():
            self.Information.compiling(shown=compiling)
            self.setStatusMessage("Compiling…" if compiling else "")

    def _reset_busy_state(self) -> None:
        if self.task:  # `on_done` started another task
            return
        self._show_compiling(False)
        if self.isInvalidated():
            self.progressBarFinished()
            self.setInvalidated(False)
            self.on_busy_changed(False)


class TrainingWidget(BackgroundWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that trains on its Data input.

    Override `clear_results`, `make_task_function` and `on_done`, and call `restart_training` when a setting changes.
    To add inputs, subclass `TrainingWidget.Inputs`.
    """

    needs_training_kernels = True

    class Inputs:
        data = Input("Data", Table, default=True)

    class Error(BackgroundWidget.Error):
        bad_data = Msg("{}")

    def __init__(self) -> None:
        super().__init__()
        self.data: Table | None = None  # also None if the input is not valid training data

    @Inputs.data
    @check_sql_input
    def set_data(self, data: Table | None) -> None:
        error_message = None if data is None else get_training_data_error(data)
        self.Error.bad_data(error_message, shown=bool(error_message))
        self.data = None if error_message else data
        self.warning("\n".join(collect_input_warnings(data)[:MAX_DATA_WARNINGS]) if data is not None else None)

    def handleNewSignals(self) -> None:
        self.restart_training()

    def restart_training(self) -> None:
        """Clear the results, and start a new task if there is data."""
        self.clear_results()
        if self.data is None:
            self.cancel_task()
            return
        try:
            self.start_task(self.make_task_function(self.data))
        except InputError as error:
            self.reject_settings(error)

    def reject_settings(self, error: InputError) -> None:
        """Cancel the task and show `error` for invalid settings, such as a method name saved by a later release."""
        self.cancel_task()
        self.Error.bad_input(str(error))

    def clear_results(self) -> None:
        """Clear the views, and send None on the outputs that depend on the data."""
        raise NotImplementedError

    def make_task_function(self, data: Table) -> TaskFunction:
        """Return the function to run in the background, with `data` and the current settings bound."""
        raise NotImplementedError
