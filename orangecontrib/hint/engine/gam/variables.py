"""What a scorecard can give points for: a column, an index over columns, or a table over other variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import MISSING, Floats, Ints

_INDEX_LEVELS = 255  # as many as a column has
_OUTLIERS = 0.005  # share of the rows at each end past which a line is level, so that a wild number has no wild say


class Formula(NamedTuple):
    """Σ coefficient × column, or as a product, Π column ^ coefficient."""

    is_product: bool
    parts: tuple[tuple[Variable, float], ...]

    def numbers(self) -> Floats:
        with np.errstate(all="ignore"):
            if self.is_product:
                return np.asarray(np.prod([part.amounts**power for part, power in self.parts], 0))
            return np.asarray(np.sum([part.amounts * factor for part, factor in self.parts], 0))


class Grid(NamedTuple):
    """A table. Each input is read through a map from its levels, and last from a blank, to places on an axis."""

    inputs: tuple[Variable, ...]
    axes: tuple[Ints, ...]  # a blank that maps to MISSING is averaged out
    outputs: Ints  # an axis for each input

    def memberships(self) -> Floats:
        """(values, rows): how likely each value is. Only a missing input leaves it open."""
        places = np.array([axis[variable.codes] for variable, axis in zip(self.inputs, self.axes, strict=True)])
        one_hot = np.eye(self.outputs.max() + 1, dtype=np.float32)[self.outputs]
        memberships = one_hot[tuple(places)]
        open_rows = np.flatnonzero((places == MISSING).any(0))
        patterns, members = np.unique(places[:, open_rows], axis=1, return_inverse=True)
        shares = [
            own.shares_on(axis, size)
            for own, axis, size in zip(self.inputs, self.axes, self.outputs.shape, strict=True)
        ]
        joint = np.ones((patterns.shape[1], 1), np.float32)
        for own, pattern in zip(shares, patterns, strict=True):
            by_place = np.vstack([np.eye(len(own)), own]).astype(np.float32)
            joint = (joint[:, :, None] * by_place[pattern][:, None]).reshape(len(joint), joint.shape[1] * len(own))
        memberships[open_rows] = (joint @ one_hot.reshape(-1, one_hot.shape[-1]))[members.ravel()]
        return np.asarray(memberships.T)


@dataclass(eq=False)
class Variable:
    """Its levels are a nominal column's values, a number's fine intervals, or a table's values."""

    codes: Ints  # (rows,): the level, or MISSING
    n_levels: int
    weights: Floats  # (rows,)
    numbers: Floats | None = None  # (rows,), if it is numeric
    column: int | None = None
    formula: Formula | None = None
    grid: Grid | None = None
    name: str | None = None  # of a group that the user asked for
    is_pair: bool = False
    direction: int = 0  # in which its points must go, level after level

    @classmethod
    def of_formula(cls, formula: Formula) -> Variable:
        numbers, weights = formula.numbers(), formula.parts[0][0].weights
        known = np.sort(numbers[~np.isnan(numbers)])
        edges = np.unique(known[np.arange(1, _INDEX_LEVELS) * len(known) // _INDEX_LEVELS]) if len(known) else known
        edges = edges[edges > known.min(initial=np.inf)]
        codes = np.where(np.isnan(numbers), MISSING, np.searchsorted(edges, numbers, "right"))
        return cls(codes, len(edges) + 1, weights, numbers, formula=formula)

    @classmethod
    def of_grid(cls, grid: Grid, name: str | None = None) -> Variable:
        memberships = grid.memberships()
        codes = np.where(memberships.max(0) > 1 - 1e-5, memberships.argmax(0), MISSING)
        return cls(
            codes,
            len(memberships),
            grid.inputs[0].weights,
            grid=grid,
            name=name,
            direction=int(any(own.direction for own in grid.inputs)),
        )

    @classmethod
    def of_pair(cls, first: Variable, second: Variable) -> Variable:
        """With a level for each combination of theirs."""
        axes = tuple(np.append(np.arange(own.n_levels), MISSING) for own in (first, second))
        cells = np.arange(first.n_levels * second.n_levels).reshape(first.n_levels, -1)
        codes = np.where(
            (first.codes == MISSING) | (second.codes == MISSING), MISSING, cells[first.codes, second.codes]
        )
        return cls(codes, cells.size, first.weights, grid=Grid((first, second), axes, cells), is_pair=True)

    @property
    def amounts(self) -> Floats:
        """`numbers`, where it is known to be numeric."""
        assert self.numbers is not None
        return self.numbers

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        finite = self.amounts[np.isfinite(self.amounts)]
        if not len(finite):
            return 0.0, 0.0
        ends = np.round(np.array([0, _OUTLIERS, 1 - _OUTLIERS, 1]) * (len(finite) - 1)).astype(int)
        least, low, high, most = np.sort(finite)[ends].tolist()
        return (low, high) if low < high else (least, most)

    @cached_property
    def clipped(self) -> Floats:
        """Its finite numbers without the outliers, scaled from 0 to 1."""
        low, high = self.usual_range
        return np.asarray((np.clip(self.amounts, low, high) / 2 - low / 2) / (high / 2 - low / 2 or 1.0))

    @cached_property
    def leaves(self) -> frozenset[int]:
        """The columns below it."""
        if self.column is not None:
            return frozenset([self.column])
        return leaves_of(self.grid.inputs if self.grid else [part for part, _ in (self.formula or ((), ()))[1]])

    @cached_property
    def masses(self) -> Floats:
        """The weight of the rows at each level, and last of the blanks."""
        return self.totals(self.weights)

    @cached_property
    def shares(self) -> Floats:
        """Of each level among the rows in which it is known."""
        return np.asarray((self.masses[:-1] + 1e-9) / (self.masses[:-1] + 1e-9).sum())

    @cached_property
    def _places(self) -> Ints:
        return np.where(self.codes == MISSING, self.n_levels, self.codes).astype(np.intp)

    def totals(self, by_row: Floats) -> Floats:
        """The sum at each level, and last over the blanks."""
        return np.bincount(self._places, by_row, self.n_levels + 1).astype(float)

    def by_row(self, by_level: Floats) -> Floats:
        """From (..., levels + 1), with the blank last, to (..., rows)."""
        return np.take(by_level, self._places, -1)

    def shares_on(self, axis: Ints, size: int) -> Floats:
        """The share of the rows at each place of a grid's axis."""
        totals = np.bincount(axis - MISSING, self.masses + 1e-9, size + 1)[1:]
        return np.asarray(totals / totals.sum())


def leaves_of(variables: Sequence[Variable]) -> frozenset[int]:
    return frozenset().union(*(variable.leaves for variable in variables))
