"""Short formulas over numbers, with round coefficients, that may say what a grid of intervals cannot."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from ...runtime.arrays import CODE, Codes, Floats
from ..variables import Formula, Variable

MAX_PARTS = 4
LEAST_LEVELS = 5  # of a number in an index: fewer are better told by a table
_ROUND_NUMBERS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10])
_BALANCES = (0.5, 0.7, 1, 1.4, 2)  # how much the second number of a sum spreads, over the first: more find closer fits
_SAME_UNIT = 3  # numbers whose spreads are within this factor may share a unit, and are tried with a coefficient of 1
_PLAIN_BONUS = 1.1  # by this factor another coefficient must beat a 1
_NEAR_COPY = 0.9  # the correlation from which the difference of two numbers is tried, whatever the scan says
_COMPARED_ROWS = 2000  # enough for a correlation, or for quantiles
_BINS = 12  # in which a formula is tried: more see sharper turns, and more noise


def formulas(first: Variable, second: Variable) -> Iterator[Formula]:
    """Those that join a column, or an index, with another column."""
    own = first.formula
    if own is None or own.is_product:
        parts = own.parts if own else ((first, 1.0),)
        if all(np.nanmin(part.amounts) >= 0 for part in (first, second)):
            yield Formula(True, (*parts, (second, 1.0)))
            if _is_positive(second):
                yield Formula(True, (*parts, (second, -1.0)))
            elif own is None and _is_positive(first):
                yield Formula(True, ((second, 1.0), (first, -1.0)))
    if own is None or not own.is_product:
        ratio = _spread(first) / _spread(second)
        if own is None and ratio < 1:
            first, second, ratio = second, first, 1 / ratio
        if np.isfinite(ratio) and ratio > 0:
            factors = {_round(balance * ratio) for balance in _BALANCES} | ({1.0} if ratio < _SAME_UNIT else set())
            for factor in sorted(factors):
                for sign in (-1, 1):
                    yield Formula(False, (*(own.parts if own else ((first, 1.0),)), (second, sign * factor)))


def binned_formulas(first: Variable, second: Variable) -> dict[Formula, Codes]:
    """For each formula, the bin of each row: from 1 up by its quantile, and 0 for a blank."""
    found = {}
    for formula in formulas(first, second):
        numbers = formula.numbers()
        is_known = ~np.isnan(numbers)
        some = np.sort(numbers[is_known][:: 1 + len(numbers) // _COMPARED_ROWS])
        edges = some[np.arange(_BINS) * len(some) // _BINS] if len(some) >= _BINS else some[:0]
        found[formula] = (1 + (numbers >= edges[1:, None]).sum(0, CODE)) * (is_known & bool(len(edges)))
    return found


def best_formulas(binned: Mapping[Formula, Codes], slopes: Floats, informations: Floats) -> list[Formula]:
    """The sum, and the product, along which the residuals vary most."""

    def strength(formula: Formula) -> float:
        slope, information = (
            np.array([np.bincount(binned[formula], line)[1:] for line in part]) for part in (slopes, informations)
        )
        is_plain = all(abs(factor) == 1 for _, factor in formula.parts)
        return float((slope**2 / (information + 1)).sum()) * (_PLAIN_BONUS if is_plain else 1)

    return [max(kind, key=strength) for _, kind in groupby(binned, attrgetter("is_product"))]


def near_copies(variables: Sequence[Variable]) -> list[tuple[float, Variable, Variable]]:
    """Pairs of numbers that are nearly the same, with their correlation, the closest first.

    Their difference may matter, and a prior on the points of each would shrink it away.
    """
    variables = [own for own in variables if own.numbers is not None and own.n_levels >= LEAST_LEVELS]
    if len(variables) < 2:
        return []
    places = np.array([variable.clipped[:_COMPARED_ROWS] for variable in variables])
    is_known = ~np.isnan(places)
    places = np.nan_to_num(places - np.nansum(places, 1, keepdims=True) / (is_known.sum(1, keepdims=True) + 1e-9))
    places /= np.linalg.norm(places, axis=1, keepdims=True) + 1e-30
    correlations = np.abs(np.triu(places @ places.T, 1))
    pairs = [(float(correlations[a, b]), variables[a], variables[b]) for a, b in np.argwhere(correlations > _NEAR_COPY)]
    return sorted(pairs, key=lambda pair: -pair[0])


def _is_positive(variable: Variable) -> bool:
    return variable.usual_range[0] > 0


def _spread(variable: Variable) -> np.floating:
    low, high = variable.usual_range
    return np.float64(np.nanstd(variable.clipped) * (high - low) or np.nan)


def _round(number: float) -> float:
    unit = 10 ** np.floor(np.log10(number))
    return float(f"{unit * _ROUND_NUMBERS[np.abs(np.log(_ROUND_NUMBERS * unit / number)).argmin()]:.2g}")
