"""Feature construction by the paper's method: one decomposition step per bound set of original features."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import islice

import numpy as np

from ...assembly.nodes import ConceptSpec, assemble_hierarchy
from ...dataset import Dataset
from ...options import Options
from ...paper.decomposition import Decomposer
from ...paper.function import BoundSet, TabulatedFunction
from ...paper.preparation import prepare_paper_examples, to_function
from ...paper.selection import (
    BoundSetScore,
    DecompositionSettings,
    enumerate_bound_sets,
    get_sort_key,
    score_bound_sets,
)
from ...paper.step import DecompositionStep, compute_step
from ...paper.tabulation import build_concept_node
from ...runtime.arrays import Codes
from ...runtime.monitor import Monitor
from ..candidates import Ranking, RankingRequest


def rank_candidates(dataset: Dataset, options: Options, request: RankingRequest, monitor: Monitor) -> Ranking:
    """Rank one concept per bound set, omitting those that are constant or duplicate a feature or a better one."""
    examples = prepare_paper_examples(dataset, options.method, options.n_jobs, monitor)
    decomposer = Decomposer(examples, options, monitor.create_submonitor(0, 0.05))
    bounds = enumerate_bound_sets(decomposer.function, options.max_bound)
    progress_split = 0.6 if decomposer.needs_validation else 0.05
    settings = decomposer.resolve_settings(monitor.create_submonitor(0.05, progress_split))
    scores = score_bound_sets(decomposer.function, bounds, settings, monitor.create_submonitor(progress_split, 0.9))
    scores = [score for score in scores if 1 < score.n_values <= request.max_values]
    scores.sort(key=lambda score: _get_ranking_key(score, settings))

    candidates: dict[BoundSet, tuple[ConceptSpec, str]] = {}
    for step in islice(
        _iter_distinct_steps(decomposer.function, scores, settings, monitor.create_submonitor(0.9, 0.95)),
        request.n_candidates,
    ):
        candidates[step.partition.bound] = build_concept_node(step.build_h()), _format_evidence(step, settings)
    n_ranked, column_indices = len(candidates), {feature.name: node for node, feature in enumerate(examples.features)}
    for leaves in request.required_leaves:
        bound = tuple(sorted(column_indices[name] for name in leaves))
        if bound not in candidates:
            submonitor = monitor.create_submonitor(0.95, 0.95)
            step = compute_step(
                to_function(examples, decomposer.is_noisy, submonitor, bound), bound, settings.m, submonitor
            )
            candidates[bound] = build_concept_node(step.build_h()), _format_evidence(step, settings)

    monitor.report_progress(0.95)
    hierarchy = assemble_hierarchy(
        examples,
        [node for node, _ in candidates.values()],
        range(len(column_indices), len(column_indices) + len(candidates)),
        monitor=monitor,
    )
    return Ranking.from_hierarchy(hierarchy, (evidence for _, evidence in candidates.values()), n_ranked)


def _get_ranking_key(score: BoundSetScore, settings: DecompositionSettings) -> tuple[float, ...]:
    """Return a sort key. The paper does not break ties in value count; here the wider bound set goes first."""
    return (score.n_values, -score.complexity_reduction) if settings.m is None else get_sort_key(score, settings)


def _iter_distinct_steps(
    function: TabulatedFunction, scores: Sequence[BoundSetScore], settings: DecompositionSettings, monitor: Monitor
) -> Iterator[DecompositionStep]:
    """Yield the step for each of `scores`, unless its concept duplicates an input or an earlier concept."""
    partition_hashes: set[bytes] = set()
    for index, score in enumerate(scores):
        monitor.report_progress(index / len(scores))
        step = compute_step(
            function, score.bound, settings.m, monitor.create_submonitor(index / len(scores), (index + 1) / len(scores))
        )
        partition_hashes.update(_hash_row_partition(function.columns[node]) for node in score.bound)
        partition_hash = _hash_row_partition(step.labels[step.partition.columns])
        if partition_hash not in partition_hashes:
            partition_hashes.add(partition_hash)
            yield step


def _hash_row_partition(codes: Codes) -> bytes:
    """Return a digest of `codes` that is invariant to relabelling."""
    last_row = np.zeros(int(codes.max()) + 1, np.int32)
    np.maximum.at(last_row, codes, np.arange(len(codes), dtype=np.int32))
    return blake2b(last_row[codes].tobytes()).digest()


def _format_evidence(step: DecompositionStep, settings: DecompositionSettings) -> str:
    if step.n_values == 1:
        return "One value: no rows show that these columns matter once the others are known."
    text = (
        f"{step.partition.function.count_combinations(step.partition.bound):,} combinations need {step.n_values} values"
    )
    return f"{text}." if settings.m is None else f"{text}, which saves {max(step.gain, 0):,.1f} expected errors."
