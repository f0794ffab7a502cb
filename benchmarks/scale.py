"""Compare the default method with LightGBM on long and wide tables, through Orange and scikit-learn."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import N_THREADS, create_suite_parser, encode_one_hot, load_suite, print_table, time_call
from lightgbm import LGBMClassifier
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.estimators import HINTClassifier

NOISE = 0.15


def measure_peak_megabytes(function: Callable[[], Any]) -> float:
    """Return the peak memory allocated by `function`. The kernels allocate nothing, so tracemalloc sees all of it."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def to_table(x: np.ndarray, y: np.ndarray, sizes: list[int], n_classes: int) -> Table:
    *features, target = (
        DiscreteVariable(f"x{index}", tuple(map(str, range(size)))) for index, size in enumerate([*sizes, n_classes])
    )
    return Table.from_numpy(Domain(features, target), x.astype(float), y.astype(float))


def measure_long_table(suite: Any, path: Path, n_rows: int) -> Iterator[tuple[object, ...]]:
    """Yield results on 30 columns that include an expert model's inputs. Only the training labels are noisy."""
    expert, rng = suite.ExpertModel(path), np.random.default_rng(0)
    sizes = expert.sizes + [3] * (30 - len(expert.sizes))
    x, x_test = (rng.integers(sizes, size=(n_rows, 30), dtype=np.int8) for _ in range(2))
    y = np.where(rng.random(n_rows) < NOISE, rng.integers(expert.classes, size=n_rows), expert(x))
    train, test = to_table(x, y, sizes, expert.classes), to_table(x_test, expert(x_test), sizes, expert.classes)
    frame, test_frame = (pd.DataFrame(cells).rename(columns=str).astype("category") for cells in (x, x_test))

    def measure_learner(
        name: str, fit: Callable[[], Any], predict: Callable[[Any], Any], *extra_cells: object
    ) -> tuple[object, ...]:
        model, fit_seconds = time_call(fit)
        classes, predict_seconds = time_call(predict, model)
        return f"{n_rows:,}", name, fit_seconds, predict_seconds, 100 * float(np.mean(classes != test.Y)), *extra_cells

    learner = HINTLearner(n_jobs=N_THREADS)
    transform = learner(train).transform
    extras = time_call(transform.add_to, test)[1], measure_peak_megabytes(lambda: learner(train)), train.X.nbytes / 1e6
    yield measure_learner("HINTLearner", lambda: learner(train), lambda model: model(test), *extras)
    for estimator in (HINTClassifier(n_jobs=N_THREADS), LGBMClassifier(n_jobs=N_THREADS, verbose=-1)):
        fit = partial(estimator.fit, frame, y)
        yield measure_learner(type(estimator).__name__, fit, lambda model: model.predict(test_frame), "", "", "")


def measure_rare_rules(suite: Any, path: Path) -> Iterator[tuple[object, ...]]:
    """Yield results on a million rows with 5% noise and 16 irrelevant columns, for a model with rarely used rules."""
    split = suite.model_split(path, 1_000_000, 0.05, 16, 0)
    for estimator in (HINTClassifier(n_jobs=N_THREADS), LGBMClassifier(n_jobs=N_THREADS, verbose=-1)):
        is_hint = isinstance(estimator, HINTClassifier)
        train, test = (frame.iloc[:, :-1] if is_hint else encode_one_hot(frame) for frame in (split.train, split.test))
        model, seconds = time_call(estimator.fit, train, split.train["class"])
        yield (
            type(estimator).__name__,
            seconds,
            100 * float(np.mean(model.predict(test) != split.test["class"])),
        )


def measure_wide_table() -> Iterator[tuple[object, ...]]:
    """Yield results on 10,000 columns, of which two interact to determine the class and have no main effect."""
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(2000, 10_000), dtype=np.int8)
    pair = rng.choice(x.shape[1], 2, replace=False)
    y = np.where(rng.random(len(x)) < 2 * NOISE, rng.integers(2, size=len(x)), x[:, pair].sum(1) % 3 == 0)
    table, true_leaves = to_table(x, y, [3] * x.shape[1], 2), {f"x{column}" for column in pair}
    model, seconds = time_call(HINTLearner(n_jobs=N_THREADS), table)
    yield "HINTLearner", seconds, model.hierarchy.root.leaves == true_leaves
    peer, seconds = time_call(LGBMClassifier(n_jobs=N_THREADS, verbose=-1).fit, table.X, y)
    yield "LGBMClassifier", seconds, set(np.argsort(peer.feature_importances_)[-2:]) == set(pair)


def main() -> None:
    parser = create_suite_parser(__doc__)
    parser.add_argument("--model", default="enterprise", help="the expert model that labels the long table")
    options = parser.parse_args()
    suite, path = load_suite(options.suite), options.suite / "models" / f"{options.model}.dxi"
    header = ["rows", "learner", "fit, s", "predict, s", "error, %", "add concepts, s", "fit adds, MB", "table, MB"]
    print_table(header, (row for n_rows in (100_000, 1_000_000) for row in measure_long_table(suite, path, n_rows)))
    print_table(["learner", "fit on Skiers, s", "error, %"], measure_rare_rules(suite, path.with_name("Skiers.dxi")))
    print_table(["learner", "fit, s", "finds the pair"], measure_wide_table())


if __name__ == "__main__":
    main()
