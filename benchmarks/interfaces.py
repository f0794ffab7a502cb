"""Time each kind of fit through the widget, `HINTLearner` and the scikit-learn estimators, at two table sizes.

Run as `PYTHONPATH=. python benchmarks/interfaces.py`. It generates its tables and needs no display.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from AnyQt.QtCore import qInstallMessageHandler
from AnyQt.QtWidgets import QApplication
from common import print_table, time_call
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, table_to_frame
from widgets import is_finished, run_until, send_data

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor
from orangecontrib.hint.export import to_sql
from orangecontrib.hint.samples.housing import load_housing_model
from orangecontrib.hint.space import space_table
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from tests.engine.revision.housing import build_skeleton

BASE_ROW_COUNT, NOISE, MISSING_FRACTION = 2000, 0.1, 0.03
INCREASING_DIRECTIONS = {feature.name: 1 for feature in load_housing_model().hierarchy.features}


def make_additive_table(n_rows: int, has_classes: bool) -> Table:
    """Return 8 numeric features with missing values and 4 categorical ones, additive except for one interaction."""
    rng = np.random.default_rng(0)
    numbers, labels = rng.normal(size=(n_rows, 8)), rng.integers(4, size=(n_rows, 4))
    total = np.tanh(numbers) @ rng.normal(size=8) + labels[:, 0] / 2 + 2 * (numbers[:, 0] > 0) * (labels[:, 1] == 0)
    total += rng.logistic(size=n_rows)
    numbers[rng.random(numbers.shape) < MISSING_FRACTION] = np.nan
    inputs = [
        *(ContinuousVariable(f"n{n}") for n in range(8)),
        *(DiscreteVariable(f"c{n}", tuple("abcd")) for n in range(4)),
    ]
    target = DiscreteVariable("y", ("no", "yes")) if has_classes else ContinuousVariable("y")
    return Table.from_numpy(Domain(inputs, target), np.hstack([numbers, labels]), total > 1 if has_classes else total)


def make_loans_table(n_rows: int) -> Table:
    return space_table(load_housing_model(), n_rows, NOISE)


FIT_CASES: dict[str, tuple[Callable[[int], Table], dict[str, Any]]] = {
    "scorecard": (partial(make_additive_table, has_classes=True), {}),
    "numeric target": (partial(make_additive_table, has_classes=False), {}),
    "tree of tables": (make_loans_table, {}),
    "directions": (partial(make_additive_table, has_classes=True), {"monotone": {"n1": 1, "c0": 1}}),
    "tree with directions": (make_loans_table, {"monotone": INCREASING_DIRECTIONS}),
    "revision": (make_loans_table, {"start": load_housing_model()}),
    "skeleton": (make_loans_table, {"start": build_skeleton(), "monotone": INCREASING_DIRECTIONS}),
}


def time_widget_fit(data: Table, options: dict[str, Any]) -> tuple[float, float]:
    """Return the seconds until the outputs (with concept columns) are sent, and the longest event loop stall."""
    widget = OWDecompose.__new__(OWDecompose, stored_settings={"directions": options.get("monotone", {})})
    widget.__init__()  # Canvas also calls __new__ and __init__ separately
    widget.show()
    widget.set_start_model(options.get("start"))
    QApplication.processEvents()
    times = run_until(partial(send_data, widget, data), partial(is_finished, widget))
    if widget.Error.active:
        raise SystemExit(" ".join(map(str, widget.Error.active)))
    widget.onDeleteWidget()
    widget.hide()
    return times


def iter_results(sizes: list[int]) -> Iterator[tuple[object, ...]]:
    for name, (make_table, options) in FIT_CASES.items():
        for data in map(make_table, sizes):
            frame = table_to_frame(data)
            estimator_class = HINTClassifier if data.domain.has_discrete_class else HINTRegressor
            model, orange_seconds = time_call(HINTLearner(**options), data)
            sklearn_seconds = time_call(estimator_class(**options).fit, frame.iloc[:, :-1], frame.iloc[:, -1])[1]
            inference_seconds = (
                time_call(*call)[1] for call in ((model, data), (model.explain, data), (to_sql, model, "rows"))
            )
            yield (
                name,
                f"{len(data):,}",
                orange_seconds,
                sklearn_seconds,
                *time_widget_fit(data, options),
                *inference_seconds,
            )


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    app = QApplication([])
    qInstallMessageHandler(lambda *_: None)  # the offscreen platform logs warnings for every window
    list(iter_results([200]))  # warm-up: loads the kernels
    header = ["fit", "rows", "Orange, s", "scikit-learn", "widget", "its stall", "predict", "explain", "export SQL"]
    print_table(header, iter_results([BASE_ROW_COUNT, 10 * BASE_ROW_COUNT]))
