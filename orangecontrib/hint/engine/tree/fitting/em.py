"""Joint fitting of all soft tables of a tree by accelerated EM."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import bare_kernel, inlined_subkernel, subkernel
from ..objective.blocks import RowBlocks
from ..objective.likelihood import (
    END_INPUT,
    FIRST_INPUT,
    N_CELLS,
    SIZE,
    TABLE_OFFSET,
    EMBuffers,
    compute_likelihood_gradient,
)
from ..objective.packing import ACCELERATION, COUNTS, GRADIENT, NOISY_PROBABILITIES, PRIOR_MEAN, PROBABILITIES, VELOCITY
from ..objective.score import add_label_noise, compute_noise_penalty, compute_table_penalty
from ..objective.table_prior import has_direction
from .monotone_pooling import pool_adjacent_violators

ROOT_ONLY_SHARPNESS = 1.0  # from this sharpness up, only the root is updated

_PASSES_PER_ROUND = 4  # passes between two score evaluations, each of which costs about one pass
_PRIOR_PSEUDOCOUNT = 0.15  # weight of the prior mean in each cell, in rows; more slows EM down
_COUNT_DISCOUNT, _ROOT_COUNT_DISCOUNT = 0.15, 1.0  # rows subtracted from each count; with less, the cells absorb noise
_MIN_PROBABILITY = 1e-5  # of a value in a cell; a lower one takes too many passes to recover

# The noise rate is extrapolated by its last update ratio, clipped. Wider bounds converge faster, and overshoot.
_MIN_NOISE, _MAX_NOISE = 1e-4, 0.95  # fractions of the rows
_MIN_NOISE_RATIO, _MAX_NOISE_RATIO = 0.7, 1.4
_CLEAN_PSEUDOCOUNT, _NOISE_PSEUDOCOUNT = 1.0, 0.01  # prior on the noise rate, in rows

# A fit stops early if it cannot reach the baseline score. Larger values discard fewer good trees, and take longer.
_EARLY_STOP_MARGIN = 3.0  # nats
# Multiples of the last round's gain. Much of the first round's gain only undoes the smoothing.
_FIRST_GAIN_FACTOR, _LATER_GAIN_FACTOR = 0.7, 1.2
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 0.5, 0.001  # convergence: nats per round, and a fraction of the score

# Step extrapolation in log probability. Longer steps converge sooner in deep tables, and oscillate in others.
_ACCELERATION_GROWTH, _ACCELERATION_DECAY, _MAX_ACCELERATION = 1.4, 0.3, 15.0
_MOMENTUM, _MAX_STEP = 0.75, 0.8


class EMSchedule(NamedTuple):
    """The settings of one EM run. See `TableFitter.fit`; here `baseline_score` excludes the structure penalty."""

    max_rounds: int
    baseline_score: float
    smoothing: float
    sharpness: float
    total_weight: float  # sum of the row weights


@bare_kernel
def fit_tables(
    concepts: Ints,
    inputs: Ints,
    entries: Floats,
    priors: Floats,
    noise: float,
    blocks: RowBlocks,
    buffers: EMBuffers,
    schedule: EMSchedule,
) -> tuple[float, float, float, float, int]:
    """Run EM, updating `entries` and `priors` in place.

    Return the score without the structure penalty, the log likelihood, the table penalty, the noise rate and the
    number of passes.
    """
    tables, root = entries[PROBABILITIES], len(concepts) - 1
    for concept in concepts:
        for entry in range(concept[TABLE_OFFSET], concept[TABLE_OFFSET] + concept[N_CELLS] * concept[SIZE]):
            tables[entry] += schedule.smoothing * (1 / concept[SIZE] - tables[entry])
    score, log_likelihood, cost, step = -math.inf, 0.0, 0.0, 0
    for step in range(schedule.max_rounds * _PASSES_PER_ROUND + 1):
        is_scored = step % _PASSES_PER_ROUND == 0
        add_label_noise(concepts[root], entries, noise)
        log_likelihood = compute_likelihood_gradient(
            concepts, inputs, entries[NOISY_PROBABILITIES], entries[GRADIENT], blocks, buffers, is_scored
        )
        next_noise = _update_expected_counts(concepts[root], entries, noise)
        if is_scored:
            cost = compute_table_penalty(concepts, inputs, entries, priors, buffers)
            previous_score = score
            score = log_likelihood - compute_noise_penalty(log_likelihood, schedule.total_weight) - cost
            if _should_stop(step // _PASSES_PER_ROUND, score, score - previous_score, schedule):
                break
        noise = min(next_noise * min(max(next_noise / noise, _MIN_NOISE_RATIO), _MAX_NOISE_RATIO), _MAX_NOISE)
        for index in range(root if schedule.sharpness >= ROOT_ONLY_SHARPNESS else 0, root + 1):
            _update_table(
                concepts[index],
                entries,
                schedule.sharpness if index < root else 0.0,
                _COUNT_DISCOUNT if index < root else _ROOT_COUNT_DISCOUNT,
            )
            _enforce_monotonicity(concepts[index], inputs, entries)
    return score, log_likelihood, cost, noise, step + 1


@inlined_subkernel
def _enforce_monotonicity(concept: Ints, inputs: Ints, entries: Floats) -> None:
    concept_inputs = inputs[concept[FIRST_INPUT] : concept[END_INPUT]]
    if has_direction(concept_inputs):
        table_slice = slice(concept[TABLE_OFFSET], concept[TABLE_OFFSET] + concept[N_CELLS] * concept[SIZE])
        pool_adjacent_violators(
            concept_inputs,
            concept[SIZE],
            entries[PROBABILITIES][table_slice],
            entries[COUNTS][table_slice],
            _MIN_PROBABILITY,
        )


@subkernel
def _should_stop(n_completed_rounds: int, score: float, gain: float, schedule: EMSchedule) -> bool:
    """Return True at the round limit, on convergence, or if the baseline score is out of reach."""
    if n_completed_rounds == 0 or n_completed_rounds == schedule.max_rounds:
        return n_completed_rounds == schedule.max_rounds
    max_future_gain = _EARLY_STOP_MARGIN + max(gain, 0.0) * (
        _FIRST_GAIN_FACTOR if n_completed_rounds == 1 else _LATER_GAIN_FACTOR
    )
    return score + max_future_gain < schedule.baseline_score or (
        n_completed_rounds > 1 and gain < _ABSOLUTE_TOLERANCE - _RELATIVE_TOLERANCE * score
    )


@subkernel
def _update_expected_counts(root: Ints, entries: Floats, noise: float) -> float:
    """Finish the E-step: fill in the COUNTS of `entries`, and return the re-estimated noise rate."""
    clean_count, noise_count = _CLEAN_PSEUDOCOUNT, _NOISE_PSEUDOCOUNT
    for entry in range(entries.shape[1]):
        entries[COUNTS, entry] = entries[GRADIENT, entry] * entries[PROBABILITIES, entry]
    for entry in range(root[TABLE_OFFSET], entries.shape[1]):
        entries[COUNTS, entry] *= 1 - noise
        clean_count += entries[COUNTS, entry]
        noise_count += entries[GRADIENT, entry] * noise / root[SIZE]
    return max(noise_count / (clean_count + noise_count), _MIN_NOISE)


@subkernel
def _update_table(concept: Ints, entries: Floats, sharpness: float, discount: float) -> None:
    """Run the M-step: move the table to its posterior mean, extrapolating in log space while the step keeps its sign.

    Plain EM converges slowly in a deep table, where most rows carry little information about the value.
    """
    table = entries[PROBABILITIES]
    counts = entries[COUNTS]
    velocity = entries[VELOCITY]
    acceleration = entries[ACCELERATION]
    for cell in range(concept[N_CELLS]):
        start = np.uint64(concept[TABLE_OFFSET] + cell * concept[SIZE])
        end, mass, total = start + np.uint64(concept[SIZE]), _PRIOR_PSEUDOCOUNT, 0.0
        for entry in range(start, end):
            counts[entry] -= discount * counts[entry] / (counts[entry] + discount)
            mass += counts[entry]
        for entry in range(start, end):
            posterior_mean = (counts[entry] + _PRIOR_PSEUDOCOUNT * entries[PRIOR_MEAN, entry]) / mass
            # Padé approximants replace log and exp.
            log_step = 2 * (posterior_mean - table[entry]) / (posterior_mean + table[entry])
            has_same_sign = log_step * velocity[entry] >= 0
            acceleration[entry] = (
                min(_ACCELERATION_GROWTH * acceleration[entry] + 1, _MAX_ACCELERATION)
                if has_same_sign
                else _ACCELERATION_DECAY * acceleration[entry]
            )
            extrapolation = min(
                max(acceleration[entry] * log_step + _MOMENTUM * has_same_sign * velocity[entry], -_MAX_STEP), _MAX_STEP
            )
            velocity[entry] = log_step + extrapolation
            table[entry] = max(
                posterior_mean
                * (2 + extrapolation)
                / (2 - extrapolation)
                * (1 - sharpness + sharpness * posterior_mean),
                _MIN_PROBABILITY,
            )
            total += table[entry]
        for entry in range(start, end):
            table[entry] /= total
