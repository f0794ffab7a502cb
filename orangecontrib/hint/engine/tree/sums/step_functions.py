"""Detection of step effects in the residuals: which inputs of a sum form a concept, and where to cut their total."""

import math
from functools import cache

import numpy as np

from ...inputs.interactions import compute_interaction_scores
from ...runtime.arrays import CODE, Floats, Ints
from .structure import MAX_CONCEPT_VALUES

# A subset is tested for a difference in mean gradient between bins of its total.
_N_TEST_BINS = 11  # more bins detect narrower steps, and more noise
_BIN_RANGE_STDS = 2.2  # the bins span this many standard deviations on each side of the mean
_MIN_RELATIVE_GRADIENT = 0.3  # relative to the RMS gradient; skipping rows below it is faster and changes little
_SELECTION_WEIGHT = 0.12  # standard deviations subtracted per nat that encodes the choice of the subset
# Beam search over subsets. A wider beam misses fewer subsets whose parts score low, and takes longer.
_MAX_EXHAUSTIVE_INPUTS = 7  # up to this many inputs, all subsets are scored
_BEAM_WIDTH, _MAX_WIDE_BEAM_SUBSET_SIZE, _NARROW_BEAM_WIDTH, _N_RESULTS_PER_SIZE = 150, 5, 4, 6
_MAX_INPUTS = 48  # further inputs are ignored, so that a subset's bitmask fits in an int64
_SCAN_WORK, _ROW_WORK = 60_000, 2  # measured nanoseconds

_N_CUT_BINS = 32  # equal-width bins of the total; cuts fall between them
STEP_FUNCTION_WORK = 100_000  # measured nanoseconds
_STEP_PENALTY, _STEP_JITTER = 3.5, 1.5  # nats
# fraction of the mean Hessian added to each row's, so that saturated rows keep their points
_MIN_RELATIVE_HESSIAN = 0.02


def find_nonlinear_subsets(points: Floats, gradient: Floats) -> tuple[list[tuple[float, int]], float]:
    """Find subsets of the inputs whose total has a nonlinear effect on `gradient`. `points` has shape (inputs, rows).

    Return a list of (score in standard deviations, input bitmask) pairs, and the work in nanoseconds.
    Above _MAX_EXHAUSTIVE_INPUTS inputs, a beam search grows the subsets from pairs.
    """
    points = points[:_MAX_INPUTS] - points[:_MAX_INPUTS].mean(1, keepdims=True)
    n_inputs, covariance, work = len(points), points @ points.T / points.shape[1], 0.0
    gradient = gradient / np.float32(math.sqrt(gradient @ gradient / len(gradient)) + 1e-20)
    informative_rows = np.flatnonzero(np.abs(gradient) > _MIN_RELATIVE_GRADIENT)
    points, gradient, input_bits = points[:, informative_rows], gradient[informative_rows], 1 << np.arange(n_inputs)

    def score_subsets(subsets: Ints) -> Floats:
        nonlocal work
        work += _SCAN_WORK + _ROW_WORK * len(subsets) * len(gradient)
        membership = (subsets[:, None] & input_bits > 0).astype(np.float32)
        stds = np.sqrt(np.abs(((membership @ covariance) * membership).sum(1, keepdims=True)) + 1e-12)
        bins = (membership * (_N_TEST_BINS / 2 / _BIN_RANGE_STDS) / stds) @ points
        bins += _N_TEST_BINS / 2
        codes = bins.clip(0, _N_TEST_BINS - 1, out=bins).astype(CODE)
        scores = compute_interaction_scores(np.zeros(len(gradient), CODE), 1, codes, np.array([_N_TEST_BINS]), gradient)
        return np.asarray(scores - _compute_selection_costs(n_inputs)[membership.sum(1).astype(int)])

    if n_inputs <= _MAX_EXHAUSTIVE_INPUTS:
        subsets = _enumerate_proper_subsets(n_inputs)
        return list(zip(score_subsets(subsets).tolist(), subsets.tolist(), strict=True)), work
    beam, best_subsets = input_bits, list[tuple[float, int]]()
    for size in range(2, n_inputs):
        subsets = np.unique((beam[:, None] | input_bits)[beam[:, None] & input_bits == 0])
        scores = score_subsets(subsets)
        order = np.argsort(-scores)
        best_subsets += zip(
            scores[order[:_N_RESULTS_PER_SIZE]].tolist(), subsets[order[:_N_RESULTS_PER_SIZE]].tolist(), strict=True
        )
        beam = subsets[order[: _BEAM_WIDTH if size <= _MAX_WIDE_BEAM_SUBSET_SIZE else _NARROW_BEAM_WIDTH]]
    return best_subsets, work


