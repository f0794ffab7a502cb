"""The prior of a table, and the table's description length under it.

Most expert-written tables are close to a thresholded sum: each value of each input has a weight, and the output rises
with the sum of a cell's weights. The prior is the best-fitting such sum, as an adjacent-category logit model.
It fills the cells that no row reaches, and only departures from it are expensive.

A table's `prior` is one array: the rank of each output value (negative until first fitted), then a
threshold between each two adjacent ranks, then the weights.
"""

import math

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import inlined_subkernel, subkernel
from .likelihood import DIRECTION, INPUT_SIZE

CONCENTRATION = 0.5  # of each cell's Dirichlet prior, in rows; below 1, a cell is expected to have a single value
THRESHOLD_PRECISION = 0.08  # of the Gaussian prior on the thresholds, in logits; lower allows sharper sums, at a cost
THRESHOLD_GAP = 2.4  # expected logits between adjacent thresholds; wider gives the middle values more cells
EXCEPTION_RATE = 0.015  # fraction of cells that are independent of the sum; higher makes a table such as XOR cheaper
MAX_EFFECTIVE_CELL_COUNT = 2.0  # cap on a cell's weight in the prior fit, in rows, since its rows share one value
MIN_CELL_COST_WEIGHT = 0.52  # weight of the cell cost in a dense table; lower admits weak inputs, and noise
# An input's weights are expected to rise linearly: in its direction if it is monotone, else in their current order.
# These are the total rise over all inputs, in multiples of THRESHOLD_GAP per output value.
MONOTONE_RANGE, UNCONSTRAINED_RANGE = 2.2, 1.5
# Precision of the Gaussian prior around that rise; higher expects more equal inputs.
MONOTONE_PRECISION, UNCONSTRAINED_PRECISION = 0.6, 0.3
SCALE_VARIANCE = 2.25  # of a common factor on the rises and gaps; with less, a sharp sum of many inputs would be split
SPARSE_ROWS_PER_CELL = 4  # at or below this density, the cell cost has full weight

# Speed versus accuracy of the prior fit.
_COLD_START_STEPS, _WARM_START_STEPS, _AVERAGING_STEPS = 8, 2, 12
_MIN_GAIN = 0.1  # predicted gain required for another Newton step, in nats
_MAX_STEP = 3.0  # logits
_MIN_COUNT = 0.01  # rows; a smaller count is omitted from the cost


@inlined_subkernel
def fit_prior(
    inputs: Ints,
    n_values: int,
    counts: Floats,
    prior: Floats,
    prior_mean: Floats,
    workspace: Floats,
    weight_indices: Ints,
) -> float:
    """Update `prior` in place by Newton steps on the expected `counts`, and return its cost in nats.

    `prior_mean` receives the prior's distribution in each cell. A monotone table keeps its output values in order.
    """
    is_new = prior[0] < 0
    if has_direction(inputs):
        for index in range(len(prior) if is_new else n_values):
            prior[index] = index if index < n_values else 0.0
    elif is_new:
        _rank_output_values(inputs, n_values, counts, prior, workspace, weight_indices)
    cost = 0.0
    for _ in range(_COLD_START_STEPS if is_new else _WARM_START_STEPS):
        cost, gain = _take_newton_step(inputs, n_values, counts, prior, prior_mean, workspace, weight_indices)
        if gain < _MIN_GAIN:
            break
    return cost


@subkernel
def has_direction(inputs: Ints) -> bool:
    """Return True if any of `inputs` has a monotonic constraint."""
    count = 0
    for axis in range(len(inputs)):
        count += abs(inputs[axis, DIRECTION])
    return count > 0


@subkernel
def compute_cell_cost(n_values: int, counts: Floats, table: Floats, prior_mean: Floats) -> float:
    """Return the log likelihood of `counts` under `table` minus their Dirichlet log marginal likelihood.

    Like the prior's cost, this is down-weighted, except in a table with few rows per cell, which would fit noise.
    """
    cost, n_rows = 0.0, 1.0
    for cell_start in range(0, len(counts), n_values):
        total = 0.0
        for entry in range(cell_start, cell_start + n_values):
            count = counts[entry]
            total += count
            if count > _MIN_COUNT:
                cost += count * math.log(table[entry]) - _compute_log_rising_factorial(
                    CONCENTRATION * prior_mean[entry], count
                )
        cost += _compute_log_rising_factorial(CONCENTRATION, total)
        n_rows += total
    sparsity = min(1.0, SPARSE_ROWS_PER_CELL * len(counts) / n_values / n_rows)
    return cost * (MIN_CELL_COST_WEIGHT + (1 - MIN_CELL_COST_WEIGHT) * sparsity**2)


@subkernel
def _compute_log_rising_factorial(start: float, count: float) -> float:
    """Return log(Γ(`start` + `count`) / Γ(`start`)) by Stirling's series.

    A `count` below 1 is treated as the probability of a single row.
    """
    if count <= 1:
        return count * math.log(start)
    low, high = start + 1, start + count
    stirling = (high - 0.5) * math.log(high) - (low - 0.5) * math.log(low) + low - high + (1 / high - 1 / low) / 12
    return math.log(start) + stirling


