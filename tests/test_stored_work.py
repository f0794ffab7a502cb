"""The models and workflows that each release saved still load, and give their recorded results."""

import io
import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from Orange.data import StringVariable, Table

from orangecontrib.hint import ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.dexi import read_dexi
from orangecontrib.hint.engine.options import METHODS
from orangecontrib.hint.engine.storage import from_plain_data, to_plain_data
from orangecontrib.hint.widgets.headless import run_workflow
from tests.any_table import make_clean_table, with_column
from tests.stored.results import (
    collect_edit_results,
    collect_workflow_results,
    compute_model_details,
    compute_model_results,
    connect_scorecard,
)

STORED_DIRECTORY = Path(__file__).parent / "stored"


def parametrize_path(*patterns, directories="*[0-9]"):
    paths = sorted(path for pattern in patterns for path in STORED_DIRECTORY.glob(f"{directories}/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}/{path.name}")


def load_recorded_results(path):
    """Return the expected results of the file at `path`, and their input rows."""
    return json.loads(path.with_name("results.json").read_text())[path.name], Table(str(path.with_name("rows.tab")))


@parametrize_path("*.pkcls", "*.dxi")
def test_a_stored_model_gives_its_results(path):
    model = read_dexi(path) if path.suffix == ".dxi" else pickle.loads(path.read_bytes())
    expected, rows = load_recorded_results(path)
    np.testing.assert_allclose(compute_model_results(model, rows), expected, atol=2e-6)


@parametrize_path("*.ows")
def test_a_stored_workflow_keeps_its_settings_and_edits(path):
    expected, rows = load_recorded_results(path)
    with run_workflow(path) as workflow:
        assert not workflow.errors
        assert not workflow.widgets["Hierarchy Viewer"].Warning.active
        assert collect_workflow_results(workflow, rows) == expected


@parametrize_path("*.pkcls", directories="*-extended")
def test_a_stored_model_keeps_its_costs_directions_flags_and_changes(path):
    expected = json.loads(path.with_name("details.json").read_text())[path.name]
    assert compute_model_details(pickle.loads(path.read_bytes()), Table(str(path.with_suffix(".tab")))) == expected


class RecordUnpickler(pickle.Unpickler):
    """An unpickler that collects the plain data of each hierarchy in `records`."""

    def __init__(self, path):
        super().__init__(io.BytesIO(path.read_bytes()))
        self.records = []

    def find_class(self, module, name):
        return self.collect_record if name == "from_plain_data" else super().find_class(module, name)

    def collect_record(self, record):
        self.records.append(record)
        return from_plain_data(record)


@parametrize_path("*.pkcls", directories="*-extended")
def test_every_stored_field_is_read_and_written_back(path):
    unpickler = RecordUnpickler(path)
    unpickler.load()
    assert unpickler.records
    for record in unpickler.records:
        assert json.dumps(to_plain_data(from_plain_data(record)), sort_keys=True) == json.dumps(record, sort_keys=True)


@parametrize_path("edits.ows", directories="*-extended")
def test_every_kind_of_stored_edit_still_applies(path):
    expected = json.loads(path.with_name("details.json").read_text())[path.name]
    with run_workflow(path) as workflow:
        connect_scorecard(workflow, path.parent)
        assert not workflow.errors
        assert not any(workflow.widgets[title].Warning.active for title in ("Tables", "Scorecard"))
        assert collect_edit_results(workflow, path.parent) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preprocessors", [(), (RemoveRedundant(), ConstructFeatures())], ids=["plain", "preprocessed"])
def test_a_saved_model_holds_no_training_rows(method, preprocessors):
    data = make_clean_table()[np.arange(21_600) % 216]
    data = with_column(data, StringVariable("name"), [f"person {row}" for row in range(len(data))])
    model = HINTLearner(method, preprocessors=preprocessors)(data)
    model(data)
    saved = pickle.dumps(model)
    assert len(saved) < len(data)
    assert b"person" not in saved
    assert "Table" not in {argument for _, argument, _ in pickletools.genops(saved) if isinstance(argument, str)}
