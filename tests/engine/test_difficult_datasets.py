"""Held-out tests on kinds of data that a plain decision tree or logistic regression handles well.

Each `make_*_target` adds its columns to `x`, and returns the target and the maximum allowed error rate.
"""

import numpy as np
import pandas as pd
import pytest

from orangecontrib.hint.engine.data.effective_sample_size import compute_duplicate_statistics
from orangecontrib.hint.estimators import HINTClassifier, HINTTransformer

N_TRAIN_ROWS = 1200


def make_categorical_frame(rng, n_rows, n_columns, n_values=3):
    return pd.DataFrame(rng.integers(n_values, size=(n_rows, n_columns))).astype(str).radd("v").add_prefix("c")


def fit_classifier(x, y, weights=None):
    return HINTClassifier(effort=0.25).fit(x, y, weights)


def make_many_class_target(rng, x):
    x["kind"] = [f"k{code}" for code in rng.integers(45, size=len(x))]
    return x.kind.str.upper(), 0.0


def make_many_interval_target(rng, x):
    x["hour"] = rng.uniform(0, 24, len(x))
    return x.hour.astype(int) % 2, 0.04


def make_numeric_code_target(rng, x):
    x["shop"] = rng.integers(90, size=len(x)) * 7.0
    return rng.integers(2, size=630)[x.shop.astype(int)], 0.01


def make_rare_tail_target(rng, x):
    x["load"] = rng.exponential(size=len(x))
    return x.load > 4.4, 0.004  # a third of the positive class's frequency


def make_presence_flag_target(rng, x):
    x["ticked"] = np.where(rng.random(len(x)) < 0.3, "x", None)
    return x.ticked.notna() & (x.c0 != "v0"), 0.0


def make_missingness_target(rng, x):
    x["side"] = rng.choice(["l", "r"], len(x))
    x["size"] = np.where(rng.random(len(x)) < 0.5, np.nan, rng.random(len(x)))
    return x["size"].isna() ^ (x.side == "l"), 0.0


def make_any_flag_target(rng, x):
    flags = rng.random((len(x), 70)) < 0.01
    x[[f"flag {index}" for index in range(70)]] = flags
    return flags.any(1), 0.02


def make_collinear_pair_target(rng, x):
    x["sent"] = rng.normal(1000, 300, len(x))
    x["received"] = x.sent + rng.normal(0, 2, len(x))
    return x.received > x.sent, 0.02


TARGET_GENERATORS = [
    make_many_class_target,
    make_many_interval_target,
    make_numeric_code_target,
    make_rare_tail_target,
    make_presence_flag_target,
    make_missingness_target,
    make_any_flag_target,
    make_collinear_pair_target,
]


def make_train_test_split(make_target):
    rng = np.random.default_rng(5)
    x = make_categorical_frame(rng, 3 * N_TRAIN_ROWS, 3)
    y, max_error = make_target(rng, x)
    return x[:N_TRAIN_ROWS], np.asarray(y)[:N_TRAIN_ROWS], x[N_TRAIN_ROWS:], np.asarray(y)[N_TRAIN_ROWS:], max_error


@pytest.mark.parametrize("make_target", TARGET_GENERATORS)
def test_the_generating_rule_is_learned(make_target):
    x, y, x_test, y_test, max_error = make_train_test_split(make_target)
    assert np.mean(fit_classifier(x, y).predict(x_test) != y_test) <= max_error


@pytest.mark.parametrize("make_target", [make_numeric_code_target, make_missingness_target])
def test_the_rule_is_learned_without_irrelevant_columns_when_many_rows_are_duplicates(make_target):
    x, y, x_test, y_test, max_error = make_train_test_split(make_target)
    assert np.mean(fit_classifier(x.iloc[:, 3:], y).predict(x_test.iloc[:, 3:]) != y_test) <= max_error


@pytest.mark.parametrize("make_target", [make_missingness_target, make_collinear_pair_target])
def test_a_constructed_feature_encodes_the_rule(make_target):
    x, y, x_test, y_test, max_error = make_train_test_split(make_target)
    transformer = HINTTransformer(1, keep_inputs=False).fit(x, y)
    assert (
        np.mean(fit_classifier(transformer.transform(x), y).predict(transformer.transform(x_test)) != y_test)
        <= max_error
    )


def test_many_weak_columns_are_all_used():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2400)
    x = rng.normal(size=(len(y), 180)) + 0.3 * y[:, None]
    model = fit_classifier(x[:400], y[:400])
    assert np.mean(model.predict(x[400:]) != y[400:]) < 0.08  # the Bayes error with only 64 columns is 0.115


def test_frequent_duplicates_are_remembered_and_weights_are_equivalent():
    rng = np.random.default_rng(0)
    x, y = make_categorical_frame(rng, 25, 12), rng.integers(2, size=25)
    repeated, weighted = fit_classifier(x.loc[x.index.repeat(60)], y.repeat(60)), fit_classifier(x, y, np.full(25, 60))
    assert (repeated.predict(x) == y).all()
    np.testing.assert_allclose(repeated.predict_proba(x), weighted.predict_proba(x))


@pytest.mark.parametrize("weight_kind", ["copies", "survey"])
def test_duplicates_and_large_weights_do_not_cause_overfitting(weight_kind):
    rng = np.random.default_rng(1)
    x, y = make_categorical_frame(rng, 250, 12), rng.integers(2, size=250)
    weights = rng.integers(4, 12, 250) if weight_kind == "copies" else rng.lognormal(6, 1, 250)
    x_test = (
        make_categorical_frame(rng, 500, 12)
        .merge(x, how="left", indicator=True)
        .query("_merge == 'left_only'")[x.columns]
    )
    assert np.abs(fit_classifier(x, y, weights).predict_proba(x_test) - 0.5).max() < 0.2


def test_the_rule_is_learned_with_weights_that_sum_to_one():
    rng = np.random.default_rng(2)
    x, weights = make_categorical_frame(rng, 500, 8), rng.lognormal(0, 1, 500)
    model, x_test = fit_classifier(x, x.c0 == x.c1, weights / weights.sum()), make_categorical_frame(rng, 500, 8)
    assert (model.predict(x_test) == (x_test.c0 == x_test.c1)).all()


def test_effective_sample_size_follows_kish_and_counts_random_duplicates_in_full():
    rng = np.random.default_rng(3)
    weights, sparse = rng.uniform(10, 30, 200), rng.integers(3, size=(200, 20))
    statistics = compute_duplicate_statistics(sparse, np.arange(200) % 2, np.full(20, 3), weights, np.arange(200))
    assert statistics.effective_weights.sum() == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    dense, counts = np.indices((2, 2, 2)).reshape(3, -1).T, rng.integers(20, 90, 8).astype(float)
    statistics = compute_duplicate_statistics(dense, np.arange(8) % 2, np.full(3, 2), counts, np.arange(8))
    np.testing.assert_allclose(statistics.effective_weights, counts)
