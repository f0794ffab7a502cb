"""Completion of a partially specified function to a lookup table over all input combinations."""

import numpy as np

from ..assembly.nodes import ConceptSpec
from ..model.lookup import MAX_DENSE_CELLS, Lookup, enumerate_combinations
from ..runtime.arrays import CODE, Codes, Flags, Floats, Ints, compute_offsets
from ..runtime.monitor import NULL_MONITOR, Monitor
from .function import TabulatedFunction

#: Multiplies the likelihood of an output value that would violate the table's monotonicity.
_NON_MONOTONE_FACTOR = 0.01
_MAX_COMPARISONS = 2_000_000


def build_concept_node(h: TabulatedFunction, name: str | None = None) -> ConceptSpec:
    """Return a deterministic table for `h`. Unseen combinations get their most probable value."""
    shape, (scores, sparse_fields) = h.get_shape(h.inputs), _estimate_distributions(h, 0.0, NULL_MONITOR)
    return ConceptSpec(h.inputs, Lookup(shape, h.n_values, scores.argmax(1).astype(CODE), **sparse_fields), name)


def build_root_node(function: TabulatedFunction, m: float | None, monitor: Monitor = NULL_MONITOR) -> ConceptSpec:
    """Return a table of class distributions: m-estimates in observed cells, and naive Bayes in the others."""
    distributions, sparse_fields = _estimate_distributions(function, m or 0.0, monitor)
    return ConceptSpec(
        function.inputs, Lookup.from_distributions(function.get_shape(function.inputs), distributions, **sparse_fields)
    )


def _estimate_distributions(
    function: TabulatedFunction, m: float, monitor: Monitor
) -> tuple[Floats, dict[str, Floats]]:
    """Return the (rules, values) distributions, and the `Lookup` arguments `rows` and `fallback` if sparse."""
    inputs, n_values = function.inputs, function.n_values
    shape, is_dense = function.get_shape(inputs), function.count_combinations(inputs) <= MAX_DENSE_CELLS
    rows, cells = (
        (enumerate_combinations(shape), function.compute_column_indices(inputs))
        if is_dense
        else function.find_unique_combinations(inputs, monitor)
    )
    monitor.report_progress(1)
    flat_counts = np.bincount(cells * np.int64(n_values) + function.y, function.weights, len(rows) * n_values)
    counts = flat_counts.reshape(len(rows), n_values)
    totals = counts.sum(1, keepdims=True)
    # If m is 0, a small prior weight keeps probabilities positive and never outweighs the observed rows.
    prior_weight = m or np.where(totals > 0, np.minimum(totals, 1) / 2, 1)
    distributions = (counts + prior_weight * function.prior) / (totals + prior_weight)
    is_unseen = totals[:, 0] == 0
    if is_dense and not is_unseen.any():
        return distributions, {}
    fallback = _fit_naive_bayes(function, function.weights / totals[cells, 0], monitor)
    if not is_dense:
        return distributions, {"rows": rows, "fallback": fallback}
    scores = _compute_likelihoods(fallback, shape, rows[is_unseen])
    if len(rows) * sum(shape) <= _MAX_COMPARISONS:
        outputs = counts.argmax(1).reshape(shape)
        is_monotone = _find_monotone_values(outputs, ~is_unseen.reshape(shape), n_values)[is_unseen]
        scores[~is_monotone] *= _NON_MONOTONE_FACTOR
    distributions[is_unseen] = scores / scores.sum(1, keepdims=True)
    return distributions, {}


def _find_monotone_values(outputs: Ints, is_known: Flags, n_values: int) -> Flags:
    """Return a (cells, values) mask of the output values that keep the table monotone.

    The order of each input's values is inferred: a is above b if it gives a higher output for some setting of the
    other inputs. If two settings disagree on an order, the mask is all true.
    """
    lower_bounds, upper_bounds = np.where(is_known, outputs, 0), np.where(is_known, outputs, n_values - 1)
    min_outputs, max_outputs = np.zeros_like(outputs), np.full_like(outputs, n_values - 1)
    for axis, size in enumerate(outputs.shape):
        low, high = (np.moveaxis(cells, axis, 0).reshape(size, -1) for cells in (lower_bounds, upper_bounds))
        is_above = (low[:, None] > high).any(2, keepdims=True)
        if (is_above & np.swapaxes(is_above, 0, 1)).any():
            return np.ones((outputs.size, n_values), bool)
        min_view, max_view = np.moveaxis(min_outputs, axis, 0), np.moveaxis(max_outputs, axis, 0)
        np.maximum(min_view, np.where(is_above, low, 0).max(1).reshape(min_view.shape), out=min_view)
        np.minimum(max_view, np.where(is_above, high[:, None], n_values).min(0).reshape(max_view.shape), out=max_view)
    values = np.arange(n_values)
    return (min_outputs.reshape(-1, 1) <= values) & (values <= max_outputs.reshape(-1, 1))


def _fit_naive_bayes(function: TabulatedFunction, weights: Floats, monitor: Monitor) -> Floats:
    """Return naive Bayes log probabilities in the format of `Lookup.fallback`.

    `weights` sum to 1 in each observed cell, so that cells count equally whatever their number of rows.
    """
    n_values = function.n_values
    totals = np.bincount(function.y, weights, n_values)
    probabilities = [np.maximum(totals / totals.sum(), 1e-300)[None]]
    for node, codes in function.columns.items():
        monitor.report_progress(1)
        size = function.sizes[node]
        counts = np.bincount(codes * np.int64(n_values) + function.y, weights, size * n_values).reshape(size, n_values)
        probabilities.append((counts + 1 / size) / (totals + 1))
    return np.log(np.vstack(probabilities))


def _compute_likelihoods(fallback: Floats, shape: tuple[int, ...], rows: Codes) -> Floats:
    """Return the (rows, values) naive Bayes posteriors of `rows`, each scaled to a maximum of 1."""
    scores = np.tile(fallback[0], (len(rows), 1))
    for codes, start in zip(rows.T, compute_offsets(shape), strict=False):
        scores += fallback[1 + start + codes]
    return np.exp(scores - scores.max(1, keepdims=True))
