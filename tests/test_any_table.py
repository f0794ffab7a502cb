"""On an edge-case table, every interface gives the correct result or an error that names the cause."""

import json
import pickle
import subprocess
import sys
import warnings
from functools import cache

import numpy as np
import pytest
import scipy.sparse
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.preprocess import Discretize

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.conversion.tables import to_dense
from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.errors import InputError, InputWarning
from orangecontrib.hint.engine.options import METHODS
from orangecontrib.hint.engine.runtime import limits
from orangecontrib.hint.estimators import HINTClassifier, HINTTransformer
from orangecontrib.hint.experiments import feature_sweep, learning_curve
from tests.any_table import (
    CODE,
    GRADE,
    SIZE,
    TARGET,
    as_frame,
    make_clean_table,
    make_degenerate_tables,
    make_equivalent_pairs,
    make_invalid_tables,
    make_learnable_tables,
    with_column,
)
from tests.engine.model.random_hierarchies import evaluate_complete_row

LEARNERS = {
    **{method: HINTLearner(method) for method in METHODS},
    "C4.5": C45Learner(),
    **{f"removal by {m}": C45Learner(preprocessors=[RemoveRedundant(m)]) for m in METHODS},
    **{f"construction by {m}": C45Learner(preprocessors=[ConstructFeatures(2, m)]) for m in METHODS},
}
EXPERIMENTS = {
    "curve": lambda data: learning_curve(data, [C45Learner()], [0.5], repeats=2),
    "sweep": lambda data: feature_sweep(data, max_features=1, folds=2),
}
LEARNABLE = make_learnable_tables()
DEGENERATE = make_degenerate_tables()
EQUIVALENT = make_equivalent_pairs()
INVALID = make_invalid_tables()
DATA = make_clean_table()

parametrize_learner = pytest.mark.parametrize("learner", LEARNERS)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:orangecontrib.*", "ignore::RuntimeWarning:Orange.*")


def predict_probabilities(model, data):
    return model(data, model.Probs)


@cache
def get_fitted_model(learner):
    return LEARNERS[learner](DATA)


@parametrize_learner
@pytest.mark.parametrize("table", LEARNABLE)
def test_the_rule_is_learned(learner, table):
    data = LEARNABLE[table]
    np.testing.assert_array_equal(LEARNERS[learner](data)(data), data.Y)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("table", LEARNABLE)
def test_constructed_columns_match_their_rules(method, table):
    data = LEARNABLE[table]
    constructor = ConstructFeatures(3, method)
    ranking = constructor.rank(data)
    extended, transform = constructor.add(data, ranking), constructor.build_transform(data.domain, ranking)
    hierarchy = transform.hierarchy
    assert hierarchy.outputs or len(set(data.Y)) == 1
    for row, codes in list(zip(extended, transform.compute_codes(data), strict=True))[:300]:
        values, _ = evaluate_complete_row(hierarchy, codes)
        assert [row[name] for name in hierarchy.outputs] == [values[name] for name in hierarchy.outputs]
    if method == "auto" and hierarchy.outputs:
        best = extended.get_column(hierarchy.outputs[0])
        assert len(set(zip(best, data.Y, strict=True))) == len(set(best))  # The column determines the class.


@parametrize_learner
@pytest.mark.parametrize("table", DEGENERATE)
def test_a_degenerate_table_gives_the_majority_class(learner, table):
    data = DEGENERATE[table]
    try:
        model = LEARNERS[learner](data)
    except InputError as error:
        assert "min_complexity" in learner and "contradict" in str(error)
    else:
        np.testing.assert_allclose(predict_probabilities(model, data).sum(1), 1)
        assert np.mean(model(data) == data.Y) >= data.Y.mean()


@parametrize_learner
@pytest.mark.parametrize("pair", EQUIVALENT)
def test_equivalent_tables_give_the_same_model(learner, pair):
    first, second = (LEARNERS[learner](data) for data in EQUIVALENT[pair])
    assert getattr(first, "hierarchy", None) == getattr(second, "hierarchy", None)
    assert first.domain == second.domain
    np.testing.assert_allclose(predict_probabilities(first, DATA), predict_probabilities(second, DATA.to_sparse()))


