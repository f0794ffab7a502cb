"""Compare the predictions of each export with the model's. Requires the `test` extra and LibreOffice."""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import create_suite_parser, load_suite, print_table, to_tables
from Orange.data import Table

from orangecontrib.hint import HINTLearner, HINTModel
from orangecontrib.hint.dexi import read_dexi
from orangecontrib.hint.export.program import to_program

sys.path.append(str(Path(__file__).parents[1]))
from tests.export.runners import (
    measure_disagreement,
    run_duckdb_export,
    run_python_export,
    run_sqlite_export,
    run_workbook_exports,
    to_row_dicts,
)

N_ROWS, N_WORKBOOK_ROWS, N_TRAINING_ROWS, MISSING_FRACTION = 1000, 100, 2000, 0.1
MAX_FORMULAS = 200_000  # per workbook; limits the row count for models with many steps
EXPERT_MODELS = ("enterprise", "Employee2", "AgriFoodChain")


def iter_models(suite_directory: Path) -> Iterator[tuple[str, HINTModel, Table]]:
    """Yield the name, the model and the test table of each case."""
    suite = load_suite(suite_directory)
    for name in EXPERT_MODELS:
        path = suite_directory / "models" / f"{name}.dxi"
        train, test = to_tables(suite.model_split(path, N_TRAINING_ROWS, 0, 0, 0))
        yield f"{name}, learned", HINTLearner()(train), test
        model, rng = read_dexi(path), np.random.default_rng(0)
        x = rng.integers(
            [len(attribute.values) for attribute in model.domain.attributes], size=(N_ROWS, len(model.domain) - 1)
        )
        yield f"{name}, read", model, Table.from_numpy(model.domain, x.astype(float), np.zeros(N_ROWS))
    for path in sorted(suite_directory.glob("everyday/*/*.csv.gz")):
        train, test = to_tables(load_suite(suite_directory, "everyday").table_split(path, 0))
        yield path.name.removesuffix(".csv.gz"), HINTLearner()(train), test


def iter_results(suite_directory: Path) -> Iterator[list[str]]:
    for name, model, test in iter_models(suite_directory):
        test = test[:N_ROWS].copy()
        with test.unlocked():
            test.X[np.random.default_rng(0).random(test.X.shape) < MISSING_FRACTION] = np.nan
        rows = to_row_dicts(test)
        disagreements = [
            measure_disagreement(model, rows, run(model, rows))
            for run in (run_python_export, run_sqlite_export, run_duckdb_export)
        ]
        with tempfile.TemporaryDirectory() as temporary_directory:
            case = model, rows[: min(N_WORKBOOK_ROWS, MAX_FORMULAS // len(to_program(model).steps))]
            disagreements.append(
                measure_disagreement(*case, run_workbook_exports([case], Path(temporary_directory))[0])
            )
        yield [
            name,
            str(len(rows)),
            *(f"{max_difference:.0e}, {n_mismatches}" for max_difference, n_mismatches in disagreements),
        ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Each cell has the largest difference in a probability or an amount, and the rows with another class.\n")
    header = ["Model", "Rows", "Python", "SQLite", "DuckDB", "Workbook"]
    print_table(header, iter_results(create_suite_parser(__doc__).parse_args().suite))
