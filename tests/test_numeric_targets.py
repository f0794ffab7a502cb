"""Numeric targets in the scripting API."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from Orange.evaluation import RMSE, CrossValidation
from Orange.regression import LinearRegressionLearner, TreeLearner
from sklearn import metrics

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.analysis.exploration import run_exploration
from orangecontrib.hint.dexi import write_dexi
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.estimators import HINTRegressor, HINTTransformer
from orangecontrib.hint.experiments import feature_sweep, learning_curve
from orangecontrib.hint.experiments.scores import compute_regression_scores
from orangecontrib.hint.rule_table import rule_table
from tests.any_table import as_frame, with_weights
from tests.numeric_targets import (
    A_EQUALS_B,
    EDGE_CASE_TABLES,
    NOISE,
    SECONDS_PER_DAY,
    TABLES_BY_ROOT_KIND,
    X,
    get_fitted_model,
    with_target,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:orangecontrib.*")


def parse_number(text):
    return float(text.replace("−", "-").replace(",", "").replace("×", ""))


@pytest.mark.parametrize("kind", ["sum", "factors", "dates"])
def test_the_prediction_can_be_recomputed_from_the_outline(kind):
    model, row = pickle.loads(pickle.dumps(get_fitted_model(kind))), TABLES_BY_ROOT_KIND[kind][:1]
    start = re.search("start with (.*)", str(model))[1]
    labels = [str(row[0, variable]) for variable in row.domain.attributes]
    points = [parse_number(match[1]) for label in labels if (match := re.search(f"{label} → ([^;\n]*)", str(model)))]
    if kind == "dates":
        seconds = np.datetime64(start, "s").astype(float) + SECONDS_PER_DAY * sum(points)
        assert "days" in str(model) and seconds == pytest.approx(model(row)[0], abs=SECONDS_PER_DAY)
    else:
        recomputed = parse_number(start) * np.prod(points) if kind == "factors" else parse_number(start) + sum(points)
        assert ("×" in str(model)) == (kind == "factors") and recomputed == pytest.approx(model(row)[0], rel=0.02)


def test_rule_tables_are_in_the_units_of_the_target():
    table, factors = get_fitted_model("table").hierarchy, get_fitted_model("factors").hierarchy
    rules = rule_table(table, table.root)
    assert rules.domain.class_var.is_continuous
    np.testing.assert_allclose(np.sort(rules.Y), [0, 30, 100, 130], atol=1)
    points = rule_table(factors, factors.root)
    d_factors = points.get_column("Factor")[points.get_column("Input") == factors.root.inputs.index("d")]
    np.testing.assert_allclose(d_factors[1:] / d_factors[:-1], np.exp(0.7), rtol=0.03)


@pytest.mark.parametrize("name", EDGE_CASE_TABLES)
def test_edge_case_tables_are_predicted_and_rendered(name):
    data, model = EDGE_CASE_TABLES[name], get_fitted_model(name)
    is_known, (low, high) = ~np.isnan(data.Y), model.interval(data)
    assert np.isfinite([low, high]).all() and (low <= high).all()
    if name not in ("two rows", "no features"):
        np.testing.assert_allclose(model(data)[is_known], data.Y[is_known], atol=0.02 * np.nanmax(data.Y))
    assert "nan" not in str(model) and ElementTree.fromstring(model._repr_svg_()) is not None
    assert len(rule_table(model.hierarchy, model.hierarchy.root)) == model.hierarchy.root.table.n_rules
    assert len(RemoveRedundant()(data)) == len(ConstructFeatures()(data)) == len(data)
    if data.domain.attributes:
        x, y, _ = as_frame(data)
        np.testing.assert_allclose(HINTRegressor().fit(x, y).predict(x), model(data))
        assert len(HINTTransformer(target="amounts").fit_transform(x, y)) == len(data)


@pytest.mark.parametrize("kind", ["table", "factors"])
def test_weights_equal_duplicates_and_rows_without_a_target_are_excluded(kind):
    data, counts = TABLES_BY_ROOT_KIND[kind], np.random.default_rng(0).integers(3, size=len(NOISE))
    duplicated_data, weighted_data = data[np.repeat(np.arange(len(data)), counts)], with_weights(data, counts)
    np.testing.assert_allclose(HINTLearner()(weighted_data)(data), HINTLearner()(duplicated_data)(data))
    data_with_missing = with_target(np.where(counts, data.Y, np.nan))
    assert HINTLearner()(data_with_missing).hierarchy == HINTLearner()(data[counts > 0]).hierarchy


def test_classification_only_methods_suggest_the_discretize_widget(tmp_path):
    data = TABLES_BY_ROOT_KIND["sum"]
    operations = [HINTLearner("min_error"), RemoveRedundant("min_complexity"), ConstructFeatures(2, "min_error")]
    operations += [C45Learner(), lambda data: run_exploration(data, [], Options())]
    operations += [
        lambda _, kind=kind: write_dexi(get_fitted_model(kind), tmp_path / "x.dxi") for kind in ("sum", "table")
    ]
    for operation in operations:
        with pytest.raises(InputError, match=r"needs classes.*Discretize"):
            operation(data)


def test_new_features_help_regression_learners():
    linear = ConstructFeatures(2).for_learner(LinearRegressionLearner)
    learners = [LinearRegressionLearner(), LinearRegressionLearner(preprocessors=linear)]
    learners += [TreeLearner(max_depth=2), TreeLearner(max_depth=2, preprocessors=[ConstructFeatures(4)])]
    errors = RMSE(CrossValidation(k=2)(TABLES_BY_ROOT_KIND["table"], learners, suppresses_exceptions=False))
    assert (errors[1::2] < errors[::2] / 2).all()
    reduced = RemoveRedundant()(TABLES_BY_ROOT_KIND["sum"])
    assert [variable.name for variable in reduced.domain.attributes] == ["a", "b", "c"]


def test_the_gain_of_a_concept_approximates_its_fraction_of_explained_variance():
    effect = 3.0 * A_EQUALS_B
    hierarchy = HINTLearner()(with_target(effect + 7 * X[:, 2] + 4.3 * X[:, 3] + NOISE)).hierarchy
    (concept,) = (concept for concept in hierarchy.inner_concepts if concept.leaves == {"a", "b"})
    assert hierarchy.root.kind == "sum" and concept.gain == pytest.approx(effect.var() / (effect.var() + 1), abs=0.07)


def test_the_scores_are_those_of_scikit_learn():
    actual, predicted, weights = np.random.default_rng(0).random((3, 50))
    reference_metrics = {
        "RMSE": metrics.root_mean_squared_error,
        "MAE": metrics.mean_absolute_error,
        "R2": metrics.r2_score,
    }
    expected = {name: metric(actual, predicted, sample_weight=weights) for name, metric in reference_metrics.items()}
    assert compute_regression_scores(actual, predicted, weights) == pytest.approx(expected)


def test_experiments_report_regression_scores():
    sweep = feature_sweep(TABLES_BY_ROOT_KIND["table"], max_features=3, folds=2)
    assert sweep.learners == ("Regression tree",) and sweep.scores == ["RMSE", "MAE", "R2", "Nodes"]
    assert sweep.curve(0, "RMSE").mean[-1] < sweep.curve(0, "RMSE").mean[0]
    curve = learning_curve(TABLES_BY_ROOT_KIND["sum"], [HINTLearner(), C45Learner()], [0.5], repeats=1)
    assert curve.curve(0, "RMSE").mean[0] == pytest.approx(300, rel=0.15) and "Discretize" in curve.failures()[0]
