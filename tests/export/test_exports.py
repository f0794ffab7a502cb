import datetime
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
from Orange.classification import CalibratedLearner, MajorityLearner, ThresholdClassifier
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, TimeVariable
from Orange.preprocess import Normalize

from orangecontrib.hint import HINTLearner, HINTModel
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.extras import RememberedRows
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.export import to_python, to_sql, write_workbook
from tests.engine.model.loan_scorecard import build_loan_scorecard
from tests.engine.model.random_hierarchies import make_random_hierarchy, with_open_rules
from tests.export.runners import (
    build_table,
    measure_disagreement,
    run_duckdb_export,
    run_python_export,
    run_sqlite_export,
    run_workbook_exports,
)

SPECIAL_LABELS = ("=1+1", "it's", 'a "b"', "*", "Ünï", "ünï", "x\n--y", "{0}@\\")


def build_model(hierarchy):
    inputs = [
        DiscreteVariable(f.name, f.known_values) if f.cuts is None else ContinuousVariable(f.name)
        for f in hierarchy.features
    ]
    root = hierarchy.root
    target = ContinuousVariable(root.name) if hierarchy.gives_amounts else DiscreteVariable(root.name, root.values)
    return HINTModel(hierarchy, Domain(inputs, target))


def with_root(hierarchy, values, **changes):
    root = replace(hierarchy.root, values=values, table=replace(hierarchy.root.table, **changes))
    return replace(hierarchy, concepts=(*hierarchy.inner_concepts, root))


def build_special_name_hierarchy():
    features = (
        Feature.create_uniform("=a\"'\n", SPECIAL_LABELS),
        Feature.create_uniform("n", ("low", "mid", "high", "?"), (0.0, 40.0), missing_is_value=True),
        Feature.create_uniform("flag", ("0", "1", "?"), missing_is_value=True),
    )
    table = Lookup.from_distributions((8, 4, 3), np.random.default_rng(0).dirichlet([1] * 3, 96))
    return Hierarchy(
        features, (Concept("y\n'", SPECIAL_LABELS[:3], tuple(f.name for f in features), table),), ("y\n'",)
    )


def build_shared_input_hierarchy():
    """Return two tables that share three 7-valued inputs, whose combinations exceed `MAX_JOINT_COMBINATIONS`."""
    rng, names = np.random.default_rng(0), tuple("abc")
    features = tuple(Feature(name, tuple("klmnopq"), tuple(rng.dirichlet([5] * 7).tolist())) for name in names)
    inner_concepts = [
        Concept(n, ("no", "yes"), names, Lookup((7, 7, 7), 2, rng.random(343) < 0.05)) for n in ("left", "right")
    ]
    root = Concept("y", ("u", "v"), ("left", "right"), Lookup.from_distributions((2, 2), rng.dirichlet([1, 1], 4)))
    return Hierarchy(features, (*inner_concepts, root), ("y",))


def build_cases():
    scorecard, tables = build_loan_scorecard(), make_random_hierarchy(5)
    cells = np.array([[0, 40], [np.nan, 0], [1, np.nan]])
    memorized = RememberedRows(("home", "age"), cells, np.array([[0.9, 0.1], [0.2, 0.8], [0, 1]]), np.ones(3))
    regression_fields = {"n_values": 0, "classes": (), "thresholds": ()}
    hierarchies = {
        "tables": make_random_hierarchy(1),
        "many shared inputs": build_shared_input_hierarchy(),
        "open rules": with_open_rules(make_random_hierarchy(4)),
        "sparse": make_random_hierarchy(2, sparse=True),
        "other sparse": make_random_hierarchy(3, sparse=True),
        "regression table": with_root(
            tables, tables.root.values, target_values=np.arange(len(tables.root.values)) * 7.5
        ),
        "remembered, with costs": replace(scorecard, remembered_rows=memorized).with_costs([[0, 1], [4, 0]]),
        "thresholds": build_loan_scorecard("thresholds"),
        "softmax, with costs": build_loan_scorecard("softmax").with_costs([[0, 1, 2], [5, 0, 1], [9, 3, 0]]),
        "regression scorecard": with_root(scorecard, (), link="identity", **regression_fields),
        "factors": with_root(scorecard, (), link="factors", **regression_fields),
        "special names": build_special_name_hierarchy(),
    }
    return {name: (build_model(hierarchy), sample_rows(hierarchy)) for name, hierarchy in hierarchies.items()}


