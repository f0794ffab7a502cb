"""The target interface. Fitting code reads the target only through its sufficient statistics."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import xlogy

from ..runtime.arrays import MISSING, Floats, Ints


class Target(Protocol):
    """A target with additive sufficient statistics: those of a union of row sets are the sum of theirs."""

    def compute_statistics(self, cells: Ints, n_cells: int, y: Floats, weights: Floats) -> Floats:
        """Return the (n_cells + 1, statistics) totals per cell. The last row is for the cell MISSING."""

    def compute_loss(self, statistics: Floats) -> Floats:
        """Return each cell's negative log likelihood under its maximum likelihood prediction, in nats."""

    def predict_cells(self, statistics: Floats, prior_rows: float) -> Floats:
        """Return each cell's prediction, shrunk towards the prior by `prior_rows` pseudo-observations."""


@dataclass(frozen=True)
class CategoricalTarget:
    """A target whose statistics are class weights and whose predictions are class distributions."""

    n_classes: int

    def compute_statistics(self, cells: Ints, n_cells: int, y: Floats, weights: Floats) -> Floats:
        indices = (cells.astype(np.int64) - MISSING) * self.n_classes + y
        counts = np.bincount(indices, weights, (n_cells + 1) * self.n_classes)
        return np.roll(counts.reshape(n_cells + 1, -1), -1, 0)

    def compute_loss(self, statistics: Floats) -> Floats:
        totals = statistics.sum(-1)
        return np.asarray(xlogy(totals, totals) - xlogy(statistics, statistics).sum(-1))

    def predict_cells(self, statistics: Floats, prior_rows: float) -> Floats:
        counts = statistics + prior_rows / self.n_classes
        return np.asarray(counts / counts.sum(-1, keepdims=True))


def compute_information_gain(target: Target, statistics: Floats) -> float:
    """Return the loss reduction, in nats, from predicting each cell separately instead of pooling them."""
    return float(target.compute_loss(statistics.sum(0)) - target.compute_loss(statistics).sum())
