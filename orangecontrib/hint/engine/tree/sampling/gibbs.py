"""The Gibbs sampling kernel, which resamples one table at a time along a traversal of the tree."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import bare_kernel, subkernel
from .ordinal_prior import DIRECTION, INPUT_SIZE, TAILS, TOTALS, compute_grade_probabilities

# Columns of `concepts`, whose last row is the root. STRIDE is the concept's stride in its parent's cell index.
(
    PARENT,
    STRIDE,
    SIZE,
    FIRST_INPUT,
    END_INPUT,
    FIRST_CELL,
    N_CELLS,
    FIRST_HYPERPARAMETER,
    N_HYPERPARAMETERS,
    N_CONCEPT_COLUMNS,
) = range(10)
# Scan actions. A scan must ENTER a concept before it samples the concept's table or enters its children.
# SAMPLE_PRIOR samples only the hyperparameters, given the current table.
SAMPLE_TABLE, SAMPLE_PRIOR, ENTER, LEAVE = range(4)
N_CELL_PASSES = 2  # one forward and one backward over the cells, so that a boundary between values can move either way

_INDEPENDENT_PROPOSAL_RATE = 0.4  # fraction of the hyperparameter proposals that are drawn from the prior
_LOCAL_STEP_SIZE = 0.35  # standard deviation of the other proposals
# Factor on a rule's probability for each neighbor with which it violates monotonicity. A few rows cannot outweigh it.
_VIOLATION_FACTOR = math.exp(-20.0)
_MIN_LOG_RATIO = -25.0  # floor on a value's log likelihood relative to the best, so that products fit in float32


class ChainLayout(NamedTuple):
    concepts: Ints
    inputs: Ints
    biases: Floats  # (values, total cells): log-probability offsets added to the prior; -inf for a forbidden value


class ChainState(NamedTuple):
    outputs: Ints  # (total cells,)
    totals: Floats  # (total cells,): each cell's total under the current hyperparameters
    hyperparameters: Floats
    cells: Ints  # (concepts, rows): each row's cell index

    def copy(self) -> "ChainState":
        return ChainState(*(array.copy() for array in self))


class ChainBuffers(NamedTuple):
    losses: Floats  # (concepts, values, rows): a row's loss if the concept took that value; constant for the root
    likelihoods: Floats  # (values, max cells)
    prior_probabilities: Floats  # (values, max cells)
    workspace: Floats  # (N_WORKSPACE_ROWS, max cells)


@bare_kernel
def run_gibbs_scan(
    scan: Ints,
    inverse_temperatures: Floats,
    layout: ChainLayout,
    state: ChainState,
    buffers: ChainBuffers,
    normals: Floats,
    uniforms: Floats,
) -> None:
    """Run the (concept index, action) steps of `scan`, updating `state` in place.

    `inverse_temperatures` has the nats per unit of loss for each step. A sampling step consumes one of `normals` and
    two of `uniforms` per hyperparameter, and N_CELL_PASSES of `uniforms` per cell.
    """
    for step in range(len(scan)):
        index, action = scan[step, 0], scan[step, 1]
        concept = layout.concepts[index]
        if action >= ENTER:
            _traverse_edge(index, action, layout.concepts, state, buffers.losses)
            continue
        inputs, n_hyperparameters = layout.inputs[concept[FIRST_INPUT] : concept[END_INPUT]], concept[N_HYPERPARAMETERS]
        first_cell, n_cells = concept[FIRST_CELL], concept[N_CELLS]
        outputs = state.outputs[first_cell : first_cell + n_cells]
        _compute_cell_likelihoods(
            concept,
            action,
            inverse_temperatures[step],
            outputs,
            state.cells[index],
            buffers.losses[index],
            layout,
            buffers,
        )
        hyperparameters = state.hyperparameters[
            concept[FIRST_HYPERPARAMETER] : concept[FIRST_HYPERPARAMETER] + n_hyperparameters
        ]
        _sample_hyperparameters(inputs, concept[SIZE], n_cells, hyperparameters, buffers, normals, uniforms)
        for cell in range(n_cells):
            state.totals[first_cell + cell] = buffers.workspace[TOTALS, cell]
        if action == SAMPLE_TABLE:
            _sample_cells(inputs, concept[SIZE], outputs, buffers, uniforms[2 * n_hyperparameters :])
        normals, uniforms = normals[n_hyperparameters:], uniforms[2 * n_hyperparameters + N_CELL_PASSES * n_cells :]


@subkernel
def _traverse_edge(index: int, action: int, concepts: Ints, state: ChainState, losses: Floats) -> None:
    """Enter or leave concept `index`. Entering computes its per-row `losses` from its parent's.

    While the scan is inside the concept, the parent's cell indices are those for the concept's value 0.
    """
    parent, stride = concepts[index, PARENT], concepts[index, STRIDE]
    outputs = state.outputs[concepts[index, FIRST_CELL] :]
    cells = state.cells[index]
    parent_cells = state.cells[parent]
    shift = stride if action == LEAVE else -stride
    for row in range(len(cells)):
        parent_cells[row] += shift * outputs[np.uint64(cells[row])]
    for value in range(concepts[index, SIZE] if action == ENTER else 0):
        parent_outputs = state.outputs[concepts[parent, FIRST_CELL] + value * stride :]
        value_losses, parent_losses = losses[index, value], losses[parent]
        for row in range(len(cells)):
            value_losses[row] = parent_losses[np.uint64(parent_outputs[np.uint64(parent_cells[row])]), row]


@subkernel
def _compute_cell_likelihoods(
    concept: Ints,
    action: int,
    inverse_temperature: float,
    outputs: Ints,
    cells: Ints,
    losses: Floats,
    layout: ChainLayout,
    buffers: ChainBuffers,
) -> None:
    """Fill in the relative likelihood of each value in each cell, given all other tables.

    For SAMPLE_PRIOR, it is the indicator of the cell's current value.
    """
    likelihoods = buffers.likelihoods
    for value in range(concept[SIZE]):
        value_losses = likelihoods[value]
        for cell in range(len(outputs)):
            value_losses[cell] = 0
        for row in range(len(cells) if action == SAMPLE_TABLE else 0):
            value_losses[np.uint64(cells[row])] += losses[value, row]
    for cell in range(len(outputs)):
        max_log_likelihood = -np.inf
        for value in range(concept[SIZE]):
            likelihoods[value, cell] = (
                layout.biases[value, concept[FIRST_CELL] + cell] - inverse_temperature * likelihoods[value, cell]
            )
            max_log_likelihood = max(max_log_likelihood, likelihoods[value, cell])
        for value in range(concept[SIZE]):
            is_possible = likelihoods[value, cell] > -np.inf if action == SAMPLE_TABLE else value == outputs[cell]
            likelihoods[value, cell] = is_possible * math.exp(
                max(likelihoods[value, cell] - max_log_likelihood, _MIN_LOG_RATIO) * (action == SAMPLE_TABLE)
            )


@subkernel
def _sample_hyperparameters(
    inputs: Ints,
    n_values: int,
    n_cells: int,
    hyperparameters: Floats,
    buffers: ChainBuffers,
    normals: Floats,
    uniforms: Floats,
) -> None:
    """Update each of `hyperparameters` by a preconditioned Crank-Nicolson step, with the cell values marginalized out.

    On return, `buffers.prior_probabilities` corresponds to the new hyperparameters.
    """
    log_evidence, index, previous_value = -np.inf, 0, hyperparameters[0]
    for step in range(len(hyperparameters) + 2):
        if 0 < step <= len(hyperparameters):
            index = step - 1
            previous_value = hyperparameters[index]
            step_size = 1.0 if uniforms[2 * index] < _INDEPENDENT_PROPOSAL_RATE else _LOCAL_STEP_SIZE
            hyperparameters[index] = math.sqrt(1 - step_size * step_size) * previous_value + step_size * normals[index]
        compute_grade_probabilities(inputs, n_values, hyperparameters, buffers.prior_probabilities, buffers.workspace)
        if step <= len(hyperparameters):
            proposed_log_evidence = _compute_log_evidence(n_values, n_cells, buffers)
            if proposed_log_evidence > log_evidence + math.log(uniforms[2 * index + 1] + 1e-30):
                log_evidence = proposed_log_evidence
            else:
                hyperparameters[index] = previous_value


@subkernel
def _compute_log_evidence(n_values: int, n_cells: int, buffers: ChainBuffers) -> float:
    """Return the log marginal likelihood of the hyperparameters, treating the cells as independent."""
    marginals = buffers.workspace[TAILS]
    for cell in range(n_cells):
        marginals[cell] = 0
    for value in range(n_values):
        likelihoods, probabilities = buffers.likelihoods[value], buffers.prior_probabilities[value]
        for cell in range(n_cells):
            marginals[cell] += likelihoods[cell] * probabilities[cell]
    log_evidence, product = 0.0, 1.0
    for cell in range(n_cells):
        product *= marginals[cell]
        if product < 1e-250:
            log_evidence, product = log_evidence + math.log(product), 1.0
    return log_evidence + math.log(product)


@subkernel
def _sample_cells(inputs: Ints, n_values: int, outputs: Ints, buffers: ChainBuffers, uniforms: Floats) -> None:
    """Sample each cell of `outputs` from its conditional posterior, penalizing monotonicity violations."""
    n_cells, weights = len(outputs), buffers.workspace[TAILS]
    for step in range(N_CELL_PASSES * n_cells):
        cell = step if step < n_cells else 2 * n_cells - 1 - step
        for value in range(n_values):
            weights[value] = buffers.likelihoods[value, cell] * buffers.prior_probabilities[value, cell]
        stride, quotient = 1, np.uint32(cell)
        for axis in range(len(inputs) - 1, -1, -1):
            size, direction = np.uint32(inputs[axis, INPUT_SIZE]), inputs[axis, DIRECTION]
            code, quotient = np.int64(quotient % size), np.uint32(quotient // size)
            if direction and 0 <= code - direction < size:
                for value in range(outputs[cell - direction * stride]):
                    weights[value] *= _VIOLATION_FACTOR
            if direction and 0 <= code + direction < size:
                for value in range(outputs[cell + direction * stride] + 1, n_values):
                    weights[value] *= _VIOLATION_FACTOR
            stride *= inputs[axis, INPUT_SIZE]
        for value in range(1, n_values):
            weights[value] += weights[value - 1]
        for value in range(n_values):
            if weights[value] > uniforms[step] * weights[n_values - 1]:
                outputs[cell] = value
                break
