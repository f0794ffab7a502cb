"""Weighted k-means for the columns of a soft partition matrix, or for any other weighted points."""

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.jit import bare_kernel, subkernel

_KMEANS_ITERATIONS = 8  # an approximate clustering suffices, since EM refines it


def cluster_columns(columns: Floats, weights: Floats, n_clusters: int, seed_column: int) -> tuple[Ints, Floats]:
    """Cluster `columns` (columns, rows, values) by k-means, with `weights` (columns, rows).

    The centers are initialized by farthest-first traversal from `seed_column`. Returns each column's cluster and the
    (n_clusters, rows, values) centers.
    """
    labels, centers = np.zeros(len(columns), np.int64), np.empty((n_clusters, *columns.shape[1:]), np.float32)
    columns, weights = np.array(columns, np.float32, order="C"), np.array(weights, np.float32, order="C")
    _run_kmeans(
        columns, weights, seed_column, labels, centers, np.full(len(columns), np.inf), np.empty(centers.shape[:2])
    )
    return labels, centers


@bare_kernel
def _run_kmeans(
    columns: Floats,
    weights: Floats,
    farthest_column: int,
    labels: Ints,
    centers: Floats,
    min_distances: Floats,
    cluster_weights: Floats,
) -> None:
    for cluster in range(len(centers)):
        for row in range(columns.shape[1]):
            for value in range(columns.shape[2]):
                centers[cluster, row, value] = columns[farthest_column, row, value]
        _assign_to_center(columns, weights, cluster, centers[cluster], labels, min_distances)
        for column in range(len(columns)):
            if min_distances[column] > min_distances[farthest_column]:
                farthest_column = column
    for iteration in range(_KMEANS_ITERATIONS):
        _update_centers(columns, weights, labels, centers, cluster_weights)
        for column in range(len(columns)):
            min_distances[column] = np.inf
        for cluster in range(len(centers) if iteration < _KMEANS_ITERATIONS - 1 else 0):
            _assign_to_center(columns, weights, cluster, centers[cluster], labels, min_distances)


@subkernel
def _assign_to_center(
    columns: Floats, weights: Floats, cluster: int, center: Floats, labels: Ints, min_distances: Floats
) -> None:
    """Assign to `cluster` each column that is closer to `center` than its entry of `min_distances`."""
    for column in range(len(columns)):
        distance = np.float32(0)
        for row in range(len(center)):
            for value in range(center.shape[1]):
                difference = columns[column, row, value] - center[row, value]
                distance += weights[column, row] * difference * difference
        if distance < min_distances[column]:
            min_distances[column], labels[column] = distance, cluster


@subkernel
def _update_centers(columns: Floats, weights: Floats, labels: Ints, centers: Floats, cluster_weights: Floats) -> None:
    """Recompute `centers` as running means, so that the center of an empty cluster is unchanged."""
    for cluster in range(len(centers)):
        for row in range(cluster_weights.shape[1]):
            cluster_weights[cluster, row] = 1e-12
    for column in range(len(columns)):
        center, row_weights = centers[labels[column]], cluster_weights[labels[column]]
        for row in range(len(center)):
            row_weights[row] += weights[column, row]
            fraction = weights[column, row] / row_weights[row]
            for value in range(center.shape[1]):
                center[row, value] += fraction * (columns[column, row, value] - center[row, value])
