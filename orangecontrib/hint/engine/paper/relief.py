"""ReliefF (Kononenko, 1994) on weighted rows."""

import numpy as np

from ..runtime.arrays import Codes, Floats, Ints
from ..runtime.jit import bare_kernel
from ..runtime.monitor import Monitor
from ..runtime.workers import make_row_slices
from .function import TabulatedFunction

N_NEIGHBOURS = 5
N_REFERENCES = 200
N_CANDIDATES = 1024


def compute_relief_scores(function: TabulatedFunction, monitor: Monitor) -> dict[int, float]:
    """Return the ReliefF score in [-1, 1] of each input, by node ID.

    Rows are in pseudo-random order, so the first `N_REFERENCES` are an unbiased sample. Each is compared with its
    nearest neighbours of every class among the first `N_CANDIDATES` rows. Rows tied at the largest neighbour distance
    share the remaining weight, so that the row order breaks no ties.
    """
    subsample = function.take_rows(slice(N_CANDIDATES))
    x = np.ascontiguousarray(subsample.get_codes(subsample.inputs, np.arange(len(subsample))).T)
    scores, n_references = np.zeros(len(x)), min(N_REFERENCES, len(subsample))
    distances, neighbour_weights = np.empty(len(subsample), np.int32), np.empty((subsample.n_values, len(x) + 1))
    for block in make_row_slices(n_references, max(1, 20_000_000 // (x.size + neighbour_weights.size))):
        monitor.report_progress(block.start / n_references)
        references = np.arange(n_references)[block]
        _add_differences(
            x, subsample.y, subsample.weights, subsample.prior, references, distances, neighbour_weights, scores
        )
    return dict(
        zip(subsample.inputs, (scores / subsample.weights[:n_references].sum()).round(12).tolist(), strict=True)
    )


@bare_kernel
def _add_differences(
    x: Codes,
    y: Codes,
    weights: Floats,
    prior: Floats,
    references: Ints,
    distances: Ints,
    neighbour_weights: Floats,
    scores: Floats,
) -> None:
    """Add the contributions of the rows `references` to `scores` (inputs,). `x` is (inputs, rows).

    `distances` (rows,) and `neighbour_weights` (classes, inputs + 1) are scratch. The latter is filled with the signed
    contribution per unit of row weight, by class and Hamming distance.
    """
    for reference in references:
        for row in range(len(y)):
            distances[row] = 0
        for column in range(len(x)):
            code = x[column, reference]
            for row in range(len(y)):
                distances[row] += x[column, row] != code
        for label in range(len(neighbour_weights)):
            for distance in range(len(x) + 1):
                neighbour_weights[label, distance] = 0.0
        for row in range(len(y)):
            neighbour_weights[y[row], distances[row]] += weights[row] if row != reference else 0.0
        for label in range(len(neighbour_weights)):
            remaining_weight = float(N_NEIGHBOURS)
            for distance in range(len(x) + 1):
                used_weight = min(remaining_weight, neighbour_weights[label, distance])
                neighbour_weights[label, distance] = (
                    used_weight / neighbour_weights[label, distance] if used_weight > 0 else 0.0
                )
                remaining_weight -= used_weight
            class_factor = -1.0 if label == y[reference] else prior[label] / max(1 - prior[y[reference]], 1e-12)
            for distance in range(len(x) + 1):
                neighbour_weights[label, distance] *= (
                    class_factor * weights[reference] / max(N_NEIGHBOURS - remaining_weight, 1e-12)
                )
        for row in range(len(y)):
            neighbour_weight = neighbour_weights[y[row], distances[row]]
            if neighbour_weight != 0.0:
                for column in range(len(x)):
                    scores[column] += neighbour_weight * weights[row] * (x[column, row] != x[column, reference])
