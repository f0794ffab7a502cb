"""Redundancy removal by the paper's method, with the reason and the evidence for each change."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...assembly.nodes import ConceptSpec
from ...data.examples import find_uninformative_features
from ...data.feature import Feature
from ...dataset import Dataset
from ...options import Options
from ...paper.decomposition import Decomposer
from ...paper.preparation import prepare_paper_examples
from ...paper.reduction import Reduction, iter_reductions
from ...paper.step import DecompositionStep
from ...paper.tabulation import build_concept_node
from ...runtime.monitor import Monitor
from ..changes import Change, Removal, group_values_by_label
from ..merges import assemble_removal


def remove_redundancy(dataset: Dataset, options: Options, keep: Collection[str], monitor: Monitor) -> Removal:
    examples = prepare_paper_examples(dataset, options.method, options.n_jobs, monitor)
    features, decomposer = examples.features, Decomposer(examples, options, monitor.create_submonitor(0, 0.1))
    progress_split = 0.8 if decomposer.needs_validation else 0.2
    relevance = decomposer.compute_relevance(monitor.create_submonitor(0.1, 0.2))
    m = decomposer.resolve_settings(monitor.create_submonitor(0.2, progress_split)).m
    vetoed = {node for node, feature in enumerate(features) if feature.name in keep}
    changes = {
        node: Change(features[node].name, (), reason, "")
        for node, reason in find_uninformative_features(examples).items()
    }
    nodes: list[ConceptSpec] = []
    for reduction in iter_reductions(
        decomposer.function, relevance, m, nodes, len(features), monitor.create_submonitor(progress_split, 1), vetoed
    ):
        node = reduction.node
        changes[node] = _describe_reduction(reduction, features[node], relevance[node], m)
    merges = {node.inputs[0]: node.lookup.outputs for node in nodes}
    # Each step depends on the earlier ones, so a different `keep` needs a refit.
    return replace(assemble_removal(examples, changes.values(), merges, keep, monitor), full_hierarchy=None)


def _describe_reduction(reduction: Reduction, feature: Feature, relevance: float, m: float | None) -> Change:
    step = reduction.step
    subject = "It" if step.n_values == 1 else "The difference between the merged values"
    if m is None:
        reason = f"{subject} never changes the class when the other features stay the same."
    else:
        reason = f"{subject} does not lower the expected error (m = {m:g})."
    n_compared, n_rows = _compute_compared_weight(step), step.partition.function.weights.sum()
    if n_compared == 0:
        evidence = "Not tested: no two rows differ only here, so nothing could show that it matters."
    else:
        evidence = f"Tested on {n_compared:,.0f} of {n_rows:,.0f} rows: those with a twin that differs only here."
    if m is not None and n_compared > 0:
        evidence += f" The change saves {max(step.gain, 0):,.1f} expected errors."
    value_groups = (
        group_values_by_label(feature.values, build_concept_node(step.build_h()).lookup.outputs)
        if step.n_values > 1
        else ()
    )
    return Change(
        feature.name, value_groups, reason, f"{evidence} ReliefF relevance: {relevance:.3f}.", n_compared == 0
    )


def _compute_compared_weight(step: DecompositionStep) -> float:
    """Return the total weight of the rows that share a cell of G with a row from another matrix column."""
    partition = step.partition
    _, matrix_rows = np.unique(partition.function.hash_free_set(partition.bound), return_inverse=True)
    cells = matrix_rows * step.n_values + step.labels[partition.columns]
    unique_cells, counts = np.unique(
        np.unique(cells * partition.n_columns + partition.columns) // partition.n_columns, return_counts=True
    )
    return float(partition.function.weights[np.isin(cells, unique_cells[counts > 1])].sum())
