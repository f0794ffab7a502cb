"""Decomposition steps on data that covers little of its input space.

The paper's step compares only rows that agree on every free input. Sparse data has no such rows, so every bound
set appears to need one value. The free set is therefore restricted to the most relevant inputs, as many as leave
`_ROWS_PER_CELL` rows per cell, and the effect of the other inputs is treated as noise.
"""

from itertools import pairwise

import numpy as np

from ..paper.function import NO_ROW, BoundSet, TabulatedFunction, link_rows_by_key
from ..paper.merging import compute_expected_error
from ..paper.selection import enumerate_bound_sets, take_subsample
from ..paper.step import compute_step
from ..runtime.monitor import Monitor

#: Data is dense if a typical bound set of two inputs has this many comparable rows, or this fraction of all rows.
_MIN_DENSE_ROWS, _MIN_DENSE_FRACTION = 100, 0.1
#: Below this fraction of comparable rows the paper's step may work, but many bound sets score well by chance.
_MIN_UNGUIDED_FRACTION = 1 / 3
_MAX_SAMPLED_PAIRS = 12
_ROWS_PER_CELL = 3
#: Bound sets are ranked among this many of the most relevant inputs.
MAX_RANKED_INPUTS = 32


def is_sparse(function: TabulatedFunction) -> bool:
    return _estimate_comparable_rows(function) < min(_MIN_DENSE_ROWS, _MIN_DENSE_FRACTION * len(function))


def needs_guide(function: TabulatedFunction) -> bool:
    return _estimate_comparable_rows(function) < _MIN_UNGUIDED_FRACTION * len(function)


def _estimate_comparable_rows(function: TabulatedFunction) -> float:
    """Return the mean number of rows that match an earlier row on the free set, over a few input pairs."""
    pairs = list(pairwise(function.inputs))[:_MAX_SAMPLED_PAIRS]
    if len(pairs) < 2:
        return len(function)
    return float(np.mean([(link_rows_by_key(function.hash_free_set(pair)) != NO_ROW).sum() for pair in pairs]))


def reduce_free_set(function: TabulatedFunction, bound: BoundSet, relevance_order: BoundSet) -> TabulatedFunction:
    """Restrict `function` to `bound` and the first inputs of `relevance_order` that leave enough rows per cell."""
    inputs, max_cells = bound, function.weights.sum() / _ROWS_PER_CELL
    for node in relevance_order:
        if node not in bound:
            if function.count_combinations((*inputs, node)) > max_cells:
                break
            inputs = (*inputs, node)
    return _select_inputs(function, inputs)


def rank_sparse_bound_sets(
    function: TabulatedFunction, relevance_order: BoundSet, max_bound: int, m: float, monitor: Monitor
) -> list[tuple[BoundSet, int, float]]:
    """Return (bound set, value count, error reduction) tuples, sorted by decreasing reduction per bit of the concept.

    The reduction in expected error is relative to the best subset with one input fewer, so a relevant input gains
    nothing from an irrelevant one. Dividing by the bits penalizes relevant inputs that do not interact, because their
    concept needs many values.
    """
    subsample = take_subsample(function)
    bounds = enumerate_bound_sets(
        _select_inputs(subsample, tuple(sorted(relevance_order[:MAX_RANKED_INPUTS]))), max_bound
    )
    ranking, concept_id = [], max(function.inputs, default=0) + 1
    for index, bound in enumerate(bounds):
        monitor.report_progress(index / len(bounds))
        restricted_function = reduce_free_set(subsample, bound, relevance_order)
        step = compute_step(restricted_function, bound, m)
        baseline_error = min(
            compute_expected_error(restricted_function.substitute_inputs((node,)), m) for node in bound
        )
        ranking.append((bound, step.n_values, baseline_error - compute_expected_error(step.build_g(concept_id), m)))
    return sorted(ranking, key=lambda entry: -round(entry[2] / np.log2(max(entry[1], 2)), 6))


def _select_inputs(function: TabulatedFunction, inputs: BoundSet) -> TabulatedFunction:
    columns = {node: function.columns[node] for node in inputs}
    return TabulatedFunction.from_columns(columns, function.sizes, function.y, function.n_values, function.weights)
