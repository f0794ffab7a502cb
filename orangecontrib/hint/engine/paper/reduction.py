"""Redundancy removal: the single step with one feature as the bound set."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..assembly.nodes import ConceptSpec
from ..runtime.arrays import CODE
from ..runtime.monitor import Monitor
from .function import TabulatedFunction, link_rows_by_key
from .merging import TOLERANCE, compute_expected_error
from .selection import take_subsample
from .step import DecompositionStep, PartitionMatrix, compute_step, get_column_limit
from .tabulation import build_concept_node


class Reduction(NamedTuple):
    """A step that merges values of the feature `node`, or drops the feature if one value remains."""

    node: int
    step: DecompositionStep
    function: TabulatedFunction  # the remaining function after the step


def iter_reductions(
    function: TabulatedFunction,
    relevance: Mapping[int, float],
    m: float | None,
    nodes: list[ConceptSpec],
    n_features: int,
    monitor: Monitor,
    vetoed: Collection[int] = (),
) -> Iterator[Reduction]:
    """Yield the reductions of the features in `relevance`, least relevant first.

    Tables that merge values are appended to `nodes`. Reductions of `vetoed` features are yielded but not applied.
    """
    for index, node in enumerate(sorted(relevance, key=relevance.__getitem__)):
        submonitor = monitor.create_submonitor(index / len(relevance), (index + 1) / len(relevance))
        submonitor.report_progress(0)
        step = _find_reduction_step(function, node, m, submonitor)
        if step is None:
            continue
        if node not in vetoed and step.n_values == 1:
            function = function.substitute_inputs((node,))
        elif node not in vetoed:
            function = step.build_g(n_features + len(nodes))
            nodes.append(build_concept_node(step.build_h()))
        yield Reduction(node, step, function)


def _find_reduction_step(
    function: TabulatedFunction, node: int, m: float | None, monitor: Monitor
) -> DecompositionStep | None:
    """Return a step that reduces the number of values of `node`, or None if there is none."""
    size = function.sizes[node]
    if size > get_column_limit(function):
        return _find_removal_step(function, node, m)
    subsample = take_subsample(function) if m is None else function
    if subsample is not function and compute_step(subsample, (node,), m).n_values == size:
        return None
    step = compute_step(function, (node,), m, monitor)
    return step if step.n_values < size else None


def _find_removal_step(function: TabulatedFunction, node: int, m: float | None) -> DecompositionStep | None:
    """Return a step that drops `node`, or None if the error would rise. For features too large for a graph."""
    error = compute_expected_error(function, m or 0.0)
    gain = error - compute_expected_error(function.substitute_inputs((node,)), m or 0.0)
    if gain < -TOLERANCE:
        return None
    bound, size = (node,), function.sizes[node]
    previous = link_rows_by_key(function.hash_free_set(bound))
    partition = PartitionMatrix(function, bound, None, function.compute_column_indices(bound), size, previous)
    return DecompositionStep(partition, np.zeros(size, CODE), 1, gain)
