"""How a scorecard's total becomes a prediction: thresholds or a score for each class, a sum or factors."""

from collections.abc import Sequence

import numpy as np

from ..data.examples import Examples
from ..data.huber_loss import HuberLoss
from ..data.losses import Loss, OrdinalLogitLoss, SoftmaxLoss
from ..runtime.arrays import Ints
from ..runtime.monitor import Monitor
from .regression import Block, Regression
from .scorecard import FIRST_ROUNDS

_ROUGH_ROUNDS, _FAR_BEHIND = 2, 1.2  # and the factor on a loss that the later rounds do not make up for
_CLEAR_BEND = 1.0  # standard deviations in the test below, from which factors are tried
FACTOR_MARGIN = 0.01  # share of the squared error that factors must save, since a sum is easier to follow
_ORDER_MARGIN = 0.01  # share of the loss that one score with thresholds may lose, for being easier to read


def best_regression(
    blocks: Sequence[Block],
    sample: Examples,
    monitor: Monitor,
    n_jobs: int | None,
    present: tuple[Regression, Ints] | None = None,
) -> tuple[Regression, Ints]:
    """A model over copies of the blocks, and its classes as `Scorecard` has them. `present` need not be fitted again.

    With three or more classes, one score with thresholds if that predicts about as well as a score for each.
    For amounts, factors if they predict better than a sum.
    """

    def fitted(loss: Loss, classes: Ints, rival: Regression | None = None) -> tuple[Regression, Ints]:
        if present and type(present[0].loss) is type(loss) and np.array_equal(present[1], classes):
            return present
        return first_fit(loss, blocks, sample, monitor, n_jobs, rival), classes

    weights, no_classes = sample.weights, np.empty(0, int)
    if (amounts := sample.target_values) is not None:
        added = _rough_fit(HuberLoss(amounts, weights), blocks, sample, monitor, n_jobs)
        if not (factors := factor_loss(sample)) or not _may_multiply(added):
            return _finished(added, None), no_classes
        multiplied = first_fit(factors, blocks, sample, monitor, n_jobs, added)
        are_factors = multiplied.held_out_loss() < (1 - FACTOR_MARGIN) * _finished(added, multiplied).held_out_loss()
        return multiplied if are_factors else added, no_classes
    classes, labels = np.unique(sample.y, return_inverse=True)
    if len(classes) == 2 or any(sample.directions):  # a direction goes by the classes as they are listed
        return fitted(OrdinalLogitLoss(labels, weights), classes)
    free = fitted(SoftmaxLoss(labels, weights), classes)
    order = _class_order(free[0])
    ordered = fitted(OrdinalLogitLoss(np.argsort(order)[labels], weights), classes[order], free[0])
    return ordered if ordered[0].held_out_loss() < (1 + _ORDER_MARGIN) * free[0].held_out_loss() else free


def first_fit(
    loss: Loss,
    blocks: Sequence[Block],
    sample: Examples,
    monitor: Monitor,
    n_jobs: int | None,
    rival: Regression | None = None,
) -> Regression:
    """It is left rough if it is far behind its rival."""
    return _finished(_rough_fit(loss, blocks, sample, monitor, n_jobs), rival)


def _rough_fit(
    loss: Loss, blocks: Sequence[Block], sample: Examples, monitor: Monitor, n_jobs: int | None
) -> Regression:
    copies = (Block(own.owner, own.kind, own.columns, own.first_variance, own.price) for own in blocks)
    model = Regression(loss, copies, sample.n_draws, monitor, n_jobs)
    model.fit(_ROUGH_ROUNDS, variance_steps=2)
    return model


def _finished(model: Regression, rival: Regression | None) -> Regression:
    if not model.has_settled and not (rival and model.held_out_loss() > _FAR_BEHIND * rival.held_out_loss()):
        model.fit(FIRST_ROUNDS - _ROUGH_ROUNDS, variance_steps=2)
    return model


def factor_loss(sample: Examples) -> HuberLoss | None:
    """None unless the target is an amount that factors could give."""
    if sample.target_values is None or sample.target_values.min() < 0 or sample.target.is_datetime:
        return None
    return HuberLoss(sample.target_values, sample.weights, is_multiplicative=True)


def _may_multiply(model: Regression) -> bool:
    """Tukey's test: where effects multiply, a sum falls short at both ends."""
    scores, curvature = model.scores[0], model.curvature[0]
    bend = (scores - np.average(scores, weights=curvature)) ** 2
    bend -= np.average(bend, weights=curvature)
    return bool(-model.gradient[0] @ bend > _CLEAR_BEND * np.sqrt(curvature @ bend**2))


def _class_order(model: Regression) -> Ints:
    """Along the direction in which the classes' scores vary most, and of its two senses, the one nearer their list."""
    scores = model.scores - model.scores.mean(0)
    scores -= np.average(scores, 1, model.loss.weights)[:, None]
    order = np.argsort(np.linalg.eigh((scores * model.loss.weights) @ scores.T)[1][:, -1])
    return order if (order - order.mean()) @ np.arange(len(order)) >= 0 else order[::-1]
