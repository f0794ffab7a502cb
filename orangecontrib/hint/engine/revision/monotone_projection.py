"""Enforcement of monotonic constraints on the tables of a start model."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..model.lookup import Lookup
from ..runtime.arrays import Flags, Ints
from ..tree.postprocessing.isotonic import fit_isotonic

_MIN_MAJORITY_PROBABILITY = 0.5 + 1e-6  # lower bound for a predicted second class, since ties go to the first


def project_monotone_outputs(
    name: str, outputs: Ints, allowed: Flags, shape: tuple[int, ...], directions: list[int]
) -> Ints:
    """Project `outputs` onto the tables that are monotonic in `directions`, by isotonic regression.

    `allowed` is the (rules, values) mask of permitted outputs. Raise InputError, naming concept `name`, if the
    projection cannot satisfy it.
    """
    values = np.arange(allowed.shape[1])
    low, high = (bound.reshape(shape) for bound in (allowed.argmax(1), values[-1] - allowed[:, ::-1].argmax(1)))
    for axis, direction in enumerate(directions):
        if direction:
            lower_view, upper_view = np.moveaxis(low, axis, 0)[::direction], np.moveaxis(high, axis, 0)[::-direction]
            lower_view[:], upper_view[:] = np.maximum.accumulate(lower_view), np.minimum.accumulate(upper_view)
    projected = (
        fit_isotonic(outputs.reshape(shape), np.ones(shape), directions).round().clip(low, high).astype(int).ravel()
    )
    if (low > high).any() or not allowed[np.arange(len(projected)), projected].all():
        raise InputError(
            f"The locked, corrected or interval rules of '{name}' violate a monotonic direction. "
            "Change those rules, or remove the direction."
        )
    return projected


def with_monotone_probabilities(root: Lookup, directions: list[int]) -> Lookup:
    """Return `root` with P(class 1) monotonic in `directions` and consistent with its outputs, if it is binary."""
    if root.distributions is None or root.n_values != 2 or not any(directions):
        return root
    positive_probabilities = fit_isotonic(
        root.distributions[:, 1].reshape(root.shape), np.ones(root.shape), directions
    ).ravel()
    positive_probabilities = np.where(
        root.outputs == 1,
        np.maximum(positive_probabilities, _MIN_MAJORITY_PROBABILITY),
        np.minimum(positive_probabilities, 0.5),
    )
    return replace(root, distributions=np.column_stack([1 - positive_probabilities, positive_probabilities]))
