"""Approximate isotonic projection of a soft table, applied after each M-step."""

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import subkernel
from ..objective.likelihood import DIRECTION, INPUT_SIZE

_N_SWEEPS = 2  # over the table; more leave smaller violations, and slow every pass
_CELL_PSEUDOCOUNT = 0.15  # rows; a cell without data conforms to its neighbors


@subkernel
def pool_adjacent_violators(inputs: Ints, n_values: int, table: Floats, counts: Floats, min_probability: float) -> None:
    """Pool the adjacent cells of `table` that violate stochastic dominance along a monotone input."""
    for _ in range(_N_SWEEPS):
        stride = len(table)
        for axis in range(len(inputs)):
            span, stride = stride, stride // inputs[axis, INPUT_SIZE]
            for start in range(0, len(table) * abs(inputs[axis, DIRECTION]), span):
                for cell in range(start, start + span - stride, n_values):
                    low, high = (cell, cell + stride) if inputs[axis, DIRECTION] > 0 else (cell + stride, cell)
                    _pool_cells(low, high, n_values, table, counts, min_probability)


@subkernel
def _pool_cells(low: int, high: int, n_values: int, table: Floats, counts: Floats, min_probability: float) -> None:
    """Where an upper tail is larger in cell `low` than in cell `high`, give both its count-weighted mean."""
    low_count = high_count = _CELL_PSEUDOCOUNT
    for value in range(n_values):
        low_count += counts[low + value]
        high_count += counts[high + value]
    high_fraction, excess, total_transfer = high_count / (low_count + high_count), 0.0, 0.0
    for value in range(n_values - 1, -1, -1):
        excess += table[low + value] - table[high + value]
        transfer = max(excess, 0.0) - total_transfer
        total_transfer += transfer
        table[low + value] = max(table[low + value] - high_fraction * transfer, min_probability)
        table[high + value] = max(table[high + value] + (1 - high_fraction) * transfer, min_probability)
