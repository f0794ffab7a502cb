"""Isotonic projection of tables, which enforces the `monotone=` constraints exactly."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from ...runtime.arrays import Floats, Ints
from ..objective.structure import ROOT, Tree

_POOLING_SWEEPS = 6  # of isotonic regression along each axis; remaining violations are resolved without weights
_ARGMAX_MARGIN_FACTOR = 1 + 1e-6  # a class is raised to this multiple of the largest probability to become the argmax


def fit_isotonic(values: Floats, weights: Floats, directions: Sequence[int]) -> Floats:
    """Return an approximate weighted isotonic regression of `values` that is exactly monotonic.

    `directions` has one entry per axis: 1 for non-decreasing, -1 for non-increasing and 0 for unconstrained.
    """
    values, weights = np.array(values, float), np.asarray(weights, float) + 1e-9
    axes = [(axis, direction) for axis, direction in enumerate(directions) if direction]
    for axis, direction in axes * _POOLING_SWEEPS:
        value_view, weight_view = np.moveaxis(values, axis, -1), np.moveaxis(weights, axis, -1)
        for index in map(tuple, np.argwhere((np.diff(value_view) * direction < 0).any(-1))):
            value_view[index] = isotonic_regression(
                value_view[index], weights=weight_view[index], increasing=direction > 0
            ).x
    upper_envelope, lower_envelope = values.copy(), values.copy()
    for axis, direction in axes:
        upper_view = np.moveaxis(upper_envelope, axis, 0)[::direction]
        lower_view = np.moveaxis(lower_envelope, axis, 0)[::-direction]
        upper_view[:], lower_view[:] = np.maximum.accumulate(upper_view), np.minimum.accumulate(lower_view)
    return (upper_envelope + lower_envelope) / 2


def make_tree_monotone(tree: Tree, feature_directions: Mapping[int, int]) -> Tree:
    """Return a copy of `tree` that satisfies `feature_directions`. Its inner tables must be deterministic."""
    tree, directions = tree.copy(), tree.propagate_directions(feature_directions)
    for key, concept in tree.concepts.items():
        if key in directions:
            input_directions = [directions.get(child, 0) for child in concept.inputs]
            table = fit_isotonic_distributions(concept.table, concept.mass, input_directions) if key == ROOT else None
            if table is None:
                table = np.eye(concept.size, dtype=np.float32)[
                    fit_isotonic_codes(concept.table.argmax(-1), concept.mass, input_directions)
                ]
            tree.concepts[key] = concept._replace(table=table)
    return tree


def fit_isotonic_distributions(table: Floats, weights: Floats, directions: Sequence[int]) -> Floats:
    """Return (*cells, classes) distributions close to `table` whose most probable class is monotonic in `directions`.

    P(class ≥ k) is monotonic too, except in cells where a probability was raised to correct the most probable class.
    """
    cdfs = np.moveaxis((table / table.sum(-1, keepdims=True)).cumsum(-1), -1, 0)[:-1]
    monotone_cdfs = [-fit_isotonic(-cdf, weights, directions) for cdf in cdfs]
    table = np.diff(np.sort(np.stack([*monotone_cdfs, np.ones(weights.shape)], -1)), prepend=0)
    is_required_class = np.eye(table.shape[-1], dtype=bool)[fit_isotonic_codes(table.argmax(-1), weights, directions)]
    needs_increase = is_required_class & (table.argmax(-1) != is_required_class.argmax(-1))[..., None]
    table = np.where(needs_increase, table.max(-1, keepdims=True) * _ARGMAX_MARGIN_FACTOR, table)
    return np.asarray(table / table.sum(-1, keepdims=True))


def fit_isotonic_codes(codes: Ints, weights: Floats, directions: Sequence[int]) -> Ints:
    return np.asarray(fit_isotonic(codes, weights, directions).round().astype(int))
