"""Loss functions of a scorecard. One fitting algorithm handles all of them through the `Loss` protocol."""

from typing import Protocol

import numpy as np
from scipy.special import expit

from ..runtime.arrays import Floats, Ints


class Loss(Protocol):
    """A negative log likelihood.

    `scores` have the shape (n_scores, rows). `loss_params` are the loss's own parameters, such as thresholds.
    """

    n_scores: int
    free_score_fraction: float  # degrees of freedom per score: below 1 for softmax, which is shift invariant
    weights: Floats

    def fit_intercept(self) -> tuple[Floats, Floats, Floats]:
        """Return the intercept-only model's scores, its `loss_params`, and their approximate variances."""

    def compute_gradient(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's weighted loss, and the gradients of the total for `scores` and `loss_params`."""

    def compute_hessian_diagonal(self, scores: Floats, loss_params: Floats) -> Floats:
        """Return the second derivative with respect to each score, or a positive approximation of it."""

    def estimate_dispersion(self, scores: Floats, n_parameters: float) -> float:
        """Update the noise scale from the fitted `scores`, and return its term of the loss, in nats."""

    def compute_selection_loss(self, scores: Floats, loss_params: Floats, penalty: float) -> float:
        """Return the model selection criterion, including `penalty` (nats).

        Without the penalty it is 0 for a perfect model. Its unit is the nat for models near chance level.
        """


class _ClassificationLoss:
    def compute_gradient(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats, Floats]:
        raise NotImplementedError

    def estimate_dispersion(self, scores: Floats, n_parameters: float) -> float:
        return 0.0

    def compute_selection_loss(self, scores: Floats, loss_params: Floats, penalty: float) -> float:
        return float(self.compute_gradient(scores, loss_params)[0].sum()) + penalty


class OrdinalLogitLoss(_ClassificationLoss):
    """Proportional odds model P(y > k) = σ(score − t_k), which is logistic regression for two classes.

    The first threshold is 0, and `loss_params` are the logarithms of the gaps between consecutive thresholds.
    """

    n_scores, free_score_fraction = 1, 1.0

    def __init__(self, ranks: Ints, weights: Floats) -> None:
        self.weights, self._ranks, self._class_weights = weights, ranks, np.bincount(ranks, weights)

    @staticmethod
    def compute_thresholds(loss_params: Floats) -> Floats:
        return np.append(0.0, np.exp(loss_params).cumsum())

    def fit_intercept(self) -> tuple[Floats, Floats, Floats]:
        cumulative_weights = self._class_weights.cumsum()[:-1]
        cumulative_logits = np.log(cumulative_weights) - np.log(self._class_weights[::-1].cumsum()[-2::-1])
        return -cumulative_logits[:1], np.log(np.diff(cumulative_logits) + 1e-9), 1 / (self._class_weights[1:-1] + 1)

    def compute_gradient(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats, Floats]:
        upper_excess, lower_excess = self._compute_threshold_excesses(scores, loss_params)
        probability_above, probability_below = expit(upper_excess), expit(lower_excess)
        losses = _compute_softplus(upper_excess) + _compute_softplus(lower_excess)
        gap_gradient = np.empty(0)
        if len(loss_params):
            gaps, n_classes = np.exp(loss_params), len(self._class_weights)
            losses -= np.r_[0, np.log(-np.expm1(-gaps)), 0][self._ranks]
            lower_gradient = np.bincount(self._ranks, self.weights * probability_below, n_classes)[1:]
            threshold_gradient = (
                lower_gradient - np.bincount(self._ranks, self.weights * probability_above, n_classes)[:-1]
            )
            gap_gradient = gaps * (
                threshold_gradient[::-1].cumsum()[-2::-1] - self._class_weights[1:-1] * np.exp(-gaps) / -np.expm1(-gaps)
            )
        return self.weights * losses, (self.weights * (probability_above - probability_below))[None], gap_gradient

    def compute_hessian_diagonal(self, scores: Floats, loss_params: Floats) -> Floats:
        probability_above, probability_below = map(expit, self._compute_threshold_excesses(scores, loss_params))
        return np.asarray(
            self.weights * (probability_above * (1 - probability_above) + probability_below * (1 - probability_below))
        )[None]

    def _compute_threshold_excesses(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats]:
        """Return (score − upper threshold, lower threshold − score) for each row's class."""
        edges = np.concatenate([[-np.inf], self.compute_thresholds(loss_params), [np.inf]])
        return scores[0] - edges[1:][self._ranks], edges[self._ranks] - scores[0]


class SoftmaxLoss(_ClassificationLoss):
    """Multinomial logistic loss: one score per class, with P(y) = exp(score_y) / Σ exp(score)."""

    def __init__(self, labels: Ints, weights: Floats) -> None:
        self.weights, self._class_weights = weights, np.bincount(labels, weights)
        self.n_scores, self.free_score_fraction = len(self._class_weights), 1 - 1 / len(self._class_weights)
        self._label_indices = labels, np.arange(len(labels))

    def fit_intercept(self) -> tuple[Floats, Floats, Floats]:
        return np.log(self._class_weights) - np.log(self._class_weights).mean(), np.empty(0), np.empty(0)

    def compute_gradient(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats, Floats]:
        errors = self._compute_probabilities(scores)
        losses = -np.log(errors[self._label_indices] + 1e-300)
        errors[self._label_indices] -= 1
        return self.weights * losses, self.weights * errors, loss_params

    def compute_hessian_diagonal(self, scores: Floats, loss_params: Floats) -> Floats:
        # All class scores are updated at once, so a step based on the plain diagonal would overshoot.
        probabilities = self._compute_probabilities(scores)
        return np.asarray(self.weights / self.free_score_fraction * probabilities * (1 - probabilities))

    @staticmethod
    def _compute_probabilities(scores: Floats) -> Floats:
        exponentials = np.exp(scores - scores.max(0), dtype=float)
        return np.asarray(exponentials / exponentials.sum(0))


def _compute_softplus(values: Floats) -> Floats:
    return np.asarray(np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values))))
