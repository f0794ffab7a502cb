"""Discretization of numeric columns into ordered intervals."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ..runtime.arrays import Floats, Ints
from .feature import Feature

#: A numeric column with at most this many distinct values gets one interval for each, since they may be codes.
MAX_CODES = 12
_MAX_INTEGER_CODES, _MIN_ROWS_PER_CODE = 4000, 3  # limits for one interval per integer: more codes make larger tables
_MIN_RUN_LENGTH = 5  # distinct values that a single-class run or a tail needs for a cut: shorter runs are often chance


def compute_quantile_cuts(
    values: Floats, weights: Floats, n_bins: int, max_codes: int = MAX_CODES
) -> tuple[float, ...]:
    """Return cuts for up to `n_bins` intervals of about equal weight. `values` are distinct and sorted.

    If there are at most max(`n_bins`, `max_codes`) values, each gets its own interval.
    """
    keeps_all_values = len(values) <= max(n_bins, max_codes)
    return _compute_cuts_after(
        values, range(len(values) - 1) if keeps_all_values else _find_quantile_indices(np.cumsum(weights), n_bins)
    )


def compute_fine_cuts(values: Floats, weights: Floats, n_bins: int, mean_classes: Floats | None) -> tuple[float, ...]:
    """Return quantile cuts, with extra cuts in both tails and between long single-class runs.

    `mean_classes` holds the mean class index at each of the sorted distinct `values`. Integers that repeat may be
    category codes, so each gets its own interval.
    """
    is_integer_coded = (
        len(values) <= min(_MAX_INTEGER_CODES, weights.sum() / _MIN_ROWS_PER_CODE) and (values == values.round()).all()
    )
    if is_integer_coded or len(values) <= n_bins:
        return _compute_cuts_after(values, range(len(values) - 1))
    tail_sizes = len(values) // (n_bins * 1.5 ** np.arange(1, 30))
    tail_sizes = tail_sizes[tail_sizes >= _MIN_RUN_LENGTH].astype(int)
    cut_indices = [
        *_find_quantile_indices(np.cumsum(weights), n_bins),
        *(tail_sizes - 1),
        *(len(values) - 1 - tail_sizes),
    ]
    if mean_classes is not None:
        run_ends = np.flatnonzero(np.diff(mean_classes))
        run_lengths = np.diff(run_ends, prepend=-1, append=len(values) - 1)
        min_run_lengths = np.minimum(run_lengths[1:], run_lengths[:-1])
        cut_indices += [
            run_ends[index]
            for index in np.argsort(-min_run_lengths, kind="stable")[:n_bins]
            if min_run_lengths[index] >= _MIN_RUN_LENGTH
        ]
    return _compute_cuts_after(values, sorted(set(cut_indices)))


def _compute_cuts_after(values: Floats, cut_indices: Sequence[int]) -> tuple[float, ...]:
    """Return a round cut between values[i] and values[i + 1] for each i in `cut_indices`."""
    indices = np.array(cut_indices, int)
    return tuple(find_round_midpoints(values[indices].astype(float), values[indices + 1].astype(float)).tolist())


def round_date_cuts(cuts: tuple[float, ...], timestamps: Floats) -> tuple[float, ...]:
    """Round `cuts` up to the resolution of `timestamps` (day, hour, minute or second), so that labels are exact."""
    finite_timestamps = timestamps[np.isfinite(timestamps)]
    unit = next((unit for unit in (86400, 3600, 60, 1) if not (finite_timestamps % unit).any()), None)
    return cuts if unit is None else tuple(float(math.ceil(cut / unit) * unit) for cut in cuts)


def format_interval_labels(cuts: Sequence[float], format_value: Callable[[float], str]) -> tuple[str, ...]:
    texts = [format_value(cut) for cut in cuts]
    if len(set(texts)) < len(texts):
        texts = [repr(cut) for cut in cuts]
    if not texts:
        return ("any",)
    return (f"< {texts[0]}", *(f"{low} – {high}" for low, high in pairwise(texts)), f"≥ {texts[-1]}")


def compute_mid_ranks(proportions: Floats) -> Floats:
    """Return the quantile level, from 0 to 1, of the middle of each interval."""
    return proportions.cumsum() - proportions / 2


def with_merged_intervals(feature: Feature, codes: Ints, format_value: Callable[[float], str]) -> Feature:
    """Return `feature` with merged intervals. `codes` is the non-decreasing new index of each current interval."""
    cuts = tuple(np.array(feature.cuts)[np.diff(codes) > 0].tolist())
    if cuts == feature.cuts:
        return feature
    return Feature(
        feature.name,
        format_interval_labels(cuts, format_value),
        tuple(np.bincount(codes, feature.proportions).tolist()),
        cuts,
    )


def _find_quantile_indices(cumulative_weights: Floats, n_bins: int) -> list[int]:
    """Return the index of the last value in each bin but the last.

    The remaining weight is divided anew for each bin, so that one frequent value does not consume several bins.
    """
    cut_indices: list[int] = []
    start, used_weight, total_weight, last_index = 0, 0.0, float(cumulative_weights[-1]), len(cumulative_weights) - 1
    for n_remaining_bins in range(n_bins, 1, -1):
        target_weight = used_weight + (total_weight - used_weight) / n_remaining_bins
        cut_index = int(cumulative_weights.searchsorted(target_weight))
        if cut_index > start and (
            cut_index >= last_index
            or target_weight - cumulative_weights.item(cut_index - 1)
            < cumulative_weights.item(cut_index) - target_weight
        ):
            cut_index -= 1
        if cut_index >= last_index:
            break
        cut_indices.append(cut_index)
        start, used_weight = cut_index + 1, cumulative_weights.item(cut_index)
    return cut_indices


def find_round_midpoints(lows: Floats, highs: Floats) -> Floats:
    """Return a finite number in each (low, high] that is close to the midpoint and has few significant digits."""
    with np.errstate(all="ignore"):
        midpoints, tolerances = lows / 2 + highs / 2, highs / 4 - lows / 4
        # Powers of ten are exact up to 10²², so scaling an integer by one gives the correctly rounded decimal.
        exponents = np.floor(np.log10(np.abs(midpoints) + 1e-300)) - np.arange(17)[:, None]
        units = 10.0 ** np.abs(exponents)
        candidates = np.where(exponents < 0, np.rint(midpoints * units) / units, np.rint(midpoints / units) * units)
        is_acceptable = (lows < candidates) & (np.abs(candidates - midpoints) <= tolerances)
        best_candidates = np.where(
            is_acceptable.any(0), candidates[is_acceptable.argmax(0), np.arange(len(lows))], highs
        )
        unbounded_cuts = np.where(
            np.isinf(lows), 0.0, np.minimum(lows + np.maximum(1.0, np.abs(lows)), np.finfo(float).max)
        )
    return np.where(
        np.isinf(highs), unbounded_cuts, np.where(np.isinf(lows), highs, np.where(midpoints == 0, 0.0, best_candidates))
    )
