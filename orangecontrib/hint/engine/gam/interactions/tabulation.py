"""Turning boxes, and other terms over a few variables, into one table with few values."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...data.intervals import compute_mid_ranks
from ...inputs.clustering import cluster_columns
from ...runtime.arrays import MISSING, Floats, Ints
from ..regression import Block, Regression
from ..variables import Grid, Variable
from .boxes import BoxSide

MAX_VALUES = 16  # of a table: Orange's Tree takes no more
_MAX_JOINED_CELLS = 64  # up to which the boxes of a smaller concept are put into the table of a larger one
_MAX_CELLS = 600  # past which the boxes over one set of variables make several tables
_VALUE_PRICE = 1.5  # nats that another value must keep: higher gives plainer tables
_CURVE_INTERVALS = 5  # at least, in which a table reads a number whose own curve it takes in
_LEAST_CURVATURE = 0.001  # of a row, even where all are sure
_EMPTY_CELL = 0.01  # information that a cell without rows counts for, so that it joins the nearest value


def bundles(blocks: Sequence[Block]) -> list[list[Block]]:
    """The boxes for each table. One over the variables of a wider box goes with it, if the table stays small."""
    found: list[list[Block]] = []
    for block in sorted(blocks, key=lambda block: -len(block.owner.leaves)):
        leaves = block.owner.leaves
        for bundle in sorted(found, key=lambda bundle: n_cells([*bundle, block]) / n_cells(bundle)):
            whole, size = bundle[0].owner.leaves, n_cells([*bundle, block])
            if leaves <= whole and size <= max(n_cells(bundle), _MAX_CELLS if leaves == whole else _MAX_JOINED_CELLS):
                bundle.append(block)
                break
        else:
            found.append([block])
    return found


def n_cells(blocks: Sequence[Block], members: Sequence[Variable] = ()) -> int:
    return math.prod(int(axis.max()) + 1 for axis in _axes(blocks, members).values())


def tabulate(model: Regression, blocks: Sequence[Block], members: Mapping[Variable, Floats] | None = None) -> Grid:
    """A table whose values stand for the points of these boxes, and for the (scores, rows) points of `members`."""
    members = members or {}
    axes = _axes(blocks, list(members))
    shape = [int(axis.max()) + 1 for axis in axes.values()]

    def along(variable: Variable, by_level: Floats) -> Floats:
        """The mean at each place of the variable's axis, to be broadcast over the grid."""
        if variable not in axes and variable.grid:  # a pair, whose two variables have axes of their own
            spots = (
                np.minimum(np.arange(axes[own].max() + 1), own.n_levels - 1).reshape(
                    [-1 if other is own else 1 for other in axes]
                )
                for own in variable.grid.inputs
            )
            return np.asarray(by_level[variable.grid.outputs[tuple(spots)]])
        places, masses = axes[variable] - MISSING, variable.masses + 1e-9
        means = np.bincount(places, by_level * masses)[1:] / np.bincount(places, masses)[1:]
        return means.reshape([-1 if other is variable else 1 for other in axes])

    points = np.zeros((model.loss.n_scores, *shape))
    for block in blocks:
        inside = math.prod(along(variable, np.array(holds)) for variable, holds in block.owner.conditions)
        points += np.multiply.outer(block.coefficients[:, 0], inside)
    for member, lines in members.items():
        points += [along(member, member.totals(line * member.weights) / (member.masses + 1e-9)) for line in lines]
    places = np.array([axis[variable.codes] for variable, axis in axes.items()])
    is_known = (places != MISSING).all(0)
    cells = np.ravel_multi_index(tuple(places[:, is_known]), shape)
    information = np.array([np.bincount(cells, line[is_known], math.prod(shape)) for line in with_floor(model)])
    values = few_values(points.reshape(len(points), -1).T, information.T + _EMPTY_CELL, _VALUE_PRICE)
    grid = Grid(tuple(axes), tuple(axes.values()), values.reshape(shape))
    return _without_pairs(grid if members else _compacted(grid))


