"""Runners that execute each export in its target environment and return (prediction, *probabilities) per row."""

import sqlite3
import subprocess
from contextlib import closing
from unittest.mock import patch

import duckdb
import numpy as np
import openpyxl
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.hint.export import to_python, to_sql, write_workbook


def to_row_dicts(data):
    variables = data.domain.attributes
    return [
        {
            v.name: None if c != c else v.values[int(c)] if v.is_discrete else c
            for v, c in zip(variables, row, strict=True)
        }
        for row in data.X.tolist()
    ]


def build_table(model, rows):
    """Convert the dicts `rows` to a table with new variables, as if it were read from another file."""
    variables, columns = [], []
    for variable in model.domain.attributes:
        cells = [row[variable.name] for row in rows]
        if variable.is_discrete:
            labels = sorted({cell for cell in cells if cell is not None})
            cells = [None if cell is None else labels.index(cell) for cell in cells]
        variables.append(
            DiscreteVariable(variable.name, labels) if variable.is_discrete else ContinuousVariable(variable.name)
        )
        columns.append(cells)
    return Table.from_numpy(Domain(variables), np.array(columns, float).T)


def run_python_export(model, rows):
    module = {"__builtins__": {name: builtin for name, builtin in __builtins__.items() if name != "__import__"}}
    exec(to_python(model), module)
    return [(module["predict"](row), *module["probabilities"](row).values()) for row in rows]


def run_sqlite_export(model, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame(rows).to_sql("new rows", database, index=False)
        return database.execute(to_sql(model, "new rows")).fetchall()


def run_duckdb_export(model, rows):
    with duckdb.connect() as database:
        database.register("new rows", pd.DataFrame(rows).astype(object).infer_objects())
        return database.execute(to_sql(model, "new rows")).fetchall()


def run_workbook_exports(cases, output_directory):
    """Export each (model, rows) in `cases`, paste in the rows, and recalculate all in one LibreOffice process."""
    paths = [output_directory / f"{number}.xlsx" for number in range(len(cases))]
    for path, (model, rows) in zip(paths, cases, strict=True):
        with patch("orangecontrib.hint.export.workbook._DEFAULT_ROW_COUNT", 0):  # no spare rows, for speed
            write_workbook(model, path, build_table(model, rows[:1] * len(rows)))
        workbook = openpyxl.load_workbook(path)
        sheet = workbook["Scores"]
        for column_index in range(1, len(model.hierarchy.features) + 1):
            for number, row in enumerate(rows, 2):
                cell = sheet.cell(number, column_index)
                cell.value = row[sheet.cell(1, column_index).value]
                cell.data_type = "s" if isinstance(cell.value, str) else "n"
        workbook.save(path)
    profile = f"-env:UserInstallation={(output_directory / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        output_directory / "recalculated",
        *paths,
    ]
    subprocess.run(command, check=True, capture_output=True)
    results = []
    for path, (model, rows) in zip(paths, cases, strict=True):
        first_result_column = len(model.hierarchy.features) + 1
        n_classes = len(getattr(model.domain.class_var, "values", ()))
        with closing(
            openpyxl.load_workbook(output_directory / "recalculated" / path.name, read_only=True, data_only=True)
        ) as workbook:
            results.append(
                list(
                    workbook["Scores"].iter_rows(
                        2, len(rows) + 1, first_result_column, first_result_column + n_classes, values_only=True
                    )
                )
            )
    return results


def measure_disagreement(model, rows, results):
    """Return the maximum absolute error in probabilities or numeric predictions, and the count of class mismatches."""
    data = build_table(model, rows)
    assert len(results) == len(rows)
    if not model.domain.class_var.is_discrete:
        return np.abs(np.array(results, float)[:, 0] - model(data)).max(), 0
    classes, probabilities = model(data, model.ValueProbs)
    labels = [model.domain.class_var.values[int(value)] for value in classes]
    n_mismatches = sum(label != result[0] for label, result in zip(labels, results, strict=True))
    return np.abs(np.array([result[1:] for result in results], float) - probabilities).max(), n_mismatches
