"""Background tasks for widgets and their views.

Orange's ConcurrentWidgetMixin joins its thread when the widget is deleted, and so would block for as long as
Numba compiles. A `Task` thread is never joined, and touches no Qt object: a `TaskRunner` polls it.
"""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

from AnyQt.QtCore import QObject, QTimer, pyqtSignal

from ..engine.model.hierarchy import Hierarchy
from ..engine.runtime.monitor import Monitor
from ..engine.warmup import warm_up

POLL_INTERVAL_MS = 20

type TaskFunction = Callable[[Monitor], Any]


class Cancelled(BaseException):
    """Raised in a cancelled task. It derives from BaseException, so `except Exception` does not swallow it."""


class Task:
    """A function that starts running in a daemon thread on construction, and stores its result in `future`."""

    def __init__(self, function: TaskFunction, needs_kernels: bool, needs_training_kernels: bool) -> None:
        self.future: Future[Any] = Future()
        self.progress = 0.0
        self.best_hierarchy: Hierarchy | None = None
        self.is_cancelled = False  # set by the GUI thread: raise Cancelled at the next progress report
        self.is_stopped = False  # set by the GUI thread: finish early with the best result so far
        self.thread = Thread(
            target=self._run_function,
            args=(function, needs_kernels, needs_training_kernels),
            name="HINT task",
            daemon=True,
        )
        self.thread.start()

    def _run_function(self, function: TaskFunction, needs_kernels: bool, needs_training_kernels: bool) -> None:
        try:
            while needs_kernels and not warm_up(needs_training_kernels).wait(0.05):
                self._on_progress(0.0)
            self._on_progress(0.0)
            self.future.set_result(function(Monitor(self._on_progress, self._on_best_changed, lambda: self.is_stopped)))
        except (Exception, Cancelled) as error:
            self.future.set_exception(error)

    def _on_progress(self, progress: float) -> None:
        if self.is_cancelled:
            raise Cancelled
        self.progress = progress

    def _on_best_changed(self, hierarchy: Hierarchy) -> None:
        self.best_hierarchy = hierarchy


class TaskRunner(QObject):
    """A runner of one `Task` at a time that emits its signals on the GUI thread. A cancelled task emits nothing."""

    done = pyqtSignal(object)  # the result
    failed = pyqtSignal(object)  # the exception
    progressed = pyqtSignal(float)
    best_changed = pyqtSignal(object)  # the best hierarchy so far

    def __init__(self, parent: QObject, needs_training_kernels: bool = False) -> None:
        super().__init__(parent)
        self._needs_training_kernels = needs_training_kernels
        self.task: Task | None = None
        self._emitted_best: Hierarchy | None = None
        self._timer = QTimer(self, interval=POLL_INTERVAL_MS, timeout=self._poll_task)

    def start_task(self, function: TaskFunction, needs_kernels: bool | None = None) -> None:
        """Cancel any running task and start `function`.

        With `needs_kernels`, which defaults to `needs_training_kernels`, the task first waits for kernel compilation.
        """
        self.cancel_task()
        self.task = Task(
            function,
            self._needs_training_kernels if needs_kernels is None else needs_kernels,
            self._needs_training_kernels,
        )
        self._timer.start()

    def cancel_task(self) -> None:
        self._timer.stop()
        if self.task:
            self.task.is_cancelled = True
        self.task = self._emitted_best = None

    def wait_for_task(self) -> None:
        """Block until the task ends, and emit its result now."""
        if self.task:
            self.task.thread.join()
            self._poll_task()

    def _poll_task(self) -> None:
        task = self.task
        assert task is not None
        if task.future.done():
            self.cancel_task()
            if error := task.future.exception():
                self.failed.emit(error)
            else:
                self.done.emit(task.future.result())
            return
        self.progressed.emit(task.progress)
        # A slot may process events, and so replace the task.
        if (
            task is self.task
            and (best_hierarchy := task.best_hierarchy) is not None
            and best_hierarchy is not self._emitted_best
        ):
            self._emitted_best = best_hierarchy
            self.best_changed.emit(best_hierarchy)


def format_error(error: BaseException) -> str:
    """Return the message of `error`, or its type name if it has none."""
    return str(error) or type(error).__name__
