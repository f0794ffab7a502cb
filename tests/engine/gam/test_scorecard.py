"""Tests of scorecards on synthetic data with known log odds."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.engine.planted import (
    compute_error_rate,
    fit_hierarchy,
    get_feature_names,
    make_dataset,
    predict_probabilities,
)

N_ROWS, ALL_NUMERIC = 2500, range(8)


def make_logistic_data(seed, log_odds, n_rows=N_ROWS):
    """Return a training dataset, test inputs and their true probabilities, each with `n_rows` rows.

    Of the eight numeric features, x0 to x4 are passed to `log_odds`, x5 and x6 are additive, and x7 is irrelevant.
    """
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.2, 2.2, (2 * n_rows, 8))
    true_probabilities = expit(log_odds(*x.T[:5]) + 1.5 * (x[:, 5] - 1.2) + 2 * (x[:, 6] - 1.2) ** 2 - 0.7)
    y = rng.random(len(x)) < true_probabilities
    return make_dataset(x[:n_rows], y[:n_rows], ALL_NUMERIC), x[n_rows:], true_probabilities[n_rows:]


def get_concept_leaf_sets(hierarchy):
    return {frozenset(concept.leaves) for concept in hierarchy.inner_concepts if len(concept.leaves) > 1}


def compute_probability_rmse(hierarchy, data, x, true_probabilities):
    return np.sqrt(np.mean((predict_probabilities(hierarchy, data, x)[:, 1] - true_probabilities) ** 2))


@pytest.mark.parametrize("seed", range(4))
def test_additive_data_gives_a_sum_with_few_knots_and_no_concepts(seed):
    data, x, true_probabilities = make_logistic_data(seed, lambda a, b, *_: 2 * (a - b))
    hierarchy = fit_hierarchy(data)
    assert [concept.kind for concept in hierarchy.concepts] == ["sum"]
    assert get_feature_names(hierarchy) >= {"x0", "x1", "x5", "x6"}
    assert len(hierarchy.features) <= 5
    assert len(hierarchy["x0"].cuts) <= 4 and hierarchy.n_rules <= 24
    assert compute_probability_rmse(hierarchy, data, x, true_probabilities) < 0.05


@pytest.mark.parametrize(
    ("log_odds", "leaves"),
    [
        (lambda a, b, *_: 3 * ((a > 1) ^ (b > 1.5)) - 1.5, {"x0", "x1"}),
        (lambda a, b, c, *_: 3 * (((a > 1) & (b > 1)) ^ (c > 1.2)) - 1.5, {"x0", "x1", "x2"}),
    ],
    ids=["pair", "nested"],
)
def test_a_planted_table_is_found_and_nothing_else(log_odds, leaves):
    data, x, true_probabilities = make_logistic_data(0, log_odds)
    hierarchy = fit_hierarchy(data)
    assert hierarchy.root.kind == "sum"
    assert leaves in get_concept_leaf_sets(hierarchy) and all(
        leaf_set <= leaves for leaf_set in get_concept_leaf_sets(hierarchy)
    )
    assert max(concept.gain or 0 for concept in hierarchy.tables) > 0.1
    assert compute_probability_rmse(hierarchy, data, x, true_probabilities) < 0.08


@pytest.mark.parametrize(
    ("log_odds", "names"),
    [
        (lambda a, b, *_: 2 - 5 * np.abs(a - b), {"x0 − x1", "x1 − x0"}),
        (lambda a, b, *_: 2 - 5 * np.abs(np.log(a / b)), {"x0 / x1", "x1 / x0"}),
        (lambda a, b, *_: 2 * np.sin(3 * a * b), {"x0 × x1", "x1 × x0"}),
    ],
    ids=["difference", "ratio", "product"],
)
def test_an_index_is_found_with_its_formula(log_odds, names):
    data, x, true_probabilities = make_logistic_data(0, log_odds)
    hierarchy = fit_hierarchy(data)
    assert names & {concept.name for concept in hierarchy.sums}
    assert get_concept_leaf_sets(hierarchy) == {frozenset({"x0", "x1"})}
    assert compute_probability_rmse(hierarchy, data, x, true_probabilities) < 0.08


def test_label_equality_is_found_alongside_additive_numeric_features():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(8, size=(3000, 2)), rng.normal(size=(3000, 4))])
    y = rng.random(3000) < expit(3 * (x[:, 0] == x[:, 1]) + x[:, 2:].sum(1))
    (concept,) = fit_hierarchy(make_dataset(x, y, range(2, 6))).inner_concepts
    outputs = concept.table.outputs.reshape(8, 8)
    assert (outputs.diagonal() == outputs.max()).all() and (outputs == outputs.max()).sum() <= 12


def test_a_deep_concept_of_the_search_becomes_a_term():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(2, size=(3000, 5)), rng.normal(size=(3000, 3))])
    true_probabilities = expit(5 * (x[:, :5].sum(1) % 2) - 2.5 + x[:, 5:].sum(1))
    data = make_dataset(x, rng.random(3000) < true_probabilities, range(5, 8))
    hierarchy = fit_hierarchy(data)
    assert hierarchy.root.kind == "sum" and {f"x{index}" for index in range(5)} in get_concept_leaf_sets(hierarchy)
    assert compute_probability_rmse(hierarchy, data, x, true_probabilities) < 0.05


@pytest.mark.parametrize("n_classes", [2, 8])
def test_log_loss_matches_logistic_regression_on_additive_data(n_classes):
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(4000, 20))
    y = ((x - 0.5) @ rng.normal(size=(20, n_classes)) + rng.gumbel(size=(4000, n_classes))).argmax(1)
    data = make_dataset(x[:1000], y[:1000])
    hierarchy = fit_hierarchy(data, 0.2)
    reference_probabilities = LogisticRegression().fit(x[:1000], y[:1000]).predict_proba(x[1000:])
    assert not hierarchy.inner_concepts
    assert log_loss(y[1000:], predict_probabilities(hierarchy, data, x[1000:])) < 1.03 * log_loss(
        y[1000:], reference_probabilities
    )


def test_the_order_of_classes_is_learned_and_gives_one_score():
    rng = np.random.default_rng(0)
    x, order = rng.normal(size=(1500, 4)), np.array([2, 0, 3, 1])
    y = order[np.searchsorted([-2, 0, 2], x.sum(1) + rng.logistic(size=1500))]
    root = fit_hierarchy(make_dataset(x, y, range(4))).root.table
    assert root.classes in (tuple(order), tuple(order[::-1]))
    np.testing.assert_allclose(root.thresholds, [-2, 0, 2], atol=0.25)


def test_a_group_is_a_table_if_its_inputs_interact_and_else_a_subtotal():
    data, x, true_probabilities = make_logistic_data(0, lambda a, b, c, *_: 3 * ((a > 1) ^ (b > 1.5)) + c - 2.7)
    groups = {"pair": ["x0", "x1"], "apart": ["x5", "x6", "x7"], "outer": ["apart", "x2"]}
    hierarchy = fit_hierarchy(data, groups=groups)
    assert [hierarchy[name].kind for name in groups] == ["table", "sum", "sum"]
    assert {name: list(hierarchy[name].inputs) for name in groups} == groups
    assert set(hierarchy.root.inputs) - {"x3", "x4"} == {"pair", "outer"}
    assert compute_probability_rmse(hierarchy, data, x, true_probabilities) < 0.08


def test_a_group_too_large_for_a_table_is_a_subtotal():
    x = np.random.default_rng(0).integers(3, size=(300, 9))
    data = make_dataset(x, x.sum(1) > 9)
    hierarchy = fit_hierarchy(data, groups={"all": [f"x{index}" for index in range(9)]})
    assert (hierarchy["all"].kind, len(hierarchy["all"].leaves)) == ("sum", 9)
    assert compute_error_rate(hierarchy, data, x, data.y) < 0.05
