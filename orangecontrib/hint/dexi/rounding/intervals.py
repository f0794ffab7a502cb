"""Discretization of the numeric inputs of sums for export."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...engine.data.feature import Feature
from ...engine.data.intervals import compute_quantile_cuts, format_interval_labels
from ...engine.dataset import Column
from ...engine.interpretation.sums.distributions import interpolate_quantiles
from ...engine.interpretation.sums.formatting import MISSING_LABEL
from ...engine.interpretation.sums.terms import find_terms_by_input
from ...engine.model.hierarchy import Hierarchy
from ...engine.model.sums import Sum
from ...engine.runtime.arrays import Floats, Ints
from ..limits import MIN_CUT_GAP

_N_GRID_POINTS = 1000
_MAX_INTERVALS = 96  # two such inputs still fit within MAX_TABLE_RULES
_N_BISECTION_STEPS = 64  # enough to narrow a grid interval to adjacent floats


class Discretization(NamedTuple):
    """A numeric feature with refined cuts."""

    feature: Feature
    centers: Floats  # a representative number for each value; NaN for the missing value
    is_read_by_value: bool  # whether a table or a "values" term needs the feature's original intervals


def compute_effect_scale(hierarchy: Hierarchy, name: str, values: Floats) -> Floats:
    """Transform `values` of node `name` monotonically, so that equal steps have about equal effects on its sums."""
    terms = [(usage.owner.sum.link, usage.term) for usage in find_terms_by_input(hierarchy, name)]
    if terms and all(term.form in ("curve", "values") for _, term in terms):
        scale = np.zeros(len(values))
        for _, term in terms:
            if term.knots is not None:
                step_sizes = np.linalg.norm(np.diff(term.points[: len(term.knots)], axis=0), axis=1)
                scale += np.interp(values, term.knots, np.r_[0, step_sizes.cumsum()])
        return scale
    is_ratio = any(link == "product" for link, _ in terms)
    return compute_symmetric_log(values) if is_ratio else values


def compute_symmetric_log(values: Floats) -> Floats:
    """Return arcsinh(`values` / s), where s is the 5% quantile of the finite nonzero magnitudes."""
    magnitudes = np.abs(values[np.isfinite(values) & (values != 0)])
    return np.asarray(np.arcsinh(values / (np.quantile(magnitudes, 0.05) if len(magnitudes) else 1)))


def refine_discretization(hierarchy: Hierarchy, feature: Feature, column: Column, n_grades: int) -> Discretization:
    """Cut `feature` into about `n_grades` intervals, narrowest where its effect is steep and its density is high.

    The original cuts are retained if a table or a "values" term uses them. The only input of a classifying sum is cut
    at the decision boundaries instead.
    """
    usages = find_terms_by_input(hierarchy, feature.name)
    is_read_by_value = any(usage.term.form == "values" for usage in usages)
    is_read_by_value |= any(feature.name in concept.inputs for concept in hierarchy.tables)
    quantiles = interpolate_quantiles(feature, (np.arange(_N_GRID_POINTS) + 0.5) / _N_GRID_POINTS)
    if len(usages) == len(usages[0].owner.inputs) == 1 and usages[0].owner.values:
        cuts = _find_decision_boundaries(usages[0].owner.sum)
    else:
        unique_values = np.unique(np.r_[quantiles, feature.cuts or ()])
        step_sizes = np.diff(compute_effect_scale(hierarchy, feature.name, unique_values), prepend=np.nan)
        # Between equally weighted quantiles, the exponent 2/3 minimizes the squared quantization error. An index needs
        # finer intervals, since it may be a small difference of large numbers.
        is_index_input = any(usage.owner.sum.is_index for usage in usages)
        n_intervals = min(2 * n_grades, _MAX_INTERVALS) if is_index_input else n_grades
        cuts = compute_quantile_cuts(unique_values, np.nan_to_num(step_sizes) ** (2 / 3) + 1e-12, n_intervals)
    cuts = _drop_close_cuts(cuts, (feature.cuts or ()) if is_read_by_value else ())
    codes = np.searchsorted(cuts, quantiles, "right")
    counts = np.bincount(codes, minlength=len(cuts) + 1)
    edges = np.array([np.nextafter(cuts[0], -np.inf), *cuts, cuts[-1]] if cuts else [0, 0])
    means = np.bincount(codes, quantiles, len(counts)) / np.maximum(counts, 1)
    centers = np.where(counts > 0, means, edges[:-1] / 2 + edges[1:] / 2)
    labels, weights = format_interval_labels(cuts, column.show), counts + 0.1
    has_missing = (
        feature.missing_is_value or not is_read_by_value or any(usage.term.has_rule_for_missing for usage in usages)
    )
    if has_missing:
        labels, centers, weights = (*labels, MISSING_LABEL), np.r_[centers, np.nan], np.r_[weights, weights.mean()]
    fine_feature = replace(
        feature, values=labels, proportions=tuple(weights / weights.sum()), cuts=cuts, missing_is_value=has_missing
    )
    return Discretization(fine_feature, centers, is_read_by_value)


def _drop_close_cuts(cuts: tuple[float, ...], required_cuts: tuple[float, ...]) -> tuple[float, ...]:
    """Return `required_cuts` and those `cuts` that are at least `MIN_CUT_GAP` from all selected cuts, sorted."""
    selected_cuts = list(required_cuts)
    for cut in cuts:
        if all(abs(cut - other) >= MIN_CUT_GAP for other in selected_cuts):
            selected_cuts.append(cut)
    return tuple(sorted(selected_cuts))


def _find_decision_boundaries(table: Sum) -> tuple[float, ...]:
    """Return the inputs at which the class of a single-curve sum changes, by grid search and bisection."""
    (term,) = table.terms
    assert term.knots is not None

    def predict_classes(values: Floats) -> Ints:
        return table.predict_classes(table.intercept + term.interpolate_points(values))

    n_knots = len(term.knots)
    grid = np.interp(np.linspace(0, n_knots - 1, n_knots * _N_GRID_POINTS), np.arange(n_knots), term.knots)
    change_indices = np.flatnonzero(np.diff(predict_classes(grid)))
    low, high = grid[change_indices], grid[change_indices + 1]
    for _ in range(_N_BISECTION_STEPS):
        middle = low / 2 + high / 2
        is_below = predict_classes(middle) == predict_classes(low)
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return tuple(high.tolist())
