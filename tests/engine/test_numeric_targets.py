import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from orangecontrib.hint.estimators import HINTRegressor


def make_numeric_frame(rng, n_rows=800):
    return pd.DataFrame(rng.uniform(1, 3, (n_rows, 4)), columns=list("abcd"))


def get_concept_leaf_sets(model):
    return {concept.leaves for concept in model.hierarchy_.inner_concepts}


@pytest.mark.parametrize("n_outliers", [0, 4])
def test_a_linear_target_matches_least_squares_despite_outliers(n_outliers):
    rng = np.random.default_rng(0)
    x, x_test = make_numeric_frame(rng), make_numeric_frame(rng)
    y = 30 * x.a - 20 * x.b + rng.normal(0, 3, len(x))
    expected = LinearRegression().fit(x[["a", "b"]], y).predict(x_test[["a", "b"]])
    y[:n_outliers] = 1e6
    model = HINTRegressor().fit(x, y)
    assert np.abs(model.predict(x_test) - expected).mean() < 0.7
    assert not get_concept_leaf_sets(model)


def test_multiplicative_effects_give_factors_and_no_concept():
    rng = np.random.default_rng(1)
    x = make_numeric_frame(rng)
    model = HINTRegressor().fit(x, np.exp(x.a + 0.5 * x.b - x.c + rng.normal(0, 0.1, len(x))))
    assert (model.hierarchy_.root.sum.link, get_concept_leaf_sets(model)) == ("factors", set())


def test_only_interacting_inputs_form_a_concept():
    rng = np.random.default_rng(2)
    x = make_numeric_frame(rng)
    model = HINTRegressor().fit(x, 3 * ((x.a > 2) & (x.b < 2)) + np.sin(3 * x.c) + rng.normal(0, 0.3, len(x)))
    assert get_concept_leaf_sets(model) == {frozenset("ab")}


def test_an_exact_hierarchy_with_a_noisy_numeric_target_gets_a_root_table():
    rng = np.random.default_rng(3)
    x = rng.integers(3, size=(700, 5))
    expected = np.array([10, 25, 70])[np.minimum(np.maximum(x[:, 0], x[:, 1]), (x[:, 2] + x[:, 3]) // 2)]
    model = HINTRegressor().fit(x, expected + rng.normal(0, 3, len(x)))
    assert model.hierarchy_.root.kind == "table"
    assert np.abs(model.predict(x) - expected).max() < 2


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_prediction_intervals_reach_their_nominal_coverage(coverage):
    rng = np.random.default_rng(4)
    x = make_numeric_frame(rng, 4000)
    y = (x.a**2 + x.b) * rng.lognormal(0, 0.2, len(x))
    low, high = HINTRegressor().fit(x[:1000], y[:1000]).predict_interval(x[1000:], coverage)
    assert ((low <= y[1000:]) & (y[1000:] <= high)).mean() == pytest.approx(coverage, abs=0.04)
