"""Relative weights of a concept's inputs."""

import numpy as np

from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Floats, compute_offsets
from .fallback_points import compute_fallback_points, is_additive_table
from .scales import compute_input_ranks, compute_output_ranks, sample_rules
from .sums.distributions import compute_term_deviations

# Below this R², the linear fit is not used for the weights.
_MIN_EXPLAINED_VARIANCE = 0.25
# Nor is it used if the net change along an input is below this fraction of its total variation.
_MIN_NET_FRACTION = 0.5


def compute_display_weights(hierarchy: Hierarchy, concept: Concept) -> Floats:
    """Return the weights of the inputs of `concept`, in percent; NaN for an index or a table with open rules.

    In a sum or an additive sparse table, they are proportional to the standard deviations of the inputs' points.
    """
    if concept.kind == "sum":
        deviations = (
            np.full(len(concept.inputs), np.nan)
            if concept.sum.is_index
            else compute_term_deviations(hierarchy, concept)
        )
    elif concept.lookup.choices is not None:
        deviations = np.full(len(concept.inputs), np.nan)
    elif is_additive_table(table := concept.lookup):
        fallback_points = compute_fallback_points(table)
        columns = zip(compute_offsets(table.shape), table.get_combinations().T, strict=False)
        deviations = np.array([fallback_points[1 + start + codes].std(0).mean() for start, codes in columns])
    else:
        return compute_input_weights(concept)
    return 100 * deviations / max(deviations.sum(), 1e-300)


def compute_input_weights(concept: Concept) -> Floats:
    """Return DEX weights: absolute least-squares coefficients of the inputs scaled to [0, 1], normalized to 100.

    Values are first sorted by effect, which leaves a monotone table unchanged. If the linear fit of a dense table is
    poor, as for equality or xor, each weight is the standard deviation of the output along that input's axis.
    """
    table = concept.lookup
    rows, outputs = sample_rules(table)
    if not concept.inputs or len(np.unique(outputs)) < 2:
        return np.zeros(len(concept.inputs))
    ranks = compute_output_ranks(concept)
    output_levels = ranks[outputs]
    columns = zip(table.shape, rows.T, strict=True)
    orders = [compute_input_ranks(size, codes, output_levels) for size, codes in columns]
    x = np.column_stack([order[codes] for order, codes in zip(orders, rows.T, strict=True)])
    x = (x - x.mean(0)) / np.maximum(np.array(table.shape) - 1, 1)
    coefficients = np.linalg.lstsq(x.T @ x, x.T @ output_levels, rcond=None)[0]
    weights = np.abs(coefficients)
    if table.is_dense:
        grid = ranks[table.outputs].reshape(table.shape)[np.ix_(*map(np.argsort, orders))].astype(float)
        steps = [np.diff(grid, axis=axis) for axis in range(grid.ndim)]
        has_cancellation = any(
            abs(axis_steps.sum()) < _MIN_NET_FRACTION * np.abs(axis_steps).sum() for axis_steps in steps
        )
        if has_cancellation or (x @ coefficients).var() < _MIN_EXPLAINED_VARIANCE * output_levels.var():
            weights = np.sqrt([grid.var(axis).mean() for axis in range(grid.ndim)])
    return 100 * weights / max(weights.sum(), 1e-300)
