"""Compare the speed of the paper's method with the authors' C++, using LightGBM to calibrate between machines."""

from pathlib import Path
from typing import Any

from common import (
    compute_error_percent,
    compute_geometric_mean,
    create_suite_parser,
    encode_one_hot,
    load_suite,
    measure_median_seconds,
    print_table,
    to_tables,
)
from lightgbm import LGBMClassifier

from orangecontrib.hint import HINTLearner

REPEATS = 3
#: Model name, row count and the ratio of the C++ fit time to LightGBM's, from the suite's README.
CASES = [
    ("nursery", 7900, 0.59),
    ("enterprise", 8000, 2.01),
    ("enterprise", 50_000, 3.07),
    ("enterprise", 167_000, 3.23),
    ("ipsim", 50_000, 0.82),
]


def measure_case(
    suite: Any, suite_directory: Path, name: str, n_rows: int, original_time_ratio: float
) -> tuple[Any, ...]:
    split = suite.model_split(suite_directory / "models" / f"{name}.dxi", n_rows, 0, 0, 0)
    train, test = to_tables(split)
    learner = HINTLearner(method="min_complexity", max_bound=2)
    error = compute_error_percent(learner(train), test)  # also loads the kernels
    hint_seconds = measure_median_seconds(REPEATS, learner, train)
    lightgbm_seconds = measure_median_seconds(
        REPEATS, LGBMClassifier(n_jobs=1, verbose=-1).fit, encode_one_hot(split.train), train.Y
    )
    return (
        name,
        n_rows,
        error,
        1000 * hint_seconds,
        1000 * lightgbm_seconds,
        original_time_ratio * lightgbm_seconds / hint_seconds,
    )


def main() -> None:
    suite_directory = create_suite_parser(__doc__).parse_args().suite
    suite = load_suite(suite_directory)
    results = [measure_case(suite, suite_directory, *case) for case in CASES]
    print_table(["model", "rows", "test error, %", "HINT, ms", "LightGBM, ms", "times faster than the C++"], results)
    print(f"Geometric mean: {compute_geometric_mean(result[-1] for result in results):.1f} times faster.")


if __name__ == "__main__":
    main()
