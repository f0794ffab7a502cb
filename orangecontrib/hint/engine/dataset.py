"""Raw data in the form that every interface passes to the engine.

Pickled estimators refer to `Column` and `show_number` by module path, so neither may be moved or renamed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .runtime.arrays import Floats
from .runtime.limits import MAX_CLASSES, MAX_WEIGHT


def show_number(number: float) -> str:
    return f"{number:.15g}"


@dataclass(frozen=True)
class Column:
    """Metadata of a feature or target column."""

    name: str
    values: tuple[str, ...] | None = None  # None for a numeric column
    show: Callable[[float], str] = show_number  # formats a value of this column, for example as a date
    words: tuple[str, ...] | None = None  # if the numbers were parsed from text: the non-numeric tokens, such as n/a
    direction: int = 0  # monotonic constraint on the target: 1 non-decreasing, -1 non-increasing, 0 none

    @property
    def is_datetime(self) -> bool:
        """Whether the values are Unix timestamps in seconds."""
        return self.show is not show_number


@dataclass(frozen=True)
class Dataset:
    """Training data as float arrays. A categorical entry is the index of its value, and a missing entry is NaN."""

    columns: tuple[Column, ...]
    x: Floats  # (rows, columns)
    target: Column
    y: Floats  # (rows,)
    weights: Floats | None = None


def format_numeric_target_error(name: str, method: str) -> str:
    return (
        f"{method} needs classes, and the target '{name}' is numeric. "
        "Make it categorical in Discretize, or choose another in Select Columns."
    )


def require_classes(dataset: Dataset, method: str) -> None:
    if dataset.target.values is None:
        raise InputError(format_numeric_target_error(dataset.target.name, method))


def get_validated_weights(dataset: Dataset) -> Floats:
    """Validate the target and weights of `dataset`, and return the weights, with 0 where the target is missing."""
    name = dataset.target.name
    if len(dataset.target.values or ()) > MAX_CLASSES:
        raise InputError(f"The target '{name}' has over {MAX_CLASSES} values. Choose a target with fewer classes.")
    if len(dataset.y) == 0:
        raise InputError("The data has no rows.")
    if np.isnan(dataset.y).all():
        raise InputError(f"No row has a value of the target '{name}'.")
    weights = np.ones(len(dataset.y)) if dataset.weights is None else np.array(dataset.weights, float)
    if np.isinf(dataset.y).any():
        raise InputError(f"The target '{name}' has infinite values. Remove those rows, for example in Select Rows.")
    weights[np.isnan(dataset.y)] = 0
    require_valid_weights(weights)
    # Weights count as observations, so scale up weights that are all below 1, such as those that sum to 1.
    return weights / min(1.0, weights.max())


def require_valid_weights(weights: Floats) -> None:
    """Raise InputError unless `weights` are finite, non-negative, not all zero and sum to at most MAX_WEIGHT."""
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Some row weights are negative, missing or infinite.")
    if weights.max() > MAX_WEIGHT or weights.sum() > MAX_WEIGHT:
        raise InputError(f"The row weights add up to over {MAX_WEIGHT:.0e}. Divide them by a common factor.")
    if not weights.any():
        raise InputError("All rows with a class have a weight of zero.")
