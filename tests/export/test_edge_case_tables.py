"""Tests of contributions and exports for models learned from edge-case tables."""

import numpy as np
import pytest

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.conversion.tables import to_dense
from orangecontrib.hint.export import workbook
from tests.any_table import make_degenerate_tables, make_learnable_tables
from tests.export.runners import run_python_export, run_sqlite_export

TABLES = {**make_learnable_tables(), **make_degenerate_tables()}


@pytest.mark.parametrize("name", TABLES)
def test_contributions_add_up_and_exports_agree(name, monkeypatch):
    monkeypatch.setattr(workbook, "_DEFAULT_ROW_COUNT", 0)
    model = HINTLearner(effort=0.1)(TABLES[name])
    data = TABLES[name][:20]
    probabilities = model(data, model.Probs)
    contributions = model.explain(data)
    assert contributions.X.sum(1) + contributions.attributes["Average"] == pytest.approx(probabilities[:, -1])
    assert sum(model.importances.values()) == pytest.approx(1 if model.hierarchy.features else 0)
    rows = [
        {
            variable.name: None if np.isnan(cell) else variable.values[int(cell)] if variable.is_discrete else cell
            for variable, cell in zip(data.domain.attributes, row, strict=True)
        }
        | {"unused": 0}
        for row in to_dense(data.X).tolist()
    ]
    for run in (run_python_export, run_sqlite_export):
        assert np.array([result[1:] for result in run(model, rows)]) == pytest.approx(probabilities)
    assert workbook.to_workbook(model, data).startswith(b"PK")
