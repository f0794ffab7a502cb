"""Compare Feature Constructor with OpenFE and scikit-mdr by the error of C4.5 on the constructed features.

Requires `pip install openfe scikit-mdr`, which the `benchmarks` extra omits.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from itertools import combinations
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from common import (
    N_THREADS,
    compute_error_percent,
    compute_geometric_mean,
    create_suite_parser,
    load_suite,
    print_table,
    time_call,
    to_tables,
)
from Orange.data import Domain

from orangecontrib.hint import C45Learner, ConstructFeatures

N_FEATURES = 8
# Cases with few columns: OpenFE fits a LightGBM model per candidate, and candidates grow quadratically with columns.
OPENFE_CASES = (
    *("car/350", "employ/500", "breast-cancer", "nursery/650"),
    *("car/700+noise", "employ/1500+noise", "nursery/1300+noise", "heart-disease"),
)
MDR_CASES = {"gametes-2way": 2, "gametes-3way": 3}


def evaluate_hint_features(split: Any) -> tuple[float, float]:
    """Return C4.5's error (%) with the features from `ConstructFeatures`, and the construction time in seconds."""
    train, test = to_tables(split)
    augmented_data, seconds = time_call(ConstructFeatures(N_FEATURES, n_jobs=N_THREADS), train)
    return compute_error_percent(C45Learner()(augmented_data), test), seconds


def compute_c45_error(split: Any, extra_columns: pd.DataFrame) -> float:
    """Return C4.5's error (%) with `extra_columns` added, which hold the training rows followed by the test rows."""
    combined_frame = pd.concat(
        [extra_columns.reset_index(drop=True), pd.concat([split.train, split.test], ignore_index=True)],
        axis=1,
    )
    train, test = to_tables(
        SimpleNamespace(train=combined_frame[: len(split.train)], test=combined_frame[len(split.train) :])
    )
    return compute_error_percent(C45Learner()(train), test)


def evaluate_openfe_features(split: Any) -> tuple[float, float]:
    """Return C4.5's error (%) with the features from OpenFE, and the search time in seconds."""
    from openfe import OpenFE, transform

    combined_frame = pd.concat([split.train, split.test], ignore_index=True).iloc[:, :-1]
    train, test = combined_frame[: len(split.train)].copy(), combined_frame[len(split.train) :].copy()
    # OpenFE fails if a class is absent from a data block, so use one block and drop classes with under 5 rows.
    is_common = split.train.groupby("class", observed=True)["class"].transform("size") >= 5
    search_frame = train[is_common].reset_index(drop=True)
    classes = pd.DataFrame({"class": pd.factorize(split.train["class"][is_common], sort=True)[0]})
    # OpenFE writes files to the working directory and prints progress.
    with (
        TemporaryDirectory() as directory,
        chdir(directory),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        search = partial(OpenFE().fit, n_data_blocks=1, n_jobs=N_THREADS, verbose=False)
        features, seconds = time_call(search, search_frame, classes, "classification")
        transformed_frame = pd.concat(transform(train, test, features[:N_FEATURES], N_THREADS))
        new_features = transformed_frame.iloc[:, combined_frame.shape[1] :]
    for name in new_features:
        is_nominal = name in new_features.select_dtypes(exclude="number")
        new_features[name] = (
            new_features[name].map(str, na_action="ignore").astype("category") if is_nominal else new_features[name]
        )
    return compute_c45_error(split, new_features), seconds


def evaluate_mdr_features(split: Any, order: int) -> list[float]:
    """Return the errors (%) of C4.5 with MDR's best feature, of C4.5 with its best eight, and of its best model alone.

    MDR is given the true interaction `order`, and tries every column set of that size.
    """
    from mdr import MDR

    train, test = to_tables(split)
    x, y = np.vstack([train.X, test.X]).astype(int), train.Y.astype(int)

    def build_feature(columns: tuple[int, ...], rows: slice = slice(None)) -> Any:
        return MDR().fit(x[: len(y), columns], y).transform(x[rows, columns]).ravel()

    column_sets = sorted(
        combinations(range(x.shape[1]), order), key=lambda s: np.mean(build_feature(s, slice(len(y))) != y)
    )
    new_features = pd.DataFrame({str(columns): build_feature(columns) for columns in column_sets[:N_FEATURES]})
    single_feature_error = 100 * float(np.mean(new_features.iloc[len(y) :, 0] != test.Y))
    new_features = new_features.astype(str).astype("category")
    return [
        compute_c45_error(split, new_features.iloc[:, :1]),
        compute_c45_error(split, new_features),
        single_feature_error,
    ]


def compare_with_openfe(splits: dict[str, Callable[[int], Any]], names: tuple[str, ...]) -> None:
    rows = []

    def iter_results() -> Iterator[tuple[object, ...]]:
        for name in names:
            split = splits[name](0)
            error, seconds = evaluate_hint_features(split)
            openfe_error, openfe_seconds = evaluate_openfe_features(split)
            rows.append((error, openfe_error, seconds, openfe_seconds))
            yield name, compute_c45_error(split, pd.DataFrame()), *rows[-1]

    print_table(["case", "C4.5 alone, %", "with ours, %", "with OpenFE, %", "ours, s", "OpenFE, s"], iter_results())
    errors = np.mean(rows, 0)[:2]
    speedup = compute_geometric_mean(openfe_time / hint_time for *_, hint_time, openfe_time in rows)
    print(f"Mean error: ours {errors[0]:.2f}%, OpenFE {errors[1]:.2f}%. Ours is {speedup:.1f} times as fast.\n")


def evaluate_hint_on_mdr_case(split: Any) -> list[float]:
    """Return the three errors of `evaluate_mdr_features` for the features from `ConstructFeatures`."""
    train, test = to_tables(split)
    ranking = ConstructFeatures().rank(train)
    with_one, with_eight = (ConstructFeatures(n).add(train, ranking) for n in (1, N_FEATURES))
    single_feature = with_one.transform(Domain(with_one.domain.attributes[-1:], with_one.domain.class_var))
    return [compute_error_percent(C45Learner()(table), test) for table in (with_one, with_eight, single_feature)]


def compare_with_mdr(splits: dict[str, Callable[[int], Any]], seeds: tuple[int, ...]) -> Iterator[tuple[object, ...]]:
    for name, order in MDR_CASES.items():
        yield name, "ours", *np.mean([evaluate_hint_on_mdr_case(splits[name](seed)) for seed in seeds], 0)
        yield name, "scikit-mdr", *np.mean([evaluate_mdr_features(splits[name](seed), order) for seed in seeds], 0)


def main() -> None:
    parser = create_suite_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, and three cases for OpenFE")
    parser.add_argument("--only", choices=["openfe", "mdr"])
    arguments = parser.parse_args()
    suite = load_suite(arguments.suite)
    splits = {case.name: case.split for case in suite.cases()}
    evaluate_hint_features(splits["heart-disease"](0))  # warm-up: loads the kernels
    if arguments.only != "mdr":
        compare_with_openfe(splits, OPENFE_CASES[:3] if arguments.quick else OPENFE_CASES)
    if arguments.only != "openfe":
        header = ["case", "features", "C4.5 with 1 more, %", "with 8 more, %", "the first feature alone, %"]
        print_table(header, compare_with_mdr(splits, suite.SEEDS[:1] if arguments.quick else suite.SEEDS))


if __name__ == "__main__":
    main()
