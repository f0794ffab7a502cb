"""Huber loss for a numeric target: squared error that is robust to outliers."""

import numpy as np

from ..runtime.arrays import Floats

_CENTRAL_FRACTION = 0.9  # fraction of the rows whose range is the scale for detecting outliers
_OUTLIER_RANGE_FACTOR = 10  # central ranges beyond which the target is clipped: lower also clips a real heavy tail
_HUBER_DELTA = 2.7  # noise deviations beyond which the loss is linear: lower is more robust, but biased under skew
_MAX_STANDARDIZED_ERROR = 4.0  # standard deviations at which errors are clipped in the dispersion and the MSE
_MAX_NOISE_POWER = 0.5  # cap on p in noise ∝ prediction ** p: higher underweights the large target values
_MIN_RELATIVE_NOISE = 1e-3  # fraction of the target's standard deviation; avoids division by zero in an exact fit
_MIN_RELATIVE_PREDICTION = 0.02  # fraction of the mean: floor in the noise model, or rows near zero would dominate


class HuberLoss:
    """Huber loss on the residual divided by the standard deviation of the noise. Implements `Loss`.

    The prediction is offset + scale × score, or scale × exp(score) if `is_multiplicative`. In the multiplicative case
    the noise grows as a power of the prediction, as in Poisson or gamma regression.
    """

    n_scores, free_score_fraction = 1, 1.0

    def __init__(self, target_values: Floats, weights: Floats, is_multiplicative: bool = False) -> None:
        self.weights, self.is_multiplicative, self.noise_power = weights, is_multiplicative, 0.0
        tail_fraction = (1 - _CENTRAL_FRACTION) / 2
        low, median, high = np.quantile(
            target_values, [tail_fraction, 0.5, 1 - tail_fraction], weights=weights, method="inverted_cdf"
        )
        clip_margin = _OUTLIER_RANGE_FACTOR * (high - low) or np.inf
        self.clipped_target = np.clip(target_values, low - clip_margin, high + clip_margin)
        winsorized_target = np.clip(
            target_values, low - clip_margin / _OUTLIER_RANGE_FACTOR, high + clip_margin / _OUTLIER_RANGE_FACTOR
        )
        max_deviation = np.abs(winsorized_target - median).max() or 1.0
        std = (
            max_deviation * np.sqrt(np.average(((winsorized_target - median) / max_deviation) ** 2, weights=weights))
            or 1.0
        )
        mean = median + max_deviation * np.average((winsorized_target - median) / max_deviation, weights=weights)
        self.offset, self.scale = (0.0, float(mean)) if is_multiplicative else (float(mean), float(std))
        self._y, self._target_std = (self.clipped_target - self.offset) / self.scale, std / self.scale
        self._noise_std = np.full(len(weights), self._target_std)
        self._baseline_mse = self._compute_clipped_mse(self._y - is_multiplicative) + 1e-300

    def predict_target(self, scores: Floats) -> Floats:
        """Convert (1, rows) `scores` to (rows,) predictions in the target's units."""
        return self.offset + self.scale * self._apply_inverse_link(scores)

    def fit_intercept(self) -> tuple[Floats, Floats, Floats]:
        return np.zeros(1), np.empty(0), np.empty(0)

    def compute_gradient(self, scores: Floats, loss_params: Floats) -> tuple[Floats, Floats, Floats]:
        means = self._apply_inverse_link(scores)
        errors = (means - self._y) / self._noise_std
        clipped_errors = np.clip(errors, -_HUBER_DELTA, _HUBER_DELTA)
        gradient = self.weights * clipped_errors / self._noise_std * (means if self.is_multiplicative else 1)
        return self.weights * clipped_errors * (errors - clipped_errors / 2), gradient[None], loss_params

    def compute_hessian_diagonal(self, scores: Floats, loss_params: Floats) -> Floats:
        means = self._apply_inverse_link(scores)
        huber_weights = _HUBER_DELTA / np.maximum(np.abs(means - self._y) / self._noise_std, _HUBER_DELTA)
        return np.asarray(
            self.weights * huber_weights * ((means if self.is_multiplicative else 1) / self._noise_std) ** 2
        )[None]

    def estimate_dispersion(self, scores: Floats, n_parameters: float) -> float:
        means, n_rows = self._apply_inverse_link(scores), self.weights.sum()
        errors, relative_noise = np.abs(means - self._y), np.ones(len(means))
        if self.is_multiplicative:
            log_means = np.log(np.maximum(means, _MIN_RELATIVE_PREDICTION))
            covariances = np.cov(log_means, np.log(errors + _MIN_RELATIVE_NOISE), aweights=self.weights, bias=True)
            self.noise_power = float(np.clip(covariances[0, 1] / (covariances[0, 0] + 1e-9), 0, 1))
            relative_noise = np.exp(min(self.noise_power, _MAX_NOISE_POWER) * log_means)
        dispersion = np.inf
        for _ in range(4):  # iteratively clip outliers to the current estimate
            dispersion = np.sqrt(
                self.weights @ np.minimum(errors / relative_noise, _MAX_STANDARDIZED_ERROR * dispersion) ** 2 / n_rows
            )
        dispersion *= np.sqrt(n_rows / max(n_rows - n_parameters, n_rows / 10))
        self._noise_std = relative_noise * max(dispersion, _MIN_RELATIVE_NOISE * self._target_std)
        return float(self.weights @ np.log(self._noise_std))

    def compute_selection_loss(self, scores: Floats, loss_params: Floats, penalty: float) -> float:
        return self.compute_prediction_loss(self.predict_target(scores), penalty)

    def compute_prediction_loss(self, predictions: Floats, penalty: float) -> float:
        """Return n / 2 × relative MSE × exp(2 × `penalty` / n). The MSE is relative to that of the mean."""
        n_rows = float(self.weights.sum())
        relative_mse = self._compute_clipped_mse((predictions - self.clipped_target) / self.scale) / self._baseline_mse
        return n_rows / 2 * relative_mse * float(np.exp(min(2 * penalty / n_rows, 50)))

    def _compute_clipped_mse(self, errors: Floats) -> float:
        return float(
            np.average(
                np.minimum(np.abs(errors), _MAX_STANDARDIZED_ERROR * self._target_std) ** 2, weights=self.weights
            )
        )

    def _apply_inverse_link(self, scores: Floats) -> Floats:
        return np.asarray(
            np.exp(np.minimum(scores[0], 30), dtype=float) if self.is_multiplicative else scores[0], float
        )
