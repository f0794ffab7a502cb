"""Boxes: conditions on a few variables that hold together. They are the pieces from which tables are built."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats
from ..variables import Variable, leaves_of

_QUANTILES = np.array([0.04, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.96])  # at which a scan cuts a number
_SCANNED_VALUES = 12  # the commonest of a nominal variable, each of which a scan sets against the rest
_RIDGE = 0.5  # information added to each cell, so that a few rows are no discovery
_NATS_PER_VALUE = 0.5  # for saying on which side a nominal value is


class BoxSide(NamedTuple):
    variable: Variable
    holds: tuple[float, ...]  # 0 or 1 for each level. Last comes the blank, with the mean unless it is a value.

    @classmethod
    def on_levels(cls, variable: Variable, holds: Floats) -> BoxSide:
        return cls(variable, (*holds.astype(float).tolist(), min(max(float(holds @ variable.shares), 1e-6), 1 - 1e-6)))

    @property
    def reads_blank(self) -> bool:
        return self.holds[-1] in (0.0, 1.0)

    @property
    def choice(self) -> float:
        """The nats that it takes to pick it from its variable's conditions."""
        n_levels = self.variable.n_levels
        if self.variable.numbers is not None or self.reads_blank:
            return math.log(max(1, n_levels - 1)) / 2
        return _NATS_PER_VALUE * (n_levels - 2)

    def negated(self) -> BoxSide:
        return BoxSide(self.variable, tuple(1 - holds for holds in self.holds))

    def by_row(self) -> Floats:
        return self.variable.by_row(np.array(self.holds, np.float32))


class Box(NamedTuple):
    conditions: tuple[BoxSide, ...]

    @property
    def leaves(self) -> frozenset[int]:
        return leaves_of([condition.variable for condition in self.conditions])

    def by_row(self) -> Floats:
        return np.asarray(np.prod([condition.by_row() for condition in self.conditions], 0))

    def wider(self) -> Iterator[Box]:
        """The boxes with some of its conditions."""
        for count in range(1, len(self.conditions)):
            yield from map(Box, combinations(self.conditions, count))


def coarse_conditions(variable: Variable) -> list[BoxSide]:
    levels = np.arange(variable.n_levels)
    if variable.numbers is not None:
        cuts = (
            levels[:-1] if len(levels) <= len(_QUANTILES) + 1 else np.searchsorted(variable.shares.cumsum(), _QUANTILES)
        )
        sides = [levels > cut for cut in np.unique(np.minimum(cuts, len(levels) - 2)) if cut >= 0]
    else:
        common = np.argsort(-variable.shares, kind="stable")[: _SCANNED_VALUES if len(levels) > 2 else len(levels) - 1]
        sides = [levels == level for level in common]
    blank = [BoxSide(variable, (0.0,) * len(levels) + (1.0,))] if variable.masses[-1] else []
    return [BoxSide.on_levels(variable, side) for side in sides] + blank


