"""Extraction of a HINT model from the wrappers of Orange's Calibrated Learner and Calibration Plot."""

from typing import Any

from Orange.classification.calibration import CalibratedClassifier, ThresholdClassifier

from ..model import HINTModel


def unwrap_model(model: Any) -> tuple[Any, bool]:
    """Return the wrapped `HINTModel`, and whether a calibration was discarded. Other models are returned unchanged.

    The wrapper's threshold is transferred to the model, unless it applies to calibrated probabilities.
    """
    if not isinstance(model, CalibratedClassifier | ThresholdClassifier):
        return model, False
    base_model, is_calibrated = unwrap_model(model.base_model)
    if not isinstance(base_model, HINTModel):
        return model, False
    if is_calibrated or isinstance(model, CalibratedClassifier):
        return base_model, True
    return base_model.with_threshold(base_model.domain.class_var.values[1], float(model.threshold)), False