@cache
def _compute_selection_costs(n_inputs: int) -> Floats:
    return np.array([_SELECTION_WEIGHT * math.log(math.comb(n_inputs, size)) for size in range(n_inputs + 1)])


@cache
def _enumerate_proper_subsets(n_inputs: int) -> Ints:
    """Return the bitmasks of the subsets with 2 to `n_inputs` - 1 members."""
    return np.array([subset for subset in range(1 << n_inputs) if 1 < subset.bit_count() < n_inputs])


def fit_step_function(
    totals: Floats,
    points: Floats,
    gradient: Floats,
    hessian: Floats,
    rng: np.random.Generator,
    size: int | None = None,
) -> tuple[Floats, Floats] | None:
    """Fit a non-decreasing step function of `totals` to replace `points`. Return its cuts and its points.

    Dynamic programming minimizes the weighted squared error to the Newton target, `points + gradient / hessian`.
    `size` is the number of steps; if None, it is selected with a jittered penalty per step.
    Return None if `totals` has too few distinct values.
    """
    min_total = float(totals.min())
    bin_width = (float(totals.max()) - min_total + 1e-6) / (_N_CUT_BINS - 0.01)
    bins = ((totals - min_total) / bin_width).astype(np.intp)
    weights = hessian + (_MIN_RELATIVE_HESSIAN * hessian.sum() / len(totals) + 1e-12)
    sums = np.zeros((2, _N_CUT_BINS + 1))
    sums[:, 1:] = np.bincount(bins, weights, _N_CUT_BINS), np.bincount(bins, weights * points + gradient, _N_CUT_BINS)
    occupied_bins = np.flatnonzero(sums[0])
    if len(occupied_bins) < (size or 2):
        return None
    cumulative_weights, cumulative_targets = sums = sums[:, np.append(0, occupied_bins)].cumsum(1)
    interval_sums = sums[:, None] - sums[..., None]
    # gains[i, j] is the gain of one step from bin edge i to bin edge j.
    gains = np.where(interval_sums[0] > 0, interval_sums[1] ** 2 / (2 * np.abs(interval_sums[0]) + 1e-30), -np.inf)
    best_gains, backpointers, scores = gains[0], [], []
    for n_steps in range(2, min(size or MAX_CONCEPT_VALUES, len(occupied_bins)) + 1):
        candidate_gains = best_gains[:, None] + gains
        backpointers.append(candidate_gains.argmax(0))
        best_gains = candidate_gains.max(0)
        scores.append(best_gains[-1] - _STEP_PENALTY * n_steps + _STEP_JITTER * rng.gumbel())
    edges = [len(occupied_bins)]
    for backpointer in backpointers[: size - 1 if size else 1 + scores.index(max(scores))][::-1]:
        edges.append(backpointer[edges[-1]])
    boundaries = np.array([0, *edges[::-1]])
    cuts = min_total + bin_width * (occupied_bins[boundaries[1:-1] - 1] + occupied_bins[boundaries[1:-1]] - 1) / 2
    return cuts, np.maximum.accumulate(
        (cumulative_targets[boundaries[1:]] - cumulative_targets[boundaries[:-1]])
        / (cumulative_weights[boundaries[1:]] - cumulative_weights[boundaries[:-1]])
    )
