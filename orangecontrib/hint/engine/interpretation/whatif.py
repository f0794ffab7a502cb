"""What-if analysis: evaluation of a single case at every node of a hierarchy."""

import math
from typing import NamedTuple

import numpy as np

from ..data.feature import Feature
from ..model.hierarchy import Hierarchy
from ..runtime.arrays import CODE, MISSING, Codes, Floats, Ints
from .sums.distributions import interpolate_quantiles, round_to_scale
from .sums.terms import collect_numeric_values, find_terms_by_input

_N_CANDIDATE_QUANTILES = 21  # candidate values per continuous feature
_MAX_COMPLETIONS = 2000  # combinations of the missing inputs; above this, they are sampled


class Trace(NamedTuple):
    values: Codes  # (nodes,); MISSING where the known inputs do not determine the value
    rules: Ints  # (tables,): the rule that fired, or MISSING
    probabilities: Floats
    numeric_values: dict[str, Floats]  # (scores,) for each continuous feature and each sum
    points: dict[str, Floats]  # (terms, scores) for each sum
    outcome: float  # class code or numeric prediction; NaN without a root
    possible_outcomes: Floats  # sorted distinct outcomes over the completions of the missing inputs
    is_remembered: bool

    @property
    def is_open(self) -> bool:
        return len(self.possible_outcomes) > 1


class Case(NamedTuple):
    """One row. A cell holds a continuous feature's number or NaN, or any other feature's code or MISSING."""

    hierarchy: Hierarchy
    cells: Floats

    @classmethod
    def from_codes(cls, hierarchy: Hierarchy, codes: Codes, numbers: Floats | tuple[()] = ()) -> "Case":
        cells = np.array(codes, float)
        cells[_get_continuous_indices(hierarchy)] = numbers
        return cls(hierarchy, cells)

    def get_candidate_values(self) -> list[Floats]:
        """Return the cell values to try for each feature: its codes, or rounded quantiles if it is continuous."""
        continuous_indices = set(_get_continuous_indices(self.hierarchy))
        levels = np.linspace(0, 1, _N_CANDIDATE_QUANTILES)
        return [
            np.unique(round_to_scale(f, interpolate_quantiles(f, levels)))
            if index in continuous_indices
            else np.arange(float(len(f.known_values)))
            for index, f in enumerate(self.hierarchy.features)
        ]

    def get_missing_features(self) -> list[int]:
        """Return the indices of missing features, except continuous ones whose curve has a missing-value rule."""
        hierarchy, continuous_indices = self.hierarchy, set(_get_continuous_indices(self.hierarchy))

        def is_missing(index: int, feature: Feature) -> bool:
            if index not in continuous_indices:
                return bool(self.cells[index] == MISSING)
            return math.isnan(self.cells[index]) and not any(
                r.term.has_rule_for_missing for r in find_terms_by_input(hierarchy, feature.name)
            )

        return [index for index, feature in enumerate(hierarchy.features) if is_missing(index, feature)]

    def predict_outcomes(self, rows: Floats) -> Floats:
        """Return the class code or numeric prediction for each of `rows`, which have the format of `cells`."""
        from ..model.evaluation import evaluate_hierarchy  # widget discovery must not load Numba

        evaluation = evaluate_hierarchy(self.hierarchy, *_encode_cells(self.hierarchy, rows), n_jobs=1)
        return evaluation.target_values if self.hierarchy.gives_amounts else evaluation.values[:, -1].astype(float)


def trace_case(case: Case) -> Trace:
    from ..model.evaluation import evaluate_hierarchy

    hierarchy, row = case.hierarchy, case.cells[None]
    codes, numbers = _encode_cells(hierarchy, row)
    evaluation = evaluate_hierarchy(hierarchy, codes, numbers, n_jobs=1, with_points=True)
    return Trace(
        evaluation.values[0],
        evaluation.rules[0],
        evaluation.probabilities[0],
        {name: values[0] for name, values in collect_numeric_values(hierarchy, numbers, evaluation.totals).items()},
        {name: points[0] for name, points in evaluation.points.items()},
        float(case.predict_outcomes(row)[0]) if hierarchy.root else np.nan,
        np.unique(case.predict_outcomes(_enumerate_completions(case))) if hierarchy.root else np.empty(0),
        bool((evaluation.remembered_row_indices != MISSING).any()),
    )


def _enumerate_completions(case: Case) -> Floats:
    """Return rows that fill the missing inputs of `case` with all combinations of candidates, or with a sample."""
    missing_indices = case.get_missing_features()
    if not missing_indices:
        return case.cells[None]
    candidates = case.get_candidate_values()
    sizes = [len(candidates[index]) for index in missing_indices]
    if not all(sizes):
        return case.cells[None]
    rng, selections, n_combinations = np.random.default_rng(0), [], math.prod(sizes)
    for position, size in enumerate(sizes):
        is_sampled = n_combinations > _MAX_COMPLETIONS
        selections.append(
            rng.integers(size, size=_MAX_COMPLETIONS)
            if is_sampled
            else np.arange(n_combinations) // math.prod(sizes[:position]) % size
        )
    rows = np.tile(case.cells, (len(selections[0]), 1))
    for index, selection in zip(missing_indices, selections, strict=True):
        rows[:, index] = candidates[index][selection]
    return rows


def _get_continuous_indices(hierarchy: Hierarchy) -> list[int]:
    return [hierarchy.positions[feature.name] for feature in hierarchy.continuous_features]


def _encode_cells(hierarchy: Hierarchy, rows: Floats) -> tuple[Codes, Floats]:
    """Convert `rows` of cells to the `codes` and `numbers` of `evaluate_hierarchy`."""
    codes, indices = rows.copy(), _get_continuous_indices(hierarchy)
    for index, feature in zip(indices, hierarchy.continuous_features, strict=True):
        missing_code = len(feature.values) - 1 if feature.missing_is_value else MISSING
        intervals = np.searchsorted(feature.cuts or (), rows[:, index], "right")
        codes[:, index] = np.where(np.isnan(rows[:, index]), missing_code, intervals)
    return codes.astype(CODE), rows[:, indices]
