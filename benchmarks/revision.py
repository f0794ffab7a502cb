"""Evaluate revising an outdated expert model and filling a skeleton, on the suite's `REVISED` and `ORDERED_ROWS`."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
from common import (
    N_THREADS,
    compute_error_percent,
    compute_error_ratio,
    create_suite_parser,
    load_suite,
    print_table,
    time_call,
    to_tables,
)
from Orange.data import Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.dexi import read_dexi

KNOWLEDGE_HEADERS = "with order", "and skeleton"


def iter_revision_runs(
    knowledge_suite: Any, name: str, seeds: range, temporary_path: Path
) -> Iterator[Sequence[float]]:
    """Yield the metrics of revising an outdated copy of model `name`, for each of `seeds`.

    They are the remaining fraction of the error, the number of changed rules that were outdated, the number of changed
    rules, whether revising the true model changes nothing, and the CPU time relative to a fit without a start model.
    """
    path = knowledge_suite.MODELS / f"{name}.dxi"
    for seed in seeds:
        knowledge_suite.outdate(path, seed, temporary_path)
        true_model, outdated_model = read_dexi(path), read_dexi(temporary_path)
        train, test = to_tables(
            knowledge_suite.sample(path, knowledge_suite.REVISION_ROWS, seed, knowledge_suite.REVISION_NOISE)
        )
        revised_model, seconds = time_call(HINTLearner(start=outdated_model), train, clock=process_time)
        changes, error_before = revised_model.hierarchy.changes, compute_error_percent(outdated_model, test)
        tables = {concept.name: concept.lookup for concept in true_model.hierarchy.concepts}
        n_outdated = sum(tables[change.concept].outputs[change.rule] not in change.before for change in changes)
        is_unchanged = not HINTLearner(start=true_model)(train).hierarchy.changes
        baseline_seconds = time_call(HINTLearner(n_jobs=1), train, clock=process_time)[1]
        if error_before:  # zero if the suite found no rule to outdate
            yield (
                compute_error_percent(revised_model, test) / error_before,
                n_outdated,
                len(changes),
                is_unchanged,
                seconds / baseline_seconds,
            )


def format_revision_row(name: str, runs: Sequence[Sequence[float]]) -> list[str]:
    remaining_error, n_outdated, n_changed, is_unchanged, time_ratios = np.transpose(runs)
    counts = [f"{n_outdated.sum():.0f} of {n_changed.sum():.0f}", f"{is_unchanged.sum():.0f} of {len(runs)}"]
    return [name, f"{remaining_error.mean():.1%}", *counts, f"{time_ratios.max():.2f}"]


def count_violations(model: Any, test: Table, monotone: Iterable[str]) -> int:
    """Count the cases where raising one feature in `monotone` by one value lowers the predicted class of a row."""
    count, classes = 0, model(test)
    for name in monotone:
        x, column = test.X.copy(), test.domain.index(name)
        x[:, column] = np.minimum(x[:, column] + 1, len(test.domain[name].values) - 1)
        count += np.count_nonzero(model(Table.from_numpy(test.domain, x, test.Y)) < classes)
    return count


def measure_skeleton_errors(
    knowledge_suite: Any, name: str, n_rows: int, seeds: range, temporary_path: Path
) -> list[float]:
    """Return means over `seeds` of three errors (%), the monotonicity violation count and three fit times.

    The three fits use no prior knowledge, monotonic constraints, and both the constraints and a skeleton.
    """
    path, errors = knowledge_suite.MODELS / f"{name}.dxi", []
    knowledge_suite.skeleton(path, temporary_path)
    for seed in seeds:
        sample = knowledge_suite.sample(path, n_rows, seed)
        train, test = to_tables(sample)
        option_sets = (
            {},
            {"monotone": sample.monotone},
            {"monotone": sample.monotone, "start": read_dexi(temporary_path)},
        )
        models, seconds = zip(
            *(time_call(HINTLearner(n_jobs=N_THREADS, **options), train) for options in option_sets), strict=True
        )
        n_violations = sum(count_violations(model, test, sample.monotone) for model in models[1:])
        errors.append([*(compute_error_percent(model, test) for model in models), n_violations, *seconds])
    return list(np.mean(errors, 0))


def main() -> None:
    parser = create_suite_parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 5), help="the first, and one past the last")
    parser.add_argument("--models", nargs="+", help="revise these models of the suite instead, and fill no skeleton")
    arguments = parser.parse_args()
    knowledge_suite, seeds = load_suite(arguments.suite, "knowledge"), range(*arguments.seeds)
    with TemporaryDirectory() as directory:
        temporary_path = Path(directory, "copy.dxi")
        # Warm-up: loads the kernels.
        list(iter_revision_runs(knowledge_suite, knowledge_suite.REVISED[0], range(1), temporary_path))
        runs = {
            name: list(iter_revision_runs(knowledge_suite, name, seeds, temporary_path))
            for name in arguments.models or knowledge_suite.REVISED
        }
        runs["all"] = [run for values in runs.values() for run in values]
        header = ["model", "outdated decisions left", "changes that were due", "true model unchanged", "time, at most"]
        print_table(header, (format_revision_row(*pair) for pair in runs.items() if pair[1]))
        if not arguments.models:
            errors = {
                name: measure_skeleton_errors(knowledge_suite, name, n, seeds, temporary_path)
                for name, n in knowledge_suite.ORDERED_ROWS.items()
            }
            rows = ([name, knowledge_suite.ORDERED_ROWS[name], *values] for name, values in errors.items())
            header = [
                "error without knowledge, %",
                *KNOWLEDGE_HEADERS,
                "violations",
                "seconds without",
                *KNOWLEDGE_HEADERS,
            ]
            print_table(["model", "rows", *header], rows)
            baseline_errors, *informed_errors = np.transpose(list(errors.values()))[:3]
            print("Ratios:", *(f"{compute_error_ratio(values, baseline_errors):.2f}" for values in informed_errors))


if __name__ == "__main__":
    main()
