"""Model components other than concepts: remembered rows, and the residual distribution of a numeric target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..runtime.arrays import MISSING, Floats, Ints
from .frozen_arrays import freeze_arrays, has_equal_fields


@dataclass(frozen=True, eq=False)
class RememberedRows:
    """Duplicated training rows that the concepts predict poorly. An identical new row gets the stored prediction."""

    features: tuple[str, ...]
    cells: Floats  # (rows, features): a categorical feature's code or a numeric feature's value; NaN if missing
    predictions: Floats  # (rows, classes), or (rows, 1) for a numeric target
    support: Floats  # (rows,)

    def __post_init__(self) -> None:
        freeze_arrays(self, {"cells": float, "predictions": float, "support": float})

    def find_matches(self, cells: Floats) -> Ints:
        """Return the index of the remembered row that equals each row of `cells`, or MISSING."""
        stored_keys, keys = compute_row_keys(self.cells), compute_row_keys(cells)
        order = np.argsort(stored_keys)
        indices = order[np.minimum(np.searchsorted(stored_keys[order], keys), len(stored_keys) - 1)]
        return np.where(stored_keys[indices] == keys, indices, MISSING)

    def __eq__(self, other: object) -> bool:
        return has_equal_fields(self, other)

    def __hash__(self) -> int:
        return hash(self.cells.tobytes())


def compute_row_keys(cells: Floats) -> Any:
    """Return a sortable byte key for each row of `cells`, equal for equal rows."""
    # Canonicalize NaN and -0.0, so that equal rows have equal bytes.
    canonical_cells = np.ascontiguousarray(np.where(np.isnan(cells), np.nan, cells + 0.0), float)
    return canonical_cells.view(f"V{8 * cells.shape[1]}").ravel()


@dataclass(frozen=True)
class ResidualDistribution:
    """The distribution of scaled held-out residuals: (target − prediction) / max(prediction, floor) ** power."""

    quantiles: tuple[float, ...]  # evenly spaced from minimum to maximum
    power: float = 0.0  # positive if the residuals grow with the prediction
    floor: float = 1.0

    def compute_scales(self, predictions: Floats) -> Floats:
        return np.asarray(np.maximum(predictions, self.floor) ** self.power)

    def predict_interval(self, predictions: Floats, coverage: float) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of central prediction intervals with nominal `coverage`."""
        if not 0 < coverage < 1:
            raise InputError(f"coverage must be between 0 and 1, not {coverage!r}.")
        levels = np.linspace(0, 1, len(self.quantiles))
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], levels, self.quantiles)
        scales = self.compute_scales(predictions)
        return predictions + low * scales, predictions + high * scales
