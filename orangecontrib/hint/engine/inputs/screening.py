"""Screening of the columns of a wide dataset by their main effects and pairwise interactions."""

from functools import partial
from typing import Any

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.jit import bare_kernel, define_intrinsic
from ..runtime.monitor import Monitor
from ..runtime.workers import run_tasks
from .main_effects import compute_class_ranks
from .rows import Rows

MAX_FEATURES = 64  # columns passed to the search: more would leave too little work for each
_N_INTERACTION_FEATURES = 16  # how many of those are selected for pairwise interactions
_WORDS_PER_TASK = 100_000_000  # 64-bit words processed between cancellation checks
_WORDS_PER_PAIR = 30  # fixed overhead of testing one pair, in words


def screen_columns(rows: Rows, is_ordered: list[bool], monitor: Monitor, n_jobs: int | None) -> list[int]:
    """Return up to MAX_FEATURES sorted column indices: the strongest pairs, then the strongest main effects."""
    ternary_codes, marginal_z_scores = np.empty_like(rows.x), np.empty(len(rows.x))
    for column, (codes, size, is_column_ordered) in enumerate(zip(rows.x, rows.sizes, is_ordered, strict=True)):
        monitor.report_progress(0)
        ternary_codes[column] = np.maximum(codes, 0) * 3 // size if is_column_ordered and size > 3 else codes % 3
        marginal_z_scores[column] = _compute_chi_square_z_score(
            rows.count_classes(ternary_codes[column], 3) if is_column_ordered else rows.count_classes(codes, size)
        )
    top_columns = np.argsort(-marginal_z_scores, kind="stable")[:MAX_FEATURES]
    ranks = compute_class_ranks(rows._replace(x=ternary_codes[top_columns], sizes=np.full(len(top_columns), 3)))[rows.y]
    class_halves = [ternary_codes[:, mask] for mask in (ranks > ranks.mean(), ranks <= ranks.mean())]
    counts = (
        np.array([[(half == code).sum(1) for code in range(3)] for half in class_halves], float)
        .transpose(2, 0, 1)
        .copy()
    )
    monitor.report_progress(0)
    high_bits, low_bits = map(_pack_bitsets, class_halves)
    bits = np.concatenate([high_bits, low_bits], 2)
    statistics, partners = np.zeros(len(ternary_codes)), np.zeros(len(ternary_codes), np.int64)
    chunk_size = max(1, _WORDS_PER_TASK // (len(bits) * (bits.shape[2] + _WORDS_PER_PAIR)))

    def screen_chunk(start: int, _: Monitor) -> None:
        end = min(start + chunk_size, len(bits))
        _find_best_partners(bits, high_bits.shape[2], counts, start, end, statistics, partners, np.empty((2, 3, 3)))

    run_tasks([partial(screen_chunk, start) for start in range(0, len(bits), chunk_size)], monitor, n_jobs)
    top_pair_columns = np.argsort(-statistics, kind="stable")[: _N_INTERACTION_FEATURES // 2]
    selected_columns = dict.fromkeys(
        [*top_pair_columns.tolist(), *partners[top_pair_columns].tolist(), *top_columns.tolist()]
    )
    return sorted(list(selected_columns)[:MAX_FEATURES])


def _compute_chi_square_z_score(observed: Floats) -> float:
    observed = observed[observed.any(1)][:, observed.any(0)]
    expected = np.outer(observed.sum(1), observed.sum(0)) / observed.sum()
    degrees_of_freedom = (len(observed) - 1) * (observed.shape[1] - 1)
    return float(
        (((observed - expected) ** 2 / expected).sum() - degrees_of_freedom) / np.sqrt(2 * degrees_of_freedom + 1)
    )


def _pack_bitsets(ternary_codes: Ints) -> Ints:
    """Return (columns, 2, words) bitsets of the rows with code 0 and of those with code 1."""
    packed = np.packbits(np.stack([ternary_codes == 0, ternary_codes == 1], 1), 2)
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, 0), (0, -packed.shape[2] % 8)))).view(np.uint64)


@define_intrinsic(np.bitwise_count)
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@bare_kernel
def _find_best_partners(
    bits: Ints,
    n_high_words: int,
    counts: Floats,
    start: int,
    end: int,
    statistics: Floats,
    partners: Ints,
    cells: Floats,
) -> None:
    """For each column from `start` to `end`, find the later column with the largest interaction chi-square.

    The statistic is that of the pair's 3 × 3 table less those of its two margins. The first `n_high_words` words of
    `bits` hold the rows of the upper half of the classes. Results go to `statistics` and `partners`.
    """
    n_high = counts[0, 0, 0] + counts[0, 0, 1] + counts[0, 0, 2]
    high_fraction = n_high / (n_high + counts[0, 1, 0] + counts[0, 1, 1] + counts[0, 1, 2])
    for first in range(start, end):
        for second in range(first + 1, len(bits)):
            for half in range(2):
                n00 = n01 = n10 = n11 = np.uint64(0)
                for word in range(np.uint64(half * n_high_words), np.uint64(bits.shape[2] if half else n_high_words)):
                    n00 += _count_bits(bits[first, 0, word] & bits[second, 0, word])
                    n01 += _count_bits(bits[first, 0, word] & bits[second, 1, word])
                    n10 += _count_bits(bits[first, 1, word] & bits[second, 0, word])
                    n11 += _count_bits(bits[first, 1, word] & bits[second, 1, word])
                cells[half, 0, 0], cells[half, 0, 1], cells[half, 1, 0], cells[half, 1, 1] = n00, n01, n10, n11
                for code in range(2):
                    cells[half, code, 2] = counts[first, half, code] - cells[half, code, 0] - cells[half, code, 1]
                for code in range(3):
                    cells[half, 2, code] = counts[second, half, code] - cells[half, 0, code] - cells[half, 1, code]
            statistic = 0.0
            for row in range(3):
                for column in range(3):
                    total = cells[0, row, column] + cells[1, row, column]
                    statistic += (cells[0, row, column] - high_fraction * total) ** 2 / (total + 1e-9)
                for member in (first, second):
                    total = counts[member, 0, row] + counts[member, 1, row]
                    statistic -= (counts[member, 0, row] - high_fraction * total) ** 2 / (total + 1e-9)
            if statistic > statistics[first]:
                statistics[first], partners[first] = statistic, second