def sample_rows(hierarchy):
    rng, numbers = np.random.default_rng(0), [None, 0.0, 0.0, -3.0, 4.5, 5.25, 17.0, 40.0, 55.5, 120.0]
    choices = {
        f.name: numbers if f.cuts is not None else [*f.known_values * 2, None, "unseen", f" {f.values[0].upper()}"]
        for f in hierarchy.features
    }
    rows = [{name: values[rng.integers(len(values))] for name, values in choices.items()} for _ in range(120)]
    return [dict.fromkeys(choices), *rows]


CASES = build_cases()


@pytest.mark.parametrize("run", [run_python_export, run_sqlite_export, run_duckdb_export])
@pytest.mark.parametrize("name", CASES)
def test_an_export_matches_the_model_predictions(name, run):
    assert measure_disagreement(*CASES[name], run(*CASES[name])) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_workbook_matches_the_model_predictions(tmp_path):
    truncated_cases = [(model, rows[:25]) for model, rows in CASES.values()]
    for name, case, results in zip(
        CASES, truncated_cases, run_workbook_exports(truncated_cases, tmp_path), strict=True
    ):
        assert measure_disagreement(*case, results) == pytest.approx((0, 0), abs=1e-9), name


def test_a_workbook_holds_the_data_and_its_names_as_text(tmp_path):
    model, rows = CASES["special names"]
    write_workbook(model, tmp_path / "m.xlsx", build_table(model, [{**rows[0], "=a\"'\n": "=1+1"}]))
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx")["Scores"]
    assert [(sheet[address].value, sheet[address].data_type) for address in ("A1", "A2")] == [
        ("=a\"'\n", "s"),
        ("=1+1", "s"),
    ]
    assert sheet["D1"].value == "prediction" and sheet["D500"].data_type == "f"


def test_sql_keeps_keys_and_refuses_an_absent_column():
    model, database = CASES["tables"][0], sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE t (id, x0, x1, x2, x3); INSERT INTO t VALUES (7, 'a', 'a', 'b', NULL)")
    cursor = database.execute(to_sql(model, "main.t", keep=["id"]))
    assert [column[0] for column in cursor.description[:3]] == ["id", "prediction", "p(u)"]
    assert cursor.fetchall()[0][0] == 7
    database.execute("ALTER TABLE t DROP COLUMN x1")
    with pytest.raises(sqlite3.OperationalError, match="x1"):
        database.execute(to_sql(model, "t"))


def test_python_reads_dates_and_numbers_as_labels():
    day = datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)
    features = (
        Feature.create_uniform("day", ("early", "late"), (day.timestamp(),)),
        Feature.create_uniform("flag", ("0", "1")),
    )
    root = Concept("y", tuple("abcd"), ("day", "flag"), Lookup.from_distributions((2, 2), np.eye(4)))
    domain = Domain([TimeVariable("day"), DiscreteVariable("flag", ("0", "1"))], DiscreteVariable("y", root.values))
    rows = [(datetime.date(2020, 1, 1), 0), (datetime.datetime(2020, 1, 1, 23), True), (day, 0.0), (day.date(), "1")]
    results = run_python_export(
        HINTModel(Hierarchy(features, (root,), ("y",)), domain), [{"day": d, "flag": f} for d, f in rows]
    )
    assert [result[0] for result in results] == list("abcd")


def test_an_export_applies_the_threshold_of_a_wrapper():
    model, rows = build_model(build_loan_scorecard()), CASES["thresholds"][1]
    wrapped = ThresholdClassifier(model, 0.2)
    assert measure_disagreement(wrapped, rows, run_python_export(wrapped, rows)) == pytest.approx((0, 0), abs=1e-9)


def test_an_unsupported_model_raises_an_error_that_names_the_cause():
    data, learner = Table("heart_disease")[:80], HINTLearner(effort=0.1)
    unsupported_learners = [
        MajorityLearner(),
        CalibratedLearner(learner),
        HINTLearner(effort=0.1, preprocessors=[Normalize()]),
    ]
    for unsupported_learner, cause in zip(
        unsupported_learners, ["Only a HINT model", "calibration", "preprocessor"], strict=True
    ):
        with pytest.raises(InputError, match=cause):
            to_python(unsupported_learner(data))
