"""The prior of an ordinal table: a noisy total of its inputs, cut into ordered values (grades).

Each input value has a position between about 0 and 1. The total is a weighted mean of the positions, blended with their
minimum. The hyperparameters give the departure from equal weights and evenly spaced positions and cuts. Each has a
standard normal prior.
"""

import math

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import subkernel

INPUT_SIZE, DIRECTION, N_INPUT_COLUMNS = range(3)
# Shared hyperparameters. They are followed by one per cut, then by each input's weight and one per input value.
DISPERSION, NOISE, NONLINEARITY, MINIMUM_WEIGHT, SPACING, SHIFT, N_SHARED_HYPERPARAMETERS = range(7)
TOTALS, MINIMA, TAILS, N_WORKSPACE_ROWS = range(4)

# Standard deviations. Halving or doubling one hardly changes the error, since the data soon dominates the prior.
_DISPERSION_STD = 0.8  # of the log of a common factor on the noise and on the weight and position deviations
_NOISE_STD, _WEIGHT_STD, _SPACING_STD = 0.8, 0.3, 0.2  # on the log scale
_POSITION_STD = 0.24  # in steps between adjacent input values
_UNCONSTRAINED_POSITION_STD, _NONLINEARITY_STD, _MINIMUM_WEIGHT_STD = 0.45, 0.3, 0.5  # relative to the full range
_CUT_STD, _SHIFT_STD = 0.25, 0.3  # in gaps between cuts, and in standard deviations of the total
_TYPICAL_NOISE = 0.135  # in standard deviations of the total
_TYPICAL_RANGE = 3.2  # spanned by the grades, in standard deviations of the total
_MIN_GAP = 0.1  # between adjacent cuts, relative to the typical gap
_STEEPNESS = 0.45  # argument of `_approximate_sigmoid` per standard deviation of the noise
MIN_PROBABILITY = np.float32(1e-5)  # floor on the probability of a grade


def count_hyperparameters(shape: tuple[int, ...], n_values: int) -> int:
    """Return the hyperparameter count of a table with input sizes `shape` and `n_values` output values."""
    return N_SHARED_HYPERPARAMETERS + n_values - 1 + len(shape) + sum(shape)


@subkernel
def compute_grade_probabilities(
    inputs: Ints, n_values: int, hyperparameters: Floats, probabilities: Floats, workspace: Floats
) -> None:
    """Fill in `probabilities`, of shape (values, cells), and leave each cell's total in `workspace[TOTALS]`."""
    dispersion = math.exp(_DISPERSION_STD * hyperparameters[DISPERSION])
    totals = workspace[TOTALS]
    tails = workspace[TAILS]
    n_cells = _compute_cell_totals(
        inputs,
        hyperparameters[N_SHARED_HYPERPARAMETERS + n_values - 1 :],
        _NONLINEARITY_STD * hyperparameters[NONLINEARITY],
        dispersion,
        workspace,
    )
    minimum_weight = np.float32(_MINIMUM_WEIGHT_STD * max(0.0, hyperparameters[MINIMUM_WEIGHT]))
    total_sum = np.float32(0)
    square_sum = np.float32(0)
    for cell in range(n_cells):
        totals[cell] = total = (totals[cell] + minimum_weight * workspace[MINIMA, cell]) / (
            np.float32(1) + minimum_weight
        )
        total_sum += total
        square_sum += total * total
        probabilities[0, cell] = tails[cell] = 1
    std = math.sqrt(abs(square_sum / n_cells - (total_sum / n_cells) ** 2) + 1e-6)
    # A compromise between equal-width and equal-frequency cuts.
    gap = math.sqrt(_TYPICAL_RANGE * std) / n_values * math.exp(_SPACING_STD * hyperparameters[SPACING])
    center = (total_sum / n_cells + 0.5) / 2 + _SHIFT_STD * std * hyperparameters[SHIFT]
    steepness = np.float32(
        _STEEPNESS / (_TYPICAL_NOISE * math.exp(_NOISE_STD * hyperparameters[NOISE]) * dispersion * std)
    )
    cut = np.float32(-np.inf)
    for value in range(1, n_values):
        position = value - n_values / 2 + _CUT_STD * hyperparameters[N_SHARED_HYPERPARAMETERS + value - 1]
        cut = np.float32(max(center + gap * position, cut + _MIN_GAP * gap))
        lower_probabilities, upper_probabilities = probabilities[value - 1], probabilities[value]
        for cell in range(n_cells):
            tail = _approximate_sigmoid((totals[cell] - cut) * steepness)
            lower_probabilities[cell] = abs(tails[cell] - tail) + MIN_PROBABILITY
            upper_probabilities[cell], tails[cell] = tail + MIN_PROBABILITY, tail


@subkernel
def _approximate_sigmoid(z: float) -> float:
    """Approximate the sigmoid of 4`z`, with (z + sqrt(1 + z²))⁴ in place of exp(4z), as in `sums/likelihood.py`."""
    base = z + np.sqrt(np.float32(1) + z * z)
    return np.float32(1) - np.float32(1) / (np.float32(1) + base * base * base * base)  # type: ignore[no-any-return]


@subkernel
def _compute_cell_totals(
    inputs: Ints, hyperparameters: Floats, nonlinearity: float, dispersion: float, workspace: Floats
) -> int:
    """Write each cell's weighted mean and minimum input position into `workspace`, and return the cell count."""
    totals, minima, n_cells, offset, weight_sum = workspace[TOTALS], workspace[MINIMA], 1, 0, np.float32(0)
    totals[0], minima[0] = 0, np.inf
    for axis in range(len(inputs) - 1, -1, -1):
        size, direction = inputs[axis, INPUT_SIZE], inputs[axis, DIRECTION]
        weight = np.float32(math.exp(_WEIGHT_STD * dispersion * hyperparameters[offset]) * math.sqrt(size - 1))
        for value in range(size - 1, -1, -1):
            deviation, position = hyperparameters[offset + 1 + value], 0.5 + direction * (value / (size - 1) - 0.5)
            if not direction:
                position += _UNCONSTRAINED_POSITION_STD * deviation
            elif 0 < value < size - 1:
                position += nonlinearity * position * (1 - position) + _POSITION_STD * dispersion * deviation / (
                    size - 1
                )
            new_totals, new_minima = totals[value * n_cells :], minima[value * n_cells :]
            for cell in range(n_cells):
                new_totals[cell] = totals[cell] + weight * np.float32(position)
                new_minima[cell] = min(minima[cell], np.float32(position))
        n_cells, offset, weight_sum = n_cells * size, offset + 1 + size, weight_sum + weight
    for cell in range(n_cells):
        totals[cell] *= np.float32(1 / weight_sum)
    return n_cells