@subkernel
def _advance_weight_indices(inputs: Ints, weight_indices: Ints, offset: int) -> None:
    """Advance `weight_indices`, the parameter index of each input's current value, to the next cell."""
    end = offset
    for axis in range(len(inputs)):
        end += inputs[axis, INPUT_SIZE]
    for axis in range(len(inputs) - 1, -1, -1):
        weight_indices[axis] += 1
        if weight_indices[axis] < end:
            return
        end -= inputs[axis, INPUT_SIZE]
        weight_indices[axis] = end


@subkernel
def _reset_weight_indices(inputs: Ints, weight_indices: Ints, offset: int) -> None:
    """Set `weight_indices` to the first cell. `offset` is the parameter index of the first weight."""
    for axis in range(len(inputs)):
        weight_indices[axis] = offset
        offset += inputs[axis, INPUT_SIZE]


@subkernel
def _rank_output_values(
    inputs: Ints, n_values: int, counts: Floats, prior: Floats, workspace: Floats, weight_indices: Ints
) -> None:
    """Initialize `prior` with zero parameters and output ranks from reciprocal averaging with the input values."""
    n_weights = len(prior) - 2 * n_values + 1
    scores, totals, next_scores = workspace[0], workspace[1], workspace[2]
    marginals = workspace[3:]
    for weight_index in range(n_weights):
        for value in range(n_values + 1):
            marginals[weight_index, value] = 1e-6
    _reset_weight_indices(inputs, weight_indices, 0)
    for cell_start in range(0, len(counts), n_values):
        mass = 0.0
        for value in range(n_values):
            mass += counts[cell_start + value]
        for axis in range(len(inputs)):
            for value in range(n_values):
                marginals[weight_indices[axis], value] += counts[cell_start + value] / (mass + 1)
            marginals[weight_indices[axis], n_values] += mass / (mass + 1)
        _advance_weight_indices(inputs, weight_indices, 0)
    grand_total = 1e-9
    for value in range(n_values):
        scores[value], totals[value] = value + 0.3 * math.sin(7.0 * value), 1e-9  # asymmetric start
        for weight_index in range(n_weights):
            totals[value] += marginals[weight_index, value]
        grand_total += totals[value]
    for _ in range(_AVERAGING_STEPS if n_values > 2 else 0):
        mean, l1_norm = 0.0, 1e-30
        for value in range(n_values):
            mean += scores[value] * totals[value] / grand_total
            l1_norm += abs(scores[value])
            next_scores[value] = 0.0
        for weight_index in range(n_weights):
            average = 0.0
            for value in range(n_values):
                average += marginals[weight_index, value] * (scores[value] - mean)
            average /= marginals[weight_index, n_values] * l1_norm
            for value in range(n_values):
                next_scores[value] += marginals[weight_index, value] * average
        for value in range(n_values):
            scores[value] = next_scores[value] / totals[value]
    for index in range(len(prior)):
        prior[index] = 0.0
    for value in range(n_values):
        for other in range(n_values):
            prior[value] += scores[other] < scores[value] or (scores[other] == scores[value] and other < value)


@subkernel
def _take_newton_step(
    inputs: Ints,
    n_values: int,
    counts: Floats,
    prior: Floats,
    prior_mean: Floats,
    workspace: Floats,
    weight_indices: Ints,
) -> tuple[float, float]:
    """Update `prior` by one Newton step. Return its Laplace-approximated cost and the step's predicted gain."""
    n_cuts, theta = n_values - 1, prior[n_values:]
    gradient, tails, observed_counts, hessian = workspace[0], workspace[1], workspace[2], workspace[3:]
    cost = _initialize_from_hyperprior(inputs, n_values, theta, gradient, hessian, tails)
    _reset_weight_indices(inputs, weight_indices, n_cuts)
    for cell_start in range(0, len(counts), n_values):
        weight_sum = 0.0
        for axis in range(len(inputs)):
            weight_sum += theta[weight_indices[axis]]
        _compute_rank_probabilities(weight_sum, theta[:n_cuts], tails)
        mass = 0.0
        for value in range(n_values):
            rank = int(prior[value])
            prior_mean[cell_start + value] = (1 - EXCEPTION_RATE) * tails[rank] + EXCEPTION_RATE / n_values
            observed_counts[rank] = counts[cell_start + value]
            mass += counts[cell_start + value]
        scale = MAX_EFFECTIVE_CELL_COUNT / (mass + MAX_EFFECTIVE_CELL_COUNT)
        mass *= scale
        mean = 0.0
        for rank in range(n_cuts, 0, -1):
            tails[rank - 1] += tails[rank]
            observed_counts[rank - 1] += observed_counts[rank]
            mean += tails[rank]
        residual, variance, tail_sum = 0.0, 0.0, mean
        for cut in range(n_cuts):
            tail = tails[cut + 1]
            cut_residual = scale * observed_counts[cut + 1] - mass * tail
            covariance = mass * (cut * tail + tail_sum - tail * mean)
            tail_sum -= tail
            gradient[cut] -= cut_residual
            residual += cut_residual
            variance += covariance
            for other in range(cut + 1):
                hessian[cut, other] += mass * tail * (1 - tails[other + 1])
            for axis in range(len(inputs)):
                hessian[weight_indices[axis], cut] -= covariance
        for axis in range(len(inputs)):
            gradient[weight_indices[axis]] += residual
            for other in range(axis + 1):
                hessian[weight_indices[axis], weight_indices[other]] += variance
        _advance_weight_indices(inputs, weight_indices, n_cuts)
    log_determinant, gain = _solve_cholesky(hessian, gradient[: len(theta)])
    max_step = _MAX_STEP
    for index in range(len(theta)):
        max_step = max(max_step, abs(gradient[index]))
    for index in range(len(theta)):
        theta[index] += gradient[index] * _MAX_STEP / max_step
    return cost + 0.5 * log_determinant, gain


