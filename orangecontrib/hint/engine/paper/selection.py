"""Enumeration, scoring and selection of bound sets."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from ..errors import InputError
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.workers import map_threads
from .function import BoundSet, TabulatedFunction
from .step import MAX_COLUMNS, compute_step, get_column_limit

MAX_BOUND_SETS = 250_000
MAX_ROW_VISITS = 5 * 10**9  # limit on bound sets times rows in one ranking
#: Minimum subsample size. A subsample's graph is a subgraph of the full one, so its colour count is a lower bound.
SAMPLE_ROWS = 4096
_MAX_BATCH_WORK = 4_000_000
_PARALLEL_ROW_THRESHOLD = 20_000


@dataclass(frozen=True)
class DecompositionSettings:
    """Parameters of the decomposition, with m resolved."""

    m: float | None  # None selects minimal complexity
    criterion: str = "values"
    max_bound: int = 2
    n_jobs: int | None = None


class BoundSetScore(NamedTuple):
    bound: BoundSet
    n_values: int
    complexity_reduction: float  # 1 - (I(G) + I(H)) / I(F)
    gain: float  # the reduction in expected error

    @property
    def is_useful(self) -> bool:
        return self.complexity_reduction > 1e-12 or self.gain > 1e-6


def enumerate_bound_sets(function: TabulatedFunction, max_bound: int) -> list[BoundSet]:
    """Return the bound sets of 2 to `max_bound` inputs whose partition matrices are within the column limit.

    Raise `InputError` if there are too many to score.
    """
    inputs = [node for node, size in function.sizes.items() if size > 1]
    lengths = range(2, min(max_bound, int(math.log2(MAX_COLUMNS))) + 1)
    bound_set_count = sum(math.comb(len(inputs), length) for length in lengths)
    max_count = min(MAX_BOUND_SETS, MAX_ROW_VISITS // len(function))
    if bound_set_count > max_count:
        suggestion = "Lower the largest bound set" if max_bound > 2 else "Keep fewer features in Select Columns or Rank"
        raise InputError(
            f"{len(inputs):,} features give {bound_set_count:,} bound sets of up to {max_bound}, "
            f"and the paper's method can try {max_count:,} on this many rows. "
            f"{suggestion}, or use the default method."
        )
    max_columns = get_column_limit(function)
    return [
        bound for n in lengths for bound in combinations(inputs, n) if function.count_combinations(bound) <= max_columns
    ]


def score_bound_sets(
    function: TabulatedFunction, bounds: Sequence[BoundSet], settings: DecompositionSettings, monitor: Monitor
) -> list[BoundSetScore]:
    """Return the scores of `bounds`, in the same order."""
    build_score = _make_scorer(function)

    def score_bound_set(bound: BoundSet, submonitor: Monitor = NULL_MONITOR) -> BoundSetScore:
        step = compute_step(function, bound, settings.m, submonitor)
        return build_score(bound, step.n_values, step.gain)

    scores: list[BoundSetScore] = []
    for batch in _iter_batches(function, bounds, settings):
        submonitor = monitor.create_submonitor(len(scores) / len(bounds), (len(scores) + 1) / len(bounds))
        submonitor.report_progress(0)
        if len(batch) == 1:  # only the calling thread may report progress
            scores.append(score_bound_set(batch[0], submonitor))
        else:
            scores += map_threads(
                score_bound_set, batch, settings.n_jobs if len(function) > _PARALLEL_ROW_THRESHOLD else 1
            )
    return scores


def _iter_batches(
    function: TabulatedFunction, bounds: Sequence[BoundSet], settings: DecompositionSettings
) -> Iterator[list[BoundSet]]:
    """Yield consecutive batches of `bounds` that each take a fraction of a second to score."""
    batch: list[BoundSet] = []
    batch_work = 0
    for bound in bounds:
        width = function.count_combinations(bound)
        work = len(function) * (1 + width // (16 if settings.m is None else 4)) + 10 * width**2 + 5000
        if batch and batch_work + work > _MAX_BATCH_WORK:
            yield batch
            batch, batch_work = [], 0
        batch.append(bound)
        batch_work += work
    if batch:
        yield batch


def get_sort_key(score: BoundSetScore, settings: DecompositionSettings) -> tuple[float, ...]:
    """Return a key that sorts the best bound set first."""
    if settings.m is not None:
        return -round(score.gain, 6), -score.complexity_reduction
    if settings.criterion == "complexity":
        return -score.complexity_reduction, score.n_values
    # At equal value counts, a narrower matrix has a smaller reduction. It is preferred for having more rows per column.
    return score.n_values, score.complexity_reduction


def find_best_bound_set(
    function: TabulatedFunction,
    settings: DecompositionSettings,
    min_value_counts: dict[BoundSet, int],
    monitor: Monitor,
) -> BoundSet | None:
    """Return the best bound set that reduces the complexity or the expected error, or None.

    `min_value_counts` caches lower bounds on each bound set's value count across steps, and is updated in place.
    A step only adds edges to the graphs of the other bound sets, so few of them need to be coloured again.
    """
    bounds = enumerate_bound_sets(
        function, min(settings.max_bound, sum(size > 1 for size in function.sizes.values()) - 1)
    )
    if settings.m is not None:
        useful_scores = [score for score in score_bound_sets(function, bounds, settings, monitor) if score.is_useful]
        return min(useful_scores, key=lambda score: get_sort_key(score, settings)).bound if useful_scores else None

    subsample = take_subsample(function)
    unscored_bounds = [bound for bound in bounds if bound not in min_value_counts]
    min_value_counts.update(
        (score.bound, score.n_values) for score in score_bound_sets(subsample, unscored_bounds, settings, monitor)
    )
    exact_bounds, build_score = set(unscored_bounds if subsample is function else ()), _make_scorer(function)
    estimates = (build_score(bound, min_value_counts[bound], 0.0) for bound in bounds)
    heap = [(get_sort_key(score, settings), score.bound) for score in estimates if score.is_useful]
    heapq.heapify(heap)
    batch_size = 1
    while heap and heap[0][1] not in exact_bounds:
        batch: list[BoundSet] = []
        while heap and heap[0][1] not in exact_bounds and len(batch) < batch_size:
            batch.append(heapq.heappop(heap)[1])
        for score in score_bound_sets(function, batch, settings, monitor.create_submonitor(1, 1)):
            min_value_counts[score.bound] = score.n_values
            exact_bounds.add(score.bound)
            if score.is_useful:
                heapq.heappush(heap, (get_sort_key(score, settings), score.bound))
        batch_size *= 2
    return heap[0][1] if heap else None


def take_subsample(function: TabulatedFunction) -> TabulatedFunction:
    """Return the first 1/16 of the rows, but at least `SAMPLE_ROWS`, or `function` itself if it is small."""
    n_rows = max(SAMPLE_ROWS, len(function) // 16)
    return function.take_rows(slice(n_rows)) if len(function) > 1.5 * n_rows else function


def _make_scorer(function: TabulatedFunction) -> Callable[[BoundSet, int, float], BoundSetScore]:
    """Return a function that builds a `BoundSetScore` from a bound set, its value count and its gain.

    A table of |X| cells and k values takes |X| log2(k) bits. H takes log2(k!) fewer, because its labels are arbitrary.
    """
    log_cells = sum(map(math.log, function.sizes.values()))  # the cell count itself can overflow a float
    inverse_complexity = math.exp(-log_cells) / math.log(max(2, int((function.prior > 0).sum())))

    def build_score(bound: BoundSet, n_values: int, gain: float) -> BoundSetScore:
        width = function.count_combinations(bound)
        h_complexity = width * math.log(n_values) - math.lgamma(n_values + 1)
        return BoundSetScore(bound, n_values, 1 - n_values / width - h_complexity * inverse_complexity, gain)

    return build_score
