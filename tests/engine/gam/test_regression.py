"""Tests of the penalized regression and its approximations against reference implementations and exact refits."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from orangecontrib.hint.engine.data.huber_loss import HuberLoss
from orangecontrib.hint.engine.data.losses import OrdinalLogitLoss, SoftmaxLoss
from orangecontrib.hint.engine.gam.regression import Block, Regression
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR


def fit_ridge_model(x, y, variance=0.5):
    model = Regression(
        OrdinalLogitLoss(y, np.ones(len(y))),
        [Block(None, "line", x.T.astype(np.float32), variance)],
        np.ones(len(y)),
        NULL_MONITOR,
    )
    model.fit(10, variance_steps=0)
    return model


def make_logistic_data(seed, n_rows=120):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 6))
    return x, (rng.random(n_rows) < expit(x[:, :3].sum(1))).astype(int)


@pytest.mark.parametrize("seed", range(3))
def test_a_fixed_variance_matches_ridge_logistic_regression(seed):
    x, y = make_logistic_data(seed)
    reference = LogisticRegression(C=0.5, tol=1e-8).fit(x, y)
    np.testing.assert_allclose(fit_ridge_model(x, y).blocks[0].coefficients, reference.coef_, atol=0.03)


def test_the_held_out_loss_matches_leave_one_out_refits():
    x, y = make_logistic_data(0)
    train_masks = (np.arange(len(y)) != row for row in range(len(y)))
    probabilities = [
        LogisticRegression(C=0.5).fit(x[mask], y[mask]).predict_proba(x[~mask])[0, y[~mask][0]] for mask in train_masks
    ]
    assert fit_ridge_model(x, y).held_out_loss() == pytest.approx(-np.log(probabilities).sum(), rel=0.01)


def test_a_variance_is_learned_from_the_size_of_the_effects():
    rng = np.random.default_rng(0)
    x, effects = rng.normal(size=(4000, 60)), rng.normal(0, 0.2, 60)
    model = fit_ridge_model(x, (rng.random(4000) < expit(x @ effects)).astype(int))
    model.fit(10, variance_steps=3)
    assert model.blocks[0].variance == pytest.approx(np.mean(effects**2), rel=0.3)


@pytest.mark.parametrize(("loss_class", "n_classes"), [(OrdinalLogitLoss, 2), (OrdinalLogitLoss, 4), (SoftmaxLoss, 4)])
def test_the_loss_gradient_matches_finite_differences(loss_class, n_classes):
    rng = np.random.default_rng(0)
    loss = loss_class(np.arange(12) % n_classes, rng.uniform(0.5, 2, 12))
    scores, loss_params = rng.normal(size=(loss.n_scores, 12)), loss.fit_intercept()[1] + 0.3

    def compute_total_loss(point):
        return loss.compute_gradient(point[: scores.size].reshape(scores.shape), point[scores.size :])[0].sum()

    expected = approx_fprime(np.append(scores, loss_params), compute_total_loss, 1e-7)
    np.testing.assert_allclose(np.append(*loss.compute_gradient(scores, loss_params)[1:]), expected, atol=1e-4)


def test_the_covariance_matches_least_squares_with_cached_gram_matrices():
    x, _ = make_logistic_data(0, 400)
    y = x[:, :3].sum(1) + np.random.default_rng(1).uniform(-1, 1, len(x))
    loss = HuberLoss(y, np.ones(len(x)))
    model = Regression(loss, [Block(None, "line", x.T.astype(np.float32), 100.0)], np.ones(len(x)), NULL_MONITOR)
    model.fit(10, variance_steps=0)
    design = np.column_stack([np.ones(len(x)), x])
    variance = np.linalg.lstsq(design, y)[1][0] / (len(x) - 7)
    expected = variance * np.linalg.inv(design.T @ design).diagonal()
    np.testing.assert_allclose(model.covariances[0].diagonal() * loss.scale**2, expected, rtol=0.02)


def test_the_fit_reconverges_after_removing_a_block_that_offset_another():
    x, y = make_logistic_data(0, 400)
    model = fit_ridge_model(x, y)
    optimal_loss, (block,) = model.training_loss, model.blocks
    duplicate_block = Block(None, "line", block.columns.copy(), 0.5)
    model.add([duplicate_block])
    block.coefficients += 300
    duplicate_block.coefficients -= 300
    model.remove([duplicate_block])
    model.fit(3, variance_steps=0)
    assert model.training_loss == pytest.approx(optimal_loss, rel=0.01)