def _compacted(grid: Grid) -> Grid:
    """Without the places, and the inputs, that make no difference to the value."""
    outputs, axes = grid.outputs, []
    for slot, axis in enumerate(grid.axes):
        slices = np.moveaxis(outputs, slot, 0).reshape(outputs.shape[slot], -1)
        is_new = np.append(True, np.diff(slices, axis=0).any(1))
        is_new[axis[-1]] |= axis[-1] != MISSING and is_new.sum() > 1
        outputs = outputs.compress(is_new, slot)
        axes.append(np.append(is_new.cumsum() - 1, MISSING)[axis])
    kept = [slot for slot, size in enumerate(outputs.shape) if size > 1] or [0]
    shape = [outputs.shape[slot] for slot in kept]
    return Grid(tuple(grid.inputs[slot] for slot in kept), tuple(axes[slot] for slot in kept), outputs.reshape(shape))


def _without_pairs(grid: Grid) -> Grid:
    """A pair's combinations, grouped by their axis, are a table: the whole one, or one below it."""
    inputs, axes = list(grid.inputs), list(grid.axes)
    for slot, (variable, axis) in enumerate(zip(grid.inputs, grid.axes, strict=True)):
        if variable.is_pair and variable.grid:
            lower = variable.grid._replace(outputs=axis[variable.grid.outputs])
            if len(inputs) == 1:
                return lower._replace(outputs=grid.outputs[lower.outputs])
            inputs[slot], axes[slot] = Variable.of_grid(lower), np.append(np.arange(axis.max() + 1), MISSING)
    return Grid(tuple(inputs), tuple(axes), grid.outputs)


def with_floor(model: Regression) -> Floats:
    """What a change in each row's points costs. The curvature alone would let the points of sure rows go anywhere."""
    weights = model.loss.weights
    return np.asarray(model.curvature + weights * (model.curvature.mean() / weights.mean() + _LEAST_CURVATURE))


def _axes(blocks: Sequence[Block], members: Sequence[Variable]) -> dict[Variable, Ints]:
    conditions: dict[Variable, list[BoxSide]] = {member: [] for member in members}
    whole = set(members)
    for block in blocks:
        for condition in block.owner.conditions:
            conditions.setdefault(condition.variable, []).append(condition)
    for pair in [variable for variable in conditions if variable.is_pair]:
        if members or any(other is not pair and other.leaves & pair.leaves for other in conditions):
            # Another box reads one of the two, so the table must read both in full.
            del conditions[pair]
            whole.update(pair.grid.inputs if pair.grid else ())
            conditions |= {own: conditions.get(own, []) for own in sorted(whole, key=lambda own: min(own.leaves))}
    order = list(conditions) if members else sorted(conditions, key=lambda variable: min(variable.leaves))
    return {variable: _axis(variable, conditions[variable], variable in whole) for variable in order}


def _axis(variable: Variable, conditions: Sequence[BoxSide], is_whole: bool) -> Ints:
    """The levels that no condition tells apart share a place. A whole variable also keeps what its own points need."""
    lines = [np.array(condition.holds[:-1]) for condition in conditions]
    if is_whole:
        is_fine = variable.numbers is not None and variable.n_levels > 2 * _CURVE_INTERVALS
        quantiles = (compute_mid_ranks(variable.shares) * _CURVE_INTERVALS).astype(int)
        lines.append(quantiles if is_fine else np.arange(variable.n_levels))
    if variable.numbers is None:
        kinds: dict[tuple[float, ...], int] = {}
        places = np.array([kinds.setdefault(kind, len(kinds)) for kind in zip(*lines, strict=True)])
    else:
        places = np.append(0, np.diff(lines).any(0).cumsum())
    has_blank = any(condition.reads_blank for condition in conditions)
    return np.append(places, places.max() + 1 if has_blank else MISSING)


def few_values(points: Floats, information: Floats, price: float) -> Ints:
    """Group cells, (cells, scores), with similar points. Each group costs `price` nats."""
    best, least = np.zeros(len(points), int), math.inf
    for n_values in range(2, min(MAX_VALUES, len(points)) + 1):
        if price * n_values >= least:
            break
        values, centres = cluster_columns(points[..., None], information, n_values, int(information.sum(1).argmax()))
        if (cost := (information * (points - centres[values, :, 0]) ** 2).sum() / 2 + price * n_values) < least:
            best, least = values, cost
    return np.unique(best, return_inverse=True)[1]