@pytest.mark.parametrize("fit", [*LEARNERS.values(), RemoveRedundant(), ConstructFeatures(), *EXPERIMENTS.values()])
@pytest.mark.parametrize("table", INVALID)
def test_an_invalid_table_is_rejected_with_its_cause(fit, table):
    data, message = INVALID[table]
    with pytest.raises(ValueError, match=message):
        fit(data)


@pytest.mark.parametrize("table", LEARNABLE)
def test_the_estimators_learn_the_rule(table):
    x, y, _ = as_frame(LEARNABLE[table])
    assert HINTClassifier().fit(x, y).score(x, y) == 1
    columns = HINTTransformer(2).fit_transform(x, y)
    assert HINTClassifier().fit(columns, y).score(columns, y) == 1


@pytest.mark.parametrize("pair", EQUIVALENT)
@pytest.mark.parametrize("estimator", [HINTClassifier(), HINTTransformer()])
def test_the_estimators_agree_on_equivalent_tables(estimator, pair):
    first, second = (estimator.fit(*as_frame(data)).hierarchy_ for data in EQUIVALENT[pair])
    assert first == second


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize("table", [*LEARNABLE, *DEGENERATE])
def test_experiments_run_or_require_more_rows(experiment, table):
    data = (LEARNABLE | DEGENERATE)[table]
    if len(data) < 2:
        with pytest.raises(InputError, match="rows"):
            EXPERIMENTS[experiment](data)
    else:
        runs = EXPERIMENTS[experiment](data).runs
        assert runs and all(run.scores for run in runs)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("table", LEARNABLE)
def test_the_export_to_dexi_keeps_the_classes(method, table, tmp_path):
    data = LEARNABLE[table]
    write_dexi(LEARNERS[method](data), tmp_path / "model.dxi")
    np.testing.assert_array_equal(read_dexi(tmp_path / "model.dxi")(data), data.Y)


def with_labels(variable, labels):
    return with_column(DATA, DiscreteVariable(variable.name, labels), DATA.get_column(variable) - (variable is SIZE))


def as_text(variable):
    return with_column(DATA, StringVariable(variable.name), list(map(variable.str_val, DATA.get_column(variable))))


def with_reversed_values():
    domain = Domain([DiscreteVariable(GRADE.name, GRADE.values[::-1]), *DATA.domain.attributes[1:]], TARGET)
    return DATA.transform(domain)


EQUIVALENT_TEST_TABLES = {
    "reordered columns": DATA.transform(Domain(DATA.domain.attributes[::-1], TARGET)),
    "an extra column": with_column(DATA, ContinuousVariable("extra"), 1),
    "no class": DATA.transform(Domain(DATA.domain.attributes)),
    "a feature as a meta": DATA.transform(Domain(DATA.domain.attributes[1:], TARGET, [GRADE])),
    "reordered values": with_reversed_values(),
    "reordered values, sparse": with_reversed_values().to_sparse(),
    "codes as numbers": with_column(DATA, ContinuousVariable("code"), DATA.get_column(CODE) + 1),
    "codes with decimals": with_labels(CODE, ("1.0", "2.0", "3.0")),
    "numbers as categories": with_labels(SIZE, ("1", "2", "3", "4")),
    "numbers as text": as_text(SIZE),
    "categories as text": as_text(GRADE),
    "another header": with_column(DATA, ContinuousVariable("Size "), DATA.X[:, 2])[:, [0, 1, 3, 4]],
    "other case and spaces": with_labels(GRADE, ("<1 ", "A&B", " top")),
}


@parametrize_learner
@pytest.mark.parametrize("rows", EQUIVALENT_TEST_TABLES)
def test_test_data_is_matched_by_names_and_labels(learner, rows):
    model = get_fitted_model(learner)
    with warnings.catch_warnings(action="error", category=InputWarning):
        np.testing.assert_allclose(
            predict_probabilities(model, EQUIVALENT_TEST_TABLES[rows]), predict_probabilities(model, DATA)
        )


@pytest.mark.parametrize("rows", EQUIVALENT_TEST_TABLES)
def test_concept_columns_are_matched_in_the_same_way(rows):
    concepts = Domain(ConstructFeatures(2)(DATA).domain.attributes[4:])
    assert concepts.attributes
    np.testing.assert_array_equal(
        to_dense(EQUIVALENT_TEST_TABLES[rows].transform(concepts).X), DATA.transform(concepts).X
    )