def contrast(slopes: Iterable[Floats], informations: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The interaction in a two-by-two table, and its variance. The cells come as (1, 1), (1, 0), (0, 1), (0, 0)."""
    inverses = [1 / (np.maximum(information, 0) + _RIDGE) for information in informations]
    both, first, second, neither = (slope * inverse for slope, inverse in zip(slopes, inverses, strict=True))
    return both - first - second + neither, inverses[0] + inverses[1] + inverses[2] + inverses[3]


def scan(hosts: Floats, guests: Floats, slopes: Floats, informations: Floats) -> Floats:
    """(hosts, guests): the chi-square of each two indicators' interaction, summed over the scores."""

    def cells(by_row: Floats) -> list[Floats]:
        weighted = hosts * by_row
        both, first, second = weighted @ guests.T, weighted.sum(1)[:, None], guests @ by_row
        return [both, first - both, second - both, by_row.sum() - first - second + both]

    statistics = np.zeros((len(hosts), len(guests)), np.float32)
    for slope, information in zip(slopes, informations, strict=True):
        difference, variance = contrast(cells(slope), cells(information))
        statistics += difference**2 / variance
    return statistics


def refined(host: Box, guest: BoxSide, slopes: Floats, informations: Floats) -> Box:
    """The two as one box, each condition moved to where it interacts most with the rest."""
    conditions = [*host.conditions, guest]
    rows = [condition.by_row() for condition in conditions]
    inside, last = np.prod(rows[:-1], 0), rows[-1]
    corners = np.array([inside * last, inside * (1 - last), (1 - inside) * last, (1 - inside) * (1 - last)])
    direction = contrast(corners @ slopes.T, corners @ informations.T)[0]
    direction /= np.abs(direction).max() + 1e-30
    slope, information = direction @ slopes, direction**2 @ informations
    # The corner with the fewest rows is the exception, and so the plainest to state.
    corner = int((corners @ information)[: 4 if len(conditions) == 2 else 2].argmin())
    for place in [-1] * (corner % 2) + [0] * (corner // 2):
        conditions[place], rows[place] = conditions[place].negated(), 1 - rows[place]
    for place in [*range(len(conditions))][::-1] * 2:
        if conditions[place].variable.n_levels > 2 and not conditions[place].reads_blank:
            others = np.prod(rows[:place] + rows[place + 1 :], 0)
            conditions[place] = _best_side(conditions[place], others, slope, information)
            rows[place] = conditions[place].by_row()
    return Box(tuple(conditions))


def _best_side(condition: BoxSide, others: Floats, slope: Floats, information: Floats) -> BoxSide:
    variable, held = condition.variable, np.array(condition.holds[:-1])
    inside = np.array([variable.totals(part * others)[:-1] for part in (slope, information)])
    outside = np.array([variable.totals(part)[:-1] for part in (slope, information)]) - inside
    order = np.arange(variable.n_levels)
    if variable.numbers is None:
        order = np.argsort(inside[0] / (inside[1] + _RIDGE) - outside[0] / (outside[1] + _RIDGE), kind="stable")
    below = [part[:, order].cumsum(1) for part in (inside, outside)]
    cells = np.array([side for part in below for side in (part[:, :-1], part[:, -1:] - part[:, :-1])])
    difference, variance = contrast(cells[:, 0], cells[:, 1])
    holds = np.zeros(variable.n_levels)
    holds[order[(difference**2 / variance).argmax() + 1 :]] = 1
    is_same_side = (2 * holds - 1) @ ((held - held @ variable.shares) * variable.shares) >= 0
    return BoxSide.on_levels(variable, holds if is_same_side else 1 - holds)


def best_subset(variable: Variable, slope: Floats, information: Floats) -> BoxSide:
    """The levels of a nominal variable whose rows need other points than the rest."""
    slopes, informations = variable.totals(slope)[:-1], variable.totals(information)[:-1]
    order = np.argsort(slopes / (informations + _RIDGE), kind="stable")
    below, mass = slopes[order].cumsum(), informations[order].cumsum()
    gains = below**2 / (mass + _RIDGE) + (below[-1] - below) ** 2 / (mass[-1] - mass + _RIDGE)
    holds = np.zeros(variable.n_levels)
    holds[order[gains[:-1].argmax() + 1 :]] = 1
    return BoxSide.on_levels(variable, holds if holds @ variable.shares < 0.5 else 1 - holds)


def best_step(variable: Variable, slopes: Floats, informations: Floats) -> tuple[float, Floats]:
    """Where a number's points would gain most by a jump, judged close to it: a chi-square, and the levels above it."""
    slope, information = (np.array([variable.totals(line)[:-1] for line in part]) for part in (slopes, informations))
    slope, information = (np.hstack([0 * part[:, :1], part.cumsum(1)]) for part in (slope, information))
    cuts, reach = np.arange(1, variable.n_levels), max(1, variable.n_levels // 8)
    low, high = np.maximum(cuts - reach, 0), np.minimum(cuts + reach, variable.n_levels)
    under, over = (1 / (information[:, b] - information[:, a] + _RIDGE) for a, b in ((low, cuts), (cuts, high)))
    jumps = (slope[:, high] - slope[:, cuts]) * over - (slope[:, cuts] - slope[:, low]) * under
    statistics = (jumps**2 / (under + over)).sum(0)
    return float(statistics.max()), (np.arange(variable.n_levels) > statistics.argmax()) * 1.0
