from itertools import combinations

import numpy as np
import pytest

from orangecontrib.hint.engine.tree.sums.step_functions import find_nonlinear_subsets, fit_step_function


@pytest.mark.parametrize(("seed", "size"), [(0, 2), (1, 3), (2, 4), (3, 5)])
def test_the_step_function_matches_the_brute_force_optimum(seed, size):
    rng = np.random.default_rng(seed)
    totals = rng.integers(9, size=200).astype(float)
    targets = np.sort(rng.normal(size=9))[totals.astype(int)] + rng.normal(0, 0.01, 200)

    def compute_squared_error(cuts):
        values = np.searchsorted(cuts, totals)
        return ((targets - (np.bincount(values, targets) / np.bincount(values))[values]) ** 2).sum()

    cuts, points = fit_step_function(totals, targets, np.zeros(200), np.ones(200), rng, size)
    min_error = min(map(compute_squared_error, combinations(np.arange(8) + 0.5, size - 1)))
    assert ((targets - points[np.searchsorted(cuts, totals)]) ** 2).sum() == pytest.approx(min_error)


def test_a_total_with_too_few_distinct_values_has_no_step_function():
    totals = np.arange(50) % 2.0
    assert fit_step_function(totals, totals, totals, np.ones(50), np.random.default_rng(0), 3) is None


@pytest.mark.parametrize(("n_inputs", "members"), [(5, [1, 3]), (14, [0, 4, 5, 9, 12])])
def test_the_subset_whose_total_was_rounded_scores_highest(n_inputs, members):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (n_inputs, 3000)).astype(np.float32)
    total = points[members].sum(0) / points[members].sum(0).std()
    residuals = np.clip(np.round(total / 1.3), -1, 1)
    residuals += rng.normal(0, 0.4, 3000) - np.polyfit(total, residuals, 1)[0] * total
    _, bitmask = max(find_nonlinear_subsets(points, residuals.astype(np.float32))[0])
    assert [index for index in range(n_inputs) if bitmask >> index & 1] == members
