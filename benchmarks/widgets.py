"""Time each training widget from input to output, and compare it with the equivalent script.

Run as `python benchmarks/widgets.py`. It generates its tables and needs no display. `--rows 1000000` takes minutes.

- stall: the longest block of the event loop, from the input until the result is drawn and sent.
- cancel: the time from removing the input, a fifth of the way through the task, until the task's thread exits.
- cancel at worst: the longest interval between two cancellation checks of the task.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from AnyQt.QtCore import QEventLoop, Qt, QTimer, qInstallMessageHandler
from AnyQt.QtWidgets import QApplication
from common import print_table, time_call
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.analysis.exploration import run_exploration
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.experiments import feature_sweep, learning_curve
from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.widgets.base import TrainingWidget
from orangecontrib.hint.widgets.owc45 import OWC45
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owfeaturesweep import OWFeatureSweep
from orangecontrib.hint.widgets.owlearningcurve import OWLearningCurve
from orangecontrib.hint.widgets.owpartitionexplorer import OWPartitionExplorer
from orangecontrib.hint.widgets.owredundancyremoval import OWRedundancyRemoval
from orangecontrib.hint.widgets.task import Task

N_COLUMNS, NOISE, FOLDS = 30, 0.15, 3
Script = Callable[[Table], object]

SCRIPTS: dict[type[TrainingWidget], Script] = {
    OWDecompose: lambda data: HINTLearner()(data).transform.add_to(data),
    OWRedundancyRemoval: RemoveRedundant(),
    OWFeatureConstructor: ConstructFeatures(),
    OWC45: C45Learner(),
    OWPartitionExplorer: lambda data: (
        run_exploration(data, [], Options()).build_model(finish=False).transform.add_to(data)
    ),
}
#: These widgets fit many models, so they run only on the small table.
EXPERIMENTS: dict[type[TrainingWidget], Script] = {
    OWLearningCurve: lambda data: learning_curve(data, [C45Learner()], np.linspace(0.1, 0.9, 9).tolist(), repeats=5),
    OWFeatureSweep: lambda data: feature_sweep(data, [], 8, folds=FOLDS),
}


def make_long_table(n_rows: int) -> Table:
    """Return `n_rows` housing loans with label noise, padded to `N_COLUMNS` with irrelevant columns."""
    loans, rng = load_sample("housing-loans-all"), np.random.default_rng(0)
    indices, target = rng.integers(len(loans), size=n_rows), loans.domain.class_var
    extras = [DiscreteVariable(f"extra {i}", tuple("abc")) for i in range(N_COLUMNS - loans.X.shape[1])]
    x = np.hstack([loans.X[indices], rng.integers(3, size=(n_rows, len(extras)), dtype=np.int8)])
    y = np.where(rng.random(n_rows) < NOISE, rng.integers(len(target.values), size=n_rows), loans.Y[indices])
    return Table.from_numpy(Domain([*loans.domain.attributes, *extras], target), x, y)


def run_until(action: Callable[[], object], is_done: Callable[[], bool]) -> tuple[float, float]:
    """Run `action`, then the event loop until `is_done()`. Return the total seconds and the longest stall."""
    loop, timestamps = QEventLoop(), [time.perf_counter()]

    def on_timeout() -> None:
        timestamps.append(time.perf_counter())
        if is_done():
            loop.quit()

    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer, timeout=on_timeout)
    action()
    timer.start()
    loop.exec()
    timer.stop()
    QApplication.processEvents()  # the last repaint
    timestamps.append(time.perf_counter())
    return timestamps[-1] - timestamps[0], float(np.diff(timestamps).max())


@contextmanager
def record_cancellation_checks() -> Iterator[dict[Task, list[float]]]:
    """Yield a dict that collects, for each task, the times of its cancellation checks followed by its end time."""
    check_times: dict[Task, list[float]] = {}
    original_on_progress = Task._on_progress

    def record_check(task: Task, progress: float) -> None:
        if task not in check_times:
            check_times[task] = []
            task.future.add_done_callback(lambda _: check_times[task].append(time.perf_counter()))
        check_times[task].append(time.perf_counter())
        original_on_progress(task, progress)

    with patch.object(Task, "_on_progress", record_check):
        yield check_times


def send_data(widget: TrainingWidget, data: Table | None) -> None:
    widget.set_data(data)
    widget.handleNewSignals()


def is_finished(widget: Any) -> bool:
    return widget.task is None and not (isinstance(widget, OWPartitionExplorer) and widget.preview_runner.task)


def measure_cancel_seconds(widget: TrainingWidget, data: Table, delay: float) -> float:
    """Start a task, cancel it after `delay` seconds, and return the seconds until its thread exits."""
    send_data(widget, None)
    deadline = time.perf_counter() + delay
    run_until(partial(send_data, widget, data), lambda: time.perf_counter() > deadline or widget.task is None)
    task = widget.task
    return run_until(partial(send_data, widget, None), lambda: task is None or not task.thread.is_alive())[0]


def measure_widget(widget_class: type[TrainingWidget], script: Script, data: Table) -> tuple[object, ...]:
    script_seconds = time_call(script, data)[1]
    widget = widget_class()
    if isinstance(widget, OWLearningCurve):
        widget.insert_learner(0, C45Learner())
    if isinstance(widget, OWFeatureSweep):
        widget.controls.folds.setValue(FOLDS)
    widget.show()
    QApplication.processEvents()
    with record_cancellation_checks() as check_times:
        seconds, max_stall = run_until(partial(send_data, widget, data), partial(is_finished, widget))
    max_check_interval = max(float(np.diff(times).max(initial=0)) for times in check_times.values())
    if widget.Error.active:
        raise SystemExit(f"{widget_class.name}: {' '.join(map(str, widget.Error.active))}")
    cancel_seconds = measure_cancel_seconds(widget, data, seconds / 5)
    widget.onDeleteWidget()
    widget.hide()
    return (
        widget_class.name,
        f"{len(data):,} × {len(data.domain.attributes)}",
        script_seconds,
        seconds,
        max_stall,
        cancel_seconds,
        max_check_interval,
    )


def iter_results(n_rows: int) -> Iterator[tuple[object, ...]]:
    small, large = load_sample("heart-disease"), make_long_table(n_rows)
    for script in SCRIPTS.values():
        script(small)  # warm-up: loads the kernels
    for data, scripts in ((small, SCRIPTS | EXPERIMENTS), (large, SCRIPTS)):
        yield from (measure_widget(widget_class, script, data) for widget_class, script in scripts.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=300_000, help="the row count of the large table")
    n_rows = parser.parse_args().rows
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = QApplication([])
    qInstallMessageHandler(lambda *_: None)  # the offscreen platform logs warnings for every window
    print_table(
        ["widget", "table", "script, s", "widget, s", "stall, s", "cancel, s", "cancel at worst, s"],
        iter_results(n_rows),
    )
    app.quit()


if __name__ == "__main__":
    main()