@parametrize_learner
def test_unseen_values_give_a_warning_and_count_as_missing(learner):
    model = get_fitted_model(learner)
    with pytest.warns(InputWarning, match=r"'code' were not seen.*'7'"):
        actual = predict_probabilities(model, with_labels(CODE, ("7", "8", "9")))
    np.testing.assert_allclose(actual, predict_probabilities(model, with_column(DATA, CODE, np.nan)))


@parametrize_learner
@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        (with_labels(SIZE, ("1,0", "2,0", "3,0", "4,0")), "'size' held numbers.*'1,0'"),
        (LEARNABLE["dates"], "'size' held numbers"),
        (Table.from_numpy(None, np.ones((3, 4))), "lacks.*'size'"),
        (DATA.transform(Domain([GRADE, SIZE])), "lacks.*'code'"),
        (DATA.transform(Domain([GRADE, SIZE])).to_sparse(), "lacks.*'code'"),
        (with_column(DATA, ContinuousVariable("sise"), DATA.X[:, 2])[:, [0, 1, 3, 4]], "lacks.*: 'size'\\."),
    ],
)
def test_incompatible_test_data_is_rejected(learner, rows, expected_message):
    with pytest.raises(InputError, match=expected_message):
        get_fitted_model(learner)(rows)


def test_a_transformed_column_does_not_match_the_raw_one():
    with pytest.raises(InputError, match=r"lacks.*'size'"):
        get_fitted_model("auto")(Discretize()(DATA))


def test_models_fitted_on_threads_predict_the_same_in_a_new_process(tmp_path):
    heart = Table("heart_disease")
    learners = [HINTLearner(n_jobs=2), HINTLearner(preprocessors=[RemoveRedundant(), ConstructFeatures()], n_jobs=2)]
    models = [learner(heart) for learner in learners]
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    script = (
        "import pickle, sys, Orange; heart = Orange.data.Table('heart_disease');"
        "print([model(heart, 1).tolist() for model in pickle.load(open(sys.argv[1], 'rb'))])"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "models"], capture_output=True, text=True)
    np.testing.assert_allclose(json.loads(run.stdout), [predict_probabilities(model, heart) for model in models])


def test_two_concepts_with_the_same_name_are_distinct():
    other = Table.from_numpy(DATA.domain, DATA.X.copy(), (DATA.X[:, 0] == DATA.X[:, 1]).astype(float))
    learner = HINTLearner(groups={"mine": [GRADE.name, "code"]})
    first, second = (learner(data).transform.add_to(data) for data in (DATA, other))
    assert first.domain["mine"] != second.domain["mine"]
    np.testing.assert_array_equal(C45Learner()(second)(first), other.Y)


@pytest.mark.parametrize(
    ("shape", "expected_message"),
    [((limits.MAX_ROWS + 1, 1), "rows"), ((2, 200_000), "features"), ((10**6, 2000), "cells")],
)
def test_a_table_over_the_size_limits_is_rejected(shape, expected_message):
    x, y = scipy.sparse.csr_matrix(shape), np.zeros(shape[0])
    with pytest.raises(InputError, match=f"{expected_message}.*the limit is"):
        HINTClassifier().fit(x, y)
    if expected_message == "cells":
        domain = Domain([ContinuousVariable(f"x{index}") for index in range(shape[1])], TARGET)
        for learner in LEARNERS.values():
            with pytest.raises(InputError, match="the limit is"):
                learner(Table.from_numpy(domain, x, y))


@pytest.mark.parametrize(
    "fit", [HINTLearner("min_complexity", max_bound=12), ConstructFeatures(1, "min_error", max_bound=12)]
)
def test_an_intractable_bound_size_is_rejected(fit):
    x = np.eye(61, 60)  # No feature is redundant.
    domain = Domain([DiscreteVariable(f"x{index}", ("0", "1")) for index in range(60)], TARGET)
    with pytest.raises(InputError, match="bound set"):
        fit(Table.from_numpy(domain, x, x.max(1)))
