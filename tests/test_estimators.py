import datetime
import pickle
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from Orange.data import Table, table_to_frame
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.errors import InputError, InputWarning
from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor, HINTTransformer
from orangecontrib.hint.frames import convert_training_data, validate_table

X = pd.DataFrame(list(product("abc", "abc", [1.5, 2.5, 3.5], [False, True])) * 3, columns=["p", "q", "size", "flag"])
Y = pd.Series(np.where((X.p == X.q) | (X["size"] > 3), "yes", "no"), name="answer")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [HINTClassifier(effort=0.1), HINTRegressor(effort=0.1), HINTTransformer(2)], ids=repr
)
def test_scikit_learns_checks(estimator):
    estimator_checks.check_estimator(estimator)
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    ["set_output_transform_pandas", "transformer_get_feature_names_out", "transformer_get_feature_names_out_pandas"],
)
def test_scikit_learns_checks_of_named_output(check):
    getattr(estimator_checks, f"check_{check}")("HINTTransformer", HINTTransformer(2))


def test_neither_orange_nor_qt_is_imported():
    script = (
        "import sys; from orangecontrib.hint.estimators import *; x, y = [['a', 1], ['b', 2]], [0, 1];"
        "print(HINTClassifier().fit(x, y).hierarchy_, HINTTransformer().fit_transform(x, y), file=sys.stderr);"
        "print([name for name in sys.modules if 'Qt' in name or name.startswith('Orange')])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_the_model_is_that_of_the_orange_learner():
    heart = Table("heart_disease")
    frame, model = table_to_frame(heart), HINTLearner()(heart)
    x, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    classifier = HINTClassifier().fit(x, y)
    assert classifier.hierarchy_ == model.hierarchy
    np.testing.assert_allclose(classifier.predict_proba(x), model(heart, model.Probs))


LEVELS = (X["size"] - 0.5).astype(int)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(LEVELS, unit="D")
COLUMNS = {
    "object": LEVELS.map(" xyz".__getitem__),
    "string": LEVELS.astype("string"),
    "category": LEVELS.astype("category"),
    "intervals": pd.cut(LEVELS, 3),
    "bool": LEVELS > 2,
    "boolean": (LEVELS > 2).astype("boolean"),
    "Int64": LEVELS.astype("Int64"),
    "Float32": LEVELS.astype("Float32"),
    "numbers as objects": LEVELS.astype(object),
    "numbers among text": LEVELS.astype(object).replace(1, "none"),
    "sparse": LEVELS.astype(pd.SparseDtype(float)),
    "datetime": DAYS,
    "time zone": DAYS.dt.tz_localize("Europe/Ljubljana"),
    "date": DAYS.dt.date,
    "period": DAYS.dt.to_period("D"),
    "timedelta": DAYS - DAYS.min(),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_with_missing_cells(kind):
    x = X.assign(size=COLUMNS[kind])
    x_with_missing = x.assign(size=x["size"].where(x.index % 20 > 0))
    classifier = HINTClassifier().fit(x_with_missing, Y)
    assert classifier.score(x, Y) == 1
    missing_probabilities = classifier.predict_proba(x.assign(size=None))
    np.testing.assert_allclose(classifier.predict_proba(x_with_missing)[::20], missing_probabilities[::20])
    assert missing_probabilities[(X.p != X.q), 1] == pytest.approx(1 / 3, abs=0.05)


def test_dates_are_formatted_and_parsed_as_dates():
    classifier = HINTClassifier().fit(X.assign(size=DAYS), Y)
    assert classifier.hierarchy_["size"].values[-1] in ("2024-01-04", "≥ 2024-01-04")
    assert classifier.score(X.assign(size=DAYS.astype(str)), Y) == 1
    assert classifier.predict(X[3:4].assign(q="b", size=datetime.date(2030, 1, 1))) == ["yes"]
    for cells in (LEVELS, "01/02/2024"):
        with pytest.raises(InputError, match="'size' held dates"):
            classifier.predict(X.assign(size=cells))


@pytest.mark.parametrize(("first", "second"), [("Int64", "string"), ("category", "Float32"), ("string", "Int64")])
def test_a_column_may_have_another_dtype_in_prediction(first, second):
    assert HINTClassifier().fit(X.assign(size=COLUMNS[first]), Y).score(X.assign(size=COLUMNS[second]), Y) == 1


def test_unseen_values_and_other_columns_are_named():
    classifier = HINTClassifier().fit(X, Y)
    with pytest.warns(InputWarning, match="'p' were not seen.*'new'"):
        unseen_probabilities = classifier.predict_proba(X.assign(p="new"))
    np.testing.assert_allclose(unseen_probabilities, classifier.predict_proba(X.assign(p=np.nan)))
    for rows, message in [(X.iloc[:, ::-1], "same order"), (X.iloc[:, 1:], "missing:\n- p"), (X.assign(z=1), "- z")]:
        with pytest.raises(ValueError, match=message):
            classifier.predict(rows)


@pytest.mark.parametrize("convert", [np.array, np.ndarray.tolist, scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_arrays_lists_and_sparse_matrices(convert):
    x = np.array(list(product(range(3), repeat=3)) * 3)
    y = x.min(1)
    assert HINTClassifier().fit(convert(x), y).predict(convert(x)).tolist() == y.tolist()
    np.testing.assert_array_equal(HINTTransformer().fit_transform(convert(x), y), HINTTransformer().fit_transform(x, y))


def test_a_list_of_mixed_rows_keeps_its_numbers():
    assert HINTClassifier().fit(X.values.tolist(), list(Y)).hierarchy_["x2"].cuts


@pytest.mark.parametrize(
    "y", [Y, Y.astype("category"), Y == "yes", (Y == "yes").astype("Int64"), (Y == "yes").astype(float)]
)
@pytest.mark.parametrize("convert", [pd.Series, list])
def test_rows_without_a_class_are_excluded(y, convert):
    classifier = HINTClassifier().fit(X, convert(y.where(y.index % 9 > 0)))
    assert classifier.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("x", "y", "expected_message"),
    [
        (X, np.linspace(0, 1, len(X)), "use HINTRegressor"),
        (X, np.column_stack([Y, Y]), "1d array"),
        (X, [None] * len(X), "No row has"),
        (X[:0], Y[:0], "no rows"),
        (X[[]], Y, "no features"),
        (X[["p", "p"]], Y, "'p'"),
    ],
)
def test_bad_input_names_its_cause(x, y, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        HINTClassifier().fit(x, y)


def test_new_features_solve_the_task_in_a_pipeline():
    pipeline = make_pipeline(HINTTransformer(), DecisionTreeClassifier(max_depth=2, random_state=0))
    search = GridSearchCV(pipeline, {"hinttransformer__n_features": [0, 2]}, cv=3).fit(X, Y)
    assert (search.best_params_, search.best_score_) == ({"hinttransformer__n_features": 2}, 1)


def test_random_classes_score_at_the_baseline():
    rng = np.random.default_rng(0)
    pipeline = make_pipeline(HINTTransformer(), DecisionTreeClassifier(random_state=0))
    assert cross_val_score(pipeline, rng.integers(4, size=(400, 6)), rng.integers(2, size=400), cv=2).mean() < 0.58


def test_named_output():
    x = X.set_axis(X.index + 100)
    transformer = HINTTransformer(2).set_output(transform="pandas")
    output = transformer.fit_transform(x, Y)
    assert list(output) == [*X, *transformer.hierarchy_.outputs] and output.index.equals(x.index)
    assert [transformer.categories_["p"][int(code)] for code in output.p] == list(X.p)
    pd.testing.assert_frame_equal(transformer.set_params(keep_inputs=False).fit_transform(x, Y), output.iloc[:, 4:])


def test_a_matrix_of_doubles_is_not_copied():
    x = np.ones((5, 2))
    for rows in (x, pd.DataFrame(x, copy=False)):
        assert np.shares_memory(convert_training_data(validate_table(rows), "ab")[1], x)


def test_a_saved_classifier_stores_no_labels_of_unused_columns():
    saved = pickle.dumps(HINTClassifier().fit(X.assign(name=[f"person {row}" for row in X.index]), Y))
    assert b"person" not in saved
    assert pickle.loads(saved).score(X.assign(name="new"), Y) == 1
