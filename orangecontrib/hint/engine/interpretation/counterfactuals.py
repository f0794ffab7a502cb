"""Counterfactual search: the smallest changes to a case that produce a requested outcome."""

from collections.abc import Callable, Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Flags, Floats, Ints
from .whatif import Case

MAX_CHANGED_FEATURES = 3
_MAX_CELLS = 3_000_000  # candidate rows × nodes for each number of changes; keeps a search to about a second
_MAX_ROWS = 100_000
_MAX_RESULTS = 50


class Counterfactual(NamedTuple):
    cells: tuple[tuple[int, float], ...]  # (feature index, new cell value) of each change
    outcome: float


class CounterfactualResult(NamedTuple):
    counterfactuals: list[Counterfactual]  # sorted by distance; all change the same number of features
    is_complete: bool  # False if the candidates were subsampled


def find_counterfactuals(
    case: Case,
    matches_goal: Callable[[Floats], Flags],
    fixed: Collection[str] = (),
    max_changes: int = MAX_CHANGED_FEATURES,
) -> CounterfactualResult:
    """Find the changes of the fewest features, at most `max_changes`, whose outcomes satisfy `matches_goal`.

    `max_changes` must not exceed `MAX_CHANGED_FEATURES`. Features named in `fixed` are not changed. Of counterfactuals
    that differ only in how far they move continuous features, the nearest is returned.
    """
    features, cells, distances = _enumerate_steps(case, fixed)
    is_continuous = np.isin(
        features, [case.hierarchy.positions[feature.name] for feature in case.hierarchy.continuous_features]
    )
    directions = np.where(is_continuous, cells > case.cells[features], cells)
    max_rows, is_complete = min(_MAX_ROWS, _MAX_CELLS // max(len(case.hierarchy.nodes), 1)), True
    for n_changes in range(1, min(max_changes, len(set(features))) + 1):
        n_steps = max(n_changes, int((max_rows * (1, 2, 6)[n_changes - 1]) ** (1 / n_changes)))
        is_complete &= n_steps >= len(features)
        steps = np.sort(_order_coarse_to_fine(features, cells)[:n_steps]).tolist()
        candidates = np.array(list(combinations(steps, n_changes)), int).reshape(-1, n_changes)
        candidates = candidates[(np.diff(features[candidates]) > 0).all(1)]
        candidates = candidates[np.argsort(distances[candidates].sum(1), kind="stable")]
        rows = np.tile(case.cells, (len(candidates), 1))
        np.put_along_axis(rows, features[candidates], cells[candidates], 1)
        outcomes, results = case.predict_outcomes(rows), dict[bytes, Counterfactual]()
        for row in np.flatnonzero(matches_goal(outcomes)):
            step_indices = candidates[row]
            change = Counterfactual(
                tuple(zip(features[step_indices].tolist(), cells[step_indices].tolist(), strict=True)),
                float(outcomes[row]),
            )
            class_key = () if case.hierarchy.gives_amounts else outcomes[row]
            results.setdefault(np.r_[features[step_indices], directions[step_indices], class_key].tobytes(), change)
            if len(results) == _MAX_RESULTS:
                break
        if results:
            return CounterfactualResult(list(results.values()), is_complete)
    return CounterfactualResult([], is_complete)


def _enumerate_steps(case: Case, fixed: Collection[str]) -> tuple[Ints, Floats, Floats]:
    """Return the feature index, new cell value and distance of each single-feature change.

    The distance is approximately the change in quantile level for a known continuous value, and 1 otherwise.
    """
    hierarchy, steps = case.hierarchy, []
    assert hierarchy.root is not None
    continuous_names = {feature.name for feature in hierarchy.continuous_features}
    for index, (feature, candidates) in enumerate(zip(hierarchy.features, case.get_candidate_values(), strict=True)):
        if feature.name in hierarchy.root.leaves and feature.name not in fixed:
            current_value = case.cells[index]
            distances = np.ones(len(candidates))
            if feature.name in continuous_names and not np.isnan(current_value):
                levels = np.linspace(0, 1, len(candidates))
                distances = np.abs(levels - np.interp(current_value, candidates, levels))
            steps += [
                (index, cell, distance)
                for cell, distance in zip(candidates, distances, strict=True)
                if cell != current_value
            ]
    features, cells, distances = np.array(steps).reshape(-1, 3).T
    return features.astype(int), cells, distances


def _order_coarse_to_fine(features: Ints, cells: Floats) -> Ints:
    """Order the steps so that each prefix spreads over all features: extreme values first, then by bisection."""
    starts, ends = np.searchsorted(features, features), np.searchsorted(features, features, "right")
    indices = np.arange(len(cells)) - starts
    coarseness = np.where((indices == 0) | (indices == ends - starts - 1), len(cells), indices & -indices)
    return np.argsort(-coarseness, kind="stable")
