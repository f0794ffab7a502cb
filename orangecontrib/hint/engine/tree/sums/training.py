"""Joint fitting of all weights and cuts of a sum tree by mini-batch Adam."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import bare_kernel, subkernel
from ...runtime.simd import N_PARTIAL_SUMS, load_vector, store_vector
from .likelihood import (
    CONCEPT_SOURCE,
    DIRECTION,
    IS_CHANGED,
    LOG_LABEL_NOISE,
    LOG_NOISE,
    N_PARAMETER_KINDS,
    N_STORED_ACTIVATIONS,
    PARENT,
    SCALARS,
    SIZE,
    SOURCE,
    WEIGHTS,
    MixedClassBlocks,
    run_backward_pass,
    run_forward_pass,
)

# Arrays in `adam_state`, each shaped like the parameters. RANKS holds each weight's centered rank, over the node size.
FIRST_MOMENT, SECOND_MOMENT, RANKS, N_ADAM_ARRAYS = range(4)
# Columns of `prior_statistics`: four sums over the weights of a concept's inputs, then the derived prior parameters.
(
    COUNT,
    SQUARE_SUM,
    RANK_DOT_PRODUCT,
    RANK_SQUARE_SUM,
    SCALE,
    RESIDUAL_VARIANCE,
    RANK_COEFFICIENT,
    SHRINKAGE,
    N_PRIOR_STATISTICS,
) = range(9)

# The prior on a concept's weights. Each free parameter costs, in nats,
# WEIGHT_COST / 2 × log(1 + PRECISION × residual variance / noise variance), where the residual is from a linear trend.
WEIGHT_COST = 0.45
PRECISION = 2.0
LINEAR_TREND_DISCOUNT = 0.93  # fraction of the linear trend that is free, since experts mostly weight inputs equally

_FIRST_MOMENT_RATE, _SECOND_MOMENT_RATE = 0.2, 0.1  # Adam's 1 - beta; high, since a fit has few steps
_SCALAR_RATE_FACTOR = 3.0  # factor on the step of the log noise parameters, which move far as the cuts sharpen
_UNCHANGED_RATE_FACTOR = 0.2  # factor on the step of an unedited concept; more disturbs its fitted parameters
_MIN_LOG_NOISE, _MAX_LOG_NOISE = -3.5, 4.0  # relative to the log weight scale; beyond them, float32 is too imprecise
_MIN_LOG_LABEL_NOISE, _MAX_LOG_LABEL_NOISE = -7.0, -0.1  # bounds on the log of the label noise rate


class AdamSchedule(NamedTuple):
    n_steps: int
    batch_size: int  # in blocks
    first_block: int
    initial_rate: float  # relative to a concept's weight scale
    final_rate: float


class SumBuffers(NamedTuple):
    """Preallocated working memory for Adam."""

    activations: Floats  # (nodes × activations per node, SIMD_WIDTH)
    partial_gradient: Floats  # (nodes × kinds × values, N_PARTIAL_SUMS), all zero between steps
    adam_state: Floats  # (N_ADAM_ARRAYS, nodes, kinds, values)
    prior_statistics: Floats  # (nodes, N_PRIOR_STATISTICS)
    # From the last pass: (nodes × N_STORED_ACTIVATIONS × blocks, SIMD_WIDTH), or (blocks, SIMD_WIDTH) for likelihoods.
    stored_activations: Floats


@bare_kernel
def run_adam(
    order: Ints, nodes: Ints, parameters: Floats, blocks: MixedClassBlocks, buffers: SumBuffers, schedule: AdamSchedule
) -> float:
    """Update `parameters` in place, ending with a pass over all rows. Return the cost of the weights, in nats."""
    activations, partial_gradient, adam_state, statistics, stored_activations = buffers
    n_blocks, block, cost = len(blocks.weights), schedule.first_block, 0.0
    n_stored = 1 if len(stored_activations) == n_blocks else N_STORED_ACTIVATIONS
    for step in range(schedule.n_steps + 1):
        is_last = step == schedule.n_steps
        batch_size = n_blocks if is_last else schedule.batch_size
        for _ in range(batch_size):
            block = (block + 1) % n_blocks
            run_forward_pass(order, nodes, parameters, blocks.indicators[block], activations)
            run_backward_pass(order, nodes, parameters, blocks, block, activations, partial_gradient)
            for position in range(0 if n_stored > 1 else len(order) - 1, len(order)):
                for activation in range(n_stored):
                    start = order[position] * n_stored + activation
                    store_vector(
                        stored_activations,
                        start * n_blocks + block,
                        load_vector(activations, order[position] * (len(activations) // len(nodes)) + activation),
                    )
        cost = _fit_weight_prior(order, nodes, parameters, adam_state[RANKS], statistics)
        learning_rate = (
            0.0
            if is_last
            else schedule.initial_rate + (schedule.final_rate - schedule.initial_rate) * step / schedule.n_steps
        )
        _take_adam_step(order, nodes, parameters, buffers, n_blocks / batch_size, step, learning_rate)
    return cost


@subkernel
def _fit_weight_prior(order: Ints, nodes: Ints, parameters: Floats, ranks: Floats, statistics: Floats) -> float:
    """Fill in `ranks` and `statistics`, clip each concept's noise, and return the cost of the weights.

    The cost is invariant to scaling a whole sum together with its noise.
    """
    for node in order:
        for statistic in range(N_PRIOR_STATISTICS):
            statistics[node, statistic] = 1e-9
    cost = 0.0
    for node in order:
        size, parent, direction = nodes[node, SIZE], nodes[node, PARENT], nodes[node, DIRECTION]
        if nodes[node, SOURCE] == CONCEPT_SOURCE:
            count = statistics[node, COUNT]
            square_sum = statistics[node, SQUARE_SUM]
            dot_product = statistics[node, RANK_DOT_PRODUCT]
            statistics[node, SCALE] = scale = math.sqrt(square_sum / count)
            log_noise = min(parameters[node, SCALARS, LOG_NOISE], math.log(scale) + _MAX_LOG_NOISE)
            parameters[node, SCALARS, LOG_NOISE] = log_noise = max(log_noise, math.log(scale) + _MIN_LOG_NOISE)
            statistics[node, RANK_COEFFICIENT] = coefficient = (
                LINEAR_TREND_DISCOUNT * max(dot_product, 0.0) / statistics[node, RANK_SQUARE_SUM]
            )
            statistics[node, RESIDUAL_VARIANCE] = residual_variance = (square_sum - coefficient * dot_product) / count
            variance_floor, penalty = math.exp(2 * log_noise) / PRECISION, WEIGHT_COST * (count + size - 2)
            statistics[node, SHRINKAGE] = penalty / (variance_floor + residual_variance)
            cost += penalty / 2 * math.log(1 + residual_variance / variance_floor)
        for value in range(size if node else 0):
            weight, rank = parameters[node, WEIGHTS, value], (value - (size - 1) / 2) * direction
            for other in range(0 if direction else size):
                rank += np.sign(weight - parameters[node, WEIGHTS, other]) / 2
            ranks[node, WEIGHTS, value] = rank = rank / size
            statistics[parent, COUNT] += value > 0
            statistics[parent, SQUARE_SUM] += weight * weight
            statistics[parent, RANK_DOT_PRODUCT] += weight * rank
            statistics[parent, RANK_SQUARE_SUM] += rank * rank
    return cost


@subkernel
def _take_adam_step(
    order: Ints,
    nodes: Ints,
    parameters: Floats,
    buffers: SumBuffers,
    batch_scale: float,
    step: int,
    learning_rate: float,
) -> None:
    """Apply one Adam update. `batch_scale` scales the mini-batch gradient to all rows.

    Weights are then centered, and adjacent weights or cuts that are out of order are equalized.
    """
    _, partial_gradient, adam_state, statistics, _ = buffers
    first_moment_rate = max(_FIRST_MOMENT_RATE, 1 / (step + 1))
    second_moment_rate = max(_SECOND_MOMENT_RATE, 1 / (step + 1))
    for node in order:
        size = nodes[node, SIZE]
        for kind in range(N_PARAMETER_KINDS if nodes[node, SOURCE] == CONCEPT_SOURCE else 1):
            count, concept, direction = size - 1, node, 1
            if kind == WEIGHTS:
                count, concept, direction = size * (node > 0), nodes[node, PARENT], nodes[node, DIRECTION]
            elif kind == SCALARS:
                count, direction = 1 + (node == 0), 0
            step_size = learning_rate * (_SCALAR_RATE_FACTOR if kind == SCALARS else statistics[concept, SCALE])
            step_size *= 1.0 if nodes[concept, IS_CHANGED] else _UNCHANGED_RATE_FACTOR
            values, total = parameters[node, kind], 0.0
            for index in range(count):
                gradient, entry = 0.0, (node * N_PARAMETER_KINDS + kind) * len(values) + index
                for partial_index in range(N_PARTIAL_SUMS):
                    gradient += batch_scale * partial_gradient[entry, partial_index]
                    partial_gradient[entry, partial_index] = 0.0
                if kind == WEIGHTS:
                    prior_mean = statistics[concept, RANK_COEFFICIENT] * adam_state[RANKS, node, kind, index]
                    gradient -= (
                        statistics[concept, SHRINKAGE] / statistics[concept, COUNT] * (values[index] - prior_mean)
                    )
                elif kind == SCALARS and index == LOG_NOISE:
                    gradient += statistics[concept, SHRINKAGE] * statistics[concept, RESIDUAL_VARIANCE]
                first_moment = adam_state[FIRST_MOMENT, node, kind, index]
                second_moment = adam_state[SECOND_MOMENT, node, kind, index]
                adam_state[FIRST_MOMENT, node, kind, index] = first_moment = first_moment + first_moment_rate * (
                    gradient - first_moment
                )
                adam_state[SECOND_MOMENT, node, kind, index] = second_moment = second_moment + second_moment_rate * (
                    gradient * gradient - second_moment
                )
                values[index] += step_size * first_moment / math.sqrt(second_moment + 1e-9)
                total += values[index]
            for index in range(count):
                values[index] -= total / count * (kind == WEIGHTS)
                if index and (values[index] - values[index - 1]) * direction < 0:
                    # Crossed cuts would give a negative probability, so the earlier cut wins. Weights are averaged.
                    values[index] = values[index - 1] = values[index - 1] + (values[index] - values[index - 1]) / 2 * (
                        kind == WEIGHTS
                    )
    log_label_noise = parameters[0, SCALARS, LOG_LABEL_NOISE]
    parameters[0, SCALARS, LOG_LABEL_NOISE] = min(max(log_label_noise, _MIN_LOG_LABEL_NOISE), _MAX_LOG_LABEL_NOISE)
