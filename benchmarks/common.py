"""Shared benchmark helpers. Scripts that need data are run as `python benchmarks/NAME.py PATH_TO_SUITE`."""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

#: The thread count for both HINT and its multithreaded peers.
N_THREADS = 2


def create_suite_parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser with the positional `suite` argument."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("suite", type=Path, help="the directory with cases.py and peers.csv")
    return parser


def load_suite(suite_directory: Path, module: str = "cases") -> ModuleType:
    """Import `module` from `suite_directory`."""
    if not (suite_directory / f"{module}.py").is_file():
        raise SystemExit(f"{suite_directory} is not the comparison suite: it has no {module}.py.")
    sys.path.append(str(suite_directory))  # the suite's modules import each other
    return importlib.import_module(module)


def load_peers(suite_directory: Path) -> pd.DataFrame:
    """Return the peers' results, indexed by case name."""
    return pd.read_csv(suite_directory / "peers.csv", index_col="case")


def to_tables(split: Any) -> tuple[Table, Table]:
    """Convert `split.train` and `split.test` to Orange tables with a shared domain."""
    *attributes, target = (_to_variable(column) for _, column in split.train.items())
    domain = Domain(attributes, target)
    return _to_table(domain, split.train), _to_table(domain, split.test)


def encode_one_hot(rows: pd.DataFrame) -> np.ndarray:
    """Return the features of `rows` (all columns but the last) as floats, with categories one-hot encoded."""
    return pd.get_dummies(rows.iloc[:, :-1]).to_numpy(np.float32)


def time_call(
    function: Callable[..., Any], *arguments: Any, clock: Callable[[], float] = time.perf_counter
) -> tuple[Any, float]:
    """Return the result of `function(*arguments)` and the seconds elapsed on `clock`."""
    start = clock()
    return function(*arguments), clock() - start


def measure_median_seconds(repeats: int, function: Callable[..., Any], *arguments: Any) -> float:
    return statistics.median(time_call(function, *arguments)[1] for _ in range(repeats))


def compute_error_percent(model: Any, test: Table) -> float:
    return 100 * float(np.mean(model(test) != test.Y))


def compute_geometric_mean(numbers: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(numbers)))))


def compute_error_ratio(errors: Any, baseline_errors: Any) -> float:
    """Return the geometric mean ratio of errors in percent, with 0.25 added to each to allow for zero errors."""
    return compute_geometric_mean((errors + 0.25) / (baseline_errors + 0.25))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as soon as `rows` yields it."""
    for line in iter_table_lines(header, rows):
        print(line, flush=True)
    print()


def iter_table_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yield the lines of a Markdown table, with floats formatted to two decimals."""
    for row in chain([header, ["---"] * len(header)], rows):
        yield f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |"


def _to_variable(column: pd.Series) -> DiscreteVariable | ContinuousVariable:
    if column.dtype == "category":
        return DiscreteVariable(column.name, tuple(column.cat.categories))
    return ContinuousVariable(column.name)


def _to_table(domain: Domain, frame: pd.DataFrame) -> Table:
    columns = [c.cat.codes.where(c.notna()) if c.dtype == "category" else c for _, c in frame.items()]
    cells = np.column_stack(columns).astype(float)
    return Table.from_numpy(domain, np.ascontiguousarray(cells[:, :-1]), cells[:, -1].copy())
