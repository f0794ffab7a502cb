"""The likelihood of a sum tree and its gradient, for one block of rows.

Each concept adds the weights of its inputs' values plus noise, and thresholds the total into its own values. Only the
mean and variance of a total are propagated, so a pass is linear in the number of values, however wide a sum is.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import inlined_subkernel
from ...runtime.simd import accumulate_vector, load_vector, splat, sqrt, store_vector

# Columns of `nodes`, whose row 0 is the root. SOURCE is a feature's offset in `indicators`.
PARENT, SOURCE, SIZE, DIRECTION, IS_CHANGED, N_NODE_COLUMNS = range(6)
CONCEPT_SOURCE = -1  # SOURCE of a concept node
# Axis 1 of `parameters`. Each kind has a slot for every value.
WEIGHTS, CUTS, SCALARS, N_PARAMETER_KINDS = range(4)
# Slots of SCALARS: the log standard deviation of a concept's noise and, at the root, the log of the label noise rate.
LOG_NOISE, LOG_LABEL_NOISE = range(2)
# Activation vectors of a node. GRAD_MEAN and GRAD_VARIANCE are gradients of the log likelihood. SENSITIVITY is the
# derivative of the points with respect to the mean or, at the root, the curvature of the log likelihood.
POINTS, MEAN, GRAD_MEAN, SENSITIVITY, VARIANCE, GRAD_VARIANCE, STEEPNESS, FIRST_CUT = range(8)
N_STORED_ACTIVATIONS = SENSITIVITY + 1  # the leading activations, which the search reads
ACTIVATIONS_PER_CUT = 3  # P(total > cut), its derivative, and the scaled distance from the cut

LOGISTIC_SCALE = 1.7  # logits per standard deviation, for the logistic approximation of the normal CDF
_QUARTER_LOGISTIC_SCALE = LOGISTIC_SCALE / 4


class MixedClassBlocks(NamedTuple):
    """Blocks of SIMD_WIDTH rows, in which the class is one more feature."""

    indicators: Floats  # (blocks, values, SIMD_WIDTH)
    weights: Floats  # (blocks, SIMD_WIDTH)
    class_indicator_indices: Ints  # index of each class in `indicators`, in order of increasing total


@inlined_subkernel
def run_forward_pass(order: Ints, nodes: Ints, parameters: Floats, indicators: Floats, activations: Floats) -> None:
    """Compute the `activations` of the nodes in `order`, which lists children first."""
    zero, one, stride = splat(0.0), splat(1.0), len(activations) // len(nodes)
    for node in order:
        store_vector(activations, node * stride + MEAN, zero)
        store_vector(activations, node * stride + VARIANCE, zero)
    for node in order:
        offset, parent_offset, source = node * stride, nodes[node, PARENT] * stride, nodes[node, SOURCE]
        if source == CONCEPT_SOURCE:
            noise_std = np.exp(parameters[node, SCALARS, LOG_NOISE])
            steepness = splat(_QUARTER_LOGISTIC_SCALE) / sqrt(
                load_vector(activations, offset + VARIANCE) + splat(noise_std * noise_std)
            )
            store_vector(activations, offset + STEEPNESS, steepness)
            low = parameters[node, WEIGHTS, 0]
            points, second_moment, sensitivity = splat(low), splat(low * low), zero
            for cut in range(nodes[node, SIZE] - 1):
                # Approximate the sigmoid, with (z + sqrt(1 + z²))⁴ in place of exp(4z).
                distance = (load_vector(activations, offset + MEAN) - splat(parameters[node, CUTS, cut])) * steepness
                hypotenuse = sqrt(one + distance * distance)
                sqrt_odds = (distance + hypotenuse) * (distance + hypotenuse)
                lower_tail = one / (one + sqrt_odds * sqrt_odds)
                tail = sqrt_odds * sqrt_odds * lower_tail
                high = parameters[node, WEIGHTS, cut + 1]
                cut_offset = offset + FIRST_CUT + ACTIVATIONS_PER_CUT * cut
                store_vector(activations, cut_offset, tail)
                density = splat(4.0) * tail * lower_tail / hypotenuse
                store_vector(activations, cut_offset + 1, density)
                store_vector(activations, cut_offset + 2, distance)
                points += tail * splat(high - low)
                second_moment += tail * splat(high * high - low * low)
                sensitivity += density * splat(high - low if node else np.float32(4.0))
                low = high
            store_vector(activations, offset + SENSITIVITY, sensitivity * steepness * (one if node else steepness))
            if node:
                store_vector(
                    activations,
                    parent_offset + VARIANCE,
                    load_vector(activations, parent_offset + VARIANCE) + second_moment - points * points,
                )
        else:
            points = zero
            for value in range(nodes[node, SIZE]):
                points += load_vector(indicators, source + value) * splat(parameters[node, WEIGHTS, value])
        if node:
            store_vector(activations, offset + POINTS, points)
            store_vector(activations, parent_offset + MEAN, load_vector(activations, parent_offset + MEAN) + points)


@inlined_subkernel
def run_backward_pass(
    order: Ints,
    nodes: Ints,
    parameters: Floats,
    blocks: MixedClassBlocks,
    block: int,
    activations: Floats,
    gradient: Floats,
) -> None:
    """Add the log likelihood gradient of `block` to `gradient`, and store the row likelihoods as the root's POINTS."""
    indicators, class_indices = blocks.indicators[block], blocks.class_indicator_indices
    zero, stride, width = splat(0.0), len(activations) // len(nodes), parameters.shape[2]
    label_noise, uniform_probability = np.exp(parameters[0, SCALARS, LOG_LABEL_NOISE]), splat(1 / len(class_indices))
    clean_likelihood = load_vector(indicators, class_indices[0])
    for cut in range(len(class_indices) - 1):
        clean_likelihood += load_vector(activations, FIRST_CUT + ACTIVATIONS_PER_CUT * cut) * (
            load_vector(indicators, class_indices[cut + 1]) - load_vector(indicators, class_indices[cut])
        )
    likelihood = clean_likelihood + splat(label_noise) * (uniform_probability - clean_likelihood)
    store_vector(activations, POINTS, likelihood)
    grad_likelihood = load_vector(blocks.weights, block) / likelihood
    accumulate_vector(
        gradient,
        SCALARS * width + LOG_LABEL_NOISE,
        grad_likelihood * splat(label_noise) * (uniform_probability - clean_likelihood),
    )
    for position in range(len(order) - 1, -1, -1):
        node = order[position]
        offset, parent_offset, source = node * stride, nodes[node, PARENT] * stride, nodes[node, SOURCE]
        gradient_offset = node * N_PARAMETER_KINDS * width
        grad_points = load_vector(activations, parent_offset + GRAD_MEAN)
        if source != CONCEPT_SOURCE:
            for value in range(nodes[node, SIZE]):
                accumulate_vector(
                    gradient, gradient_offset + value, grad_points * load_vector(indicators, source + value)
                )
            continue
        grad_second_moment = load_vector(activations, parent_offset + GRAD_VARIANCE)
        steepness = load_vector(activations, offset + STEEPNESS)
        grad_points = grad_points - splat(2.0) * load_vector(activations, offset + POINTS) * grad_second_moment
        grad_mean, grad_scale, previous_tail = zero, zero, splat(1.0)
        for value in range(nodes[node, SIZE]):
            cut_offset = offset + FIRST_CUT + ACTIVATIONS_PER_CUT * value
            low = parameters[node, WEIGHTS, value]
            tail = zero
            if value < nodes[node, SIZE] - 1:
                tail, high = load_vector(activations, cut_offset), parameters[node, WEIGHTS, value + 1]
                if node:
                    grad_tail = grad_points * splat(high - low) + grad_second_moment * splat(high * high - low * low)
                else:
                    indicator_difference = load_vector(indicators, class_indices[value + 1]) - load_vector(
                        indicators, class_indices[value]
                    )
                    grad_tail = grad_likelihood * splat(1 - label_noise) * indicator_difference
                grad_distance = grad_tail * load_vector(activations, cut_offset + 1)
                grad_mean += grad_distance * steepness
                grad_scale += grad_distance * load_vector(activations, cut_offset + 2)
                accumulate_vector(gradient, gradient_offset + CUTS * width + value, zero - grad_distance * steepness)
            if node:
                accumulate_vector(
                    gradient,
                    gradient_offset + value,
                    (previous_tail - tail) * (grad_points + splat(2 * low) * grad_second_moment),
                )
            previous_tail = tail
        grad_variance = grad_scale * steepness * steepness * splat(-0.5 / _QUARTER_LOGISTIC_SCALE**2)
        noise_std = np.exp(parameters[node, SCALARS, LOG_NOISE])
        store_vector(activations, offset + GRAD_MEAN, grad_mean)
        store_vector(activations, offset + GRAD_VARIANCE, grad_variance)
        accumulate_vector(
            gradient, gradient_offset + SCALARS * width + LOG_NOISE, grad_variance * splat(2 * noise_std * noise_std)
        )