@subkernel
def _initialize_from_hyperprior(
    inputs: Ints, n_values: int, theta: Floats, gradient: Floats, hessian: Floats, scaled_mean: Floats
) -> float:
    """Set `gradient` and `hessian` to the log-density gradient and the precision of the Gaussian prior on `theta`.

    Return the negative log density, up to a constant. The covariance is diagonal plus a rank-one term for the common
    scale, and is inverted by the Sherman-Morrison formula.
    """
    cost, index, projection, squared_norm = 0.0, 0, 0.0, 0.0
    for axis in range(-1, len(inputs)):
        size, gap, precision, direction = n_values - 1, THRESHOLD_GAP, THRESHOLD_PRECISION, 1
        if axis >= 0:
            size, direction = inputs[axis, INPUT_SIZE], inputs[axis, DIRECTION]
            gap *= (
                (direction * MONOTONE_RANGE if direction else UNCONSTRAINED_RANGE)
                * n_values
                / len(inputs)
                / max(size - 1, 1)
            )
            precision = MONOTONE_PRECISION if direction else UNCONSTRAINED_PRECISION
        start = index
        for position in range(size):
            rank = position - (size - 1) / 2 if direction else 0.0
            for other in range(start, start if direction else start + size):
                rank += np.sign(theta[index] - theta[other]) / 2
            deviation = theta[index] - gap * rank
            gradient[index], scaled_mean[index] = -precision * deviation, precision * gap * rank
            projection += scaled_mean[index] * deviation
            squared_norm += scaled_mean[index] * gap * rank
            cost += 0.5 * (precision * deviation * deviation - math.log(precision))
            hessian[index, index] = precision
            index += 1
    rank_one_factor = SCALE_VARIANCE / (1 + SCALE_VARIANCE * squared_norm)
    for index in range(len(theta)):
        gradient[index] += rank_one_factor * projection * scaled_mean[index]
        hessian[index, index] -= rank_one_factor * scaled_mean[index] * scaled_mean[index]
        for other in range(index):
            hessian[index, other] = -rank_one_factor * scaled_mean[index] * scaled_mean[other]
    return cost + 0.5 * (math.log(1 + SCALE_VARIANCE * squared_norm) - rank_one_factor * projection * projection)


@subkernel
def _compute_rank_probabilities(weight_sum: float, thresholds: Floats, probabilities: Floats) -> None:
    """Write the adjacent-category logit distribution over the output ranks into `probabilities`."""
    probabilities[0] = max_logit = total = 0.0
    for cut in range(len(thresholds)):
        probabilities[cut + 1] = probabilities[cut] + weight_sum - thresholds[cut]
        max_logit = max(max_logit, probabilities[cut + 1])
    for rank in range(len(thresholds) + 1):
        probabilities[rank] = math.exp(probabilities[rank] - max_logit)
        total += probabilities[rank]
    for rank in range(len(thresholds) + 1):
        probabilities[rank] /= total


@subkernel
def _solve_cholesky(matrix: Floats, vector: Floats) -> tuple[float, float]:
    """Solve M x = v by Cholesky decomposition, overwriting the lower triangle of `matrix` and leaving x in `vector`.

    Return log det M and v' M^-1 v / 2.
    """
    log_determinant = gain = 0.0
    for row in range(len(vector)):
        for column in range(row + 1):
            entry = matrix[row, column]
            for k in range(column):
                entry -= matrix[row, k] * matrix[column, k]
            if column < row:
                matrix[row, column] = entry / matrix[column, column]
                vector[row] -= matrix[row, column] * vector[column]
            else:
                matrix[row, row] = math.sqrt(max(entry, 1e-9))
        vector[row] /= matrix[row, row]
        log_determinant += 2 * math.log(matrix[row, row])
        gain += 0.5 * vector[row] ** 2
    for row in range(len(vector) - 1, -1, -1):
        vector[row] /= matrix[row, row]
        for column in range(row):
            vector[column] -= matrix[row, column] * vector[row]
    return log_determinant, gain
