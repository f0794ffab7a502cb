"""Measure the run time of the default preprocessors and their effect on other learners."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from common import (
    compute_error_percent,
    compute_error_ratio,
    compute_geometric_mean,
    create_suite_parser,
    load_suite,
    print_table,
    time_call,
    to_tables,
)
from lightgbm import LGBMClassifier
from Orange.data import Table

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant

N_FEATURES = 8
QUICK_CASES = (
    *("car/350", "nursery/650", "enterprise/1700", "employ/1500+noise", "ipsim/5000+noise", "employ/500+20"),
    *("ipsim/1500+20", "voting", "heart-disease", "soybean", "gametes-2way", "gametes-wide", "poker"),
)


def report_clutter(cases: list[Any], seeds: tuple[int, ...]) -> None:
    """Print how many of the added random columns, and how many others, `RemoveRedundant` drops."""

    def measure_dropped_columns(split: Any) -> tuple[float, float]:
        train = to_tables(split)[0]
        dropped = {v.name for v in train.domain.attributes} - {v.name for v in RemoveRedundant()(train).domain}
        return 100 * len(dropped & split.extras) / len(split.extras), len(dropped - split.extras)

    rows = _average_over_seeds(cases, ["cluttered"], seeds, measure_dropped_columns)
    print_table(["case", "extra columns dropped, %", "others dropped"], [row[1:] for row in rows])
    print(f"Dropped {np.mean([row[2] for row in rows]):.1f}% of the extra columns.\n")


def report_removal(cases: list[Any], seeds: tuple[int, ...]) -> None:
    """Print LightGBM's error before and after `RemoveRedundant`."""

    def measure_errors(split: Any) -> tuple[float, ...]:
        train, test = to_tables(split)
        reduced_data = RemoveRedundant()(train)
        before = compute_lightgbm_error(train, test)
        after = compute_lightgbm_error(reduced_data, test.transform(reduced_data.domain))
        return len(train) + len(test), train.X.shape[1], reduced_data.X.shape[1], before, after

    rows = _average_over_seeds(cases, ["real", "games"], seeds, measure_errors)
    table_rows = [(name, round(n_columns), *rest) for _, name, _, n_columns, *rest in rows]
    print_table(["case", "columns", "kept", "LightGBM, %", "after, %"], table_rows)
    error_increases = np.array([after - before for *_, before, after in rows])
    max_increase = error_increases[[row[2] > 1000 for row in rows]].max()
    print(
        f"The error changes by {error_increases.mean():+.2f} points on average, "
        f"and {max_increase:+.2f} at worst over 1,000 rows.\n"
    )


def compute_lightgbm_error(train: Table, test: Table) -> float:
    def encode_table(table: Table) -> Any:
        pairs = zip(table.domain.attributes, table.X.T[:, :, None], strict=True)
        return np.hstack([x == np.arange(len(v.values)) if v.is_discrete else x for v, x in pairs], dtype=np.float32)

    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(encode_table(train), train.Y)
    return 100 * float(np.mean(model.predict(encode_table(test)) != test.Y))


def report_construction(cases: list[Any], seeds: tuple[int, ...]) -> None:
    """Print C4.5's error and tree size before and after `ConstructFeatures`."""

    def measure_trees(split: Any) -> tuple[float, ...]:
        train, test = to_tables(split)
        before, after = C45Learner()(train), C45Learner()(ConstructFeatures(N_FEATURES)(train))
        return (
            compute_error_percent(before, test),
            compute_error_percent(after, test),
            before.node_count(),
            after.node_count(),
        )

    rows = _average_over_seeds(cases, ["hierarchy", "noisy", "real"], seeds, measure_trees)
    header = ["C4.5, %", f"with {N_FEATURES} features, %"]
    print_table(["case", *header, "nodes", "after"], [(*row[1:4], round(row[4]), round(row[5])) for row in rows])
    summary = []
    for group in dict.fromkeys(row[0] for row in rows):
        before, after, nodes_before, nodes_after = np.array([row[2:] for row in rows if row[0] == group]).T
        ratios = compute_error_ratio(after, before), compute_geometric_mean(nodes_after / nodes_before)
        summary.append((group, before.mean(), after.mean(), *ratios))
    print_table(["group", *header, "error ratio", "size ratio"], summary)


def report_timing(cases: list[Any], seeds: tuple[int, ...]) -> None:
    """Print fit times relative to `HINTLearner` on the first seed. Uses all cores, so run it on an idle machine."""
    fitters, ratios = (HINTLearner(), RemoveRedundant(), ConstructFeatures(N_FEATURES)), []
    for fitter in fitters:
        fitter(Table("heart_disease"))  # warm-up: loads the kernels

    def iter_results() -> Iterator[tuple[object, ...]]:
        for case in cases:
            train = to_tables(case.split(seeds[0]))[0]
            seconds = [time_call(fitter, train)[1] for fitter in fitters]
            ratios.append(np.array(seconds[1:]) / seconds[0])
            yield case.name, seconds[0], *ratios[-1]

    print_table(["case", "learner, s", "removal / learner", "construction / learner"], iter_results())
    for name, time_ratios in zip(("Removal", "Construction"), np.transpose(ratios), strict=True):
        print(
            f"{name} takes {compute_geometric_mean(time_ratios):.2f} of the learner's time; "
            f"more on {sum(time_ratios > 1)} of {len(time_ratios)}."
        )


def _average_over_seeds(
    cases: list[Any], groups: list[str], seeds: tuple[int, ...], measure: Callable[[Any], tuple[float, ...]]
) -> list[tuple[Any, ...]]:
    """Return (group, name, *means of `measure` over `seeds`) for each case in `groups`."""
    return [
        (case.group, case.name, *np.mean([measure(case.split(seed)) for seed in seeds], 0))
        for case in cases
        if case.group in groups
    ]


def main() -> None:
    parts = {
        "clutter": report_clutter,
        "removal": report_removal,
        "construction": report_construction,
        "timing": report_timing,
    }
    parser = create_suite_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="one seed, and a quarter of the cases")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    suite = load_suite(arguments.suite)
    cases = [case for case in suite.cases() if case.name in QUICK_CASES or not arguments.quick]
    for name in arguments.only:
        parts[name](cases, suite.SEEDS[:1] if arguments.quick else suite.SEEDS)


if __name__ == "__main__":
    main()
