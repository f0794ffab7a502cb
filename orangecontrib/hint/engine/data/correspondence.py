"""Correspondence analysis, which orders the columns of a contingency table along one axis."""

import numpy as np

from ..runtime.arrays import Floats

_MARGIN_DAMPING = 1e-3  # fraction of `damping` added to the margins, to keep an empty column off the axis


def compute_scatter_matrix(counts: Floats) -> Floats:
    """Return the (columns, columns) matrix S such that s' S s is the between-row scatter of column scores s."""
    profiles, masses = counts / np.sqrt(np.maximum(counts.sum(1, keepdims=True), 1e-300)), counts.sum(0)
    return np.asarray(profiles.T @ profiles - np.outer(masses, masses) / masses.sum())


def compute_first_axis(counts: Floats, damping: float = 0.0) -> Floats:
    """Return the column scores that best separate the rows of `counts`.

    `damping` is a pseudocount that shrinks the scores of rare columns towards 0.
    """
    masses = counts.sum(0)
    margins = masses + _MARGIN_DAMPING * damping
    axis = np.linalg.eigh(compute_scatter_matrix(counts) / np.sqrt(np.outer(margins, margins)))[1][:, -1]
    return np.asarray(axis / np.sqrt(masses + damping))
