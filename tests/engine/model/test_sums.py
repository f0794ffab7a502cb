"""Tests of sum evaluation against explicitly calculated totals."""

import math
import pickle

import numpy as np
import pytest

from orangecontrib.hint.engine.model.evaluation import encode_rows, evaluate_hierarchy
from orangecontrib.hint.engine.model.sums import Term
from tests.engine.model.loan_scorecard import COLUMNS, build_loan_scorecard

NAN = math.nan
#        home, job, age, debt, income, before, after
ROWS = [
    ([0, 0, 20, 10, 100, 5, 5], -1 + (0.5 - 0.4) + 0.8 - 0.5 + 0.0),
    ([1, 1, 40, 35, 100, 5, 6], -1 + (-0.5 + 0.0) - 0.4 + 0.5 + 0.5),
    # constant beyond the knots, even for an infinite ratio
    ([2, 0, 99, 9, 0, 5, 0], -1 + (0.0 + 0.2) + 0.8 + 1.5 - 1.0),
    ([NAN, 0, NAN, NAN, 50, NAN, 1], -1 + (0.1 + 0.7) + (0.7 * 0.8 - 0.3 * 0.4) + 0.0 + 0.0),
]


def evaluate_example_rows(link, **options):
    hierarchy = build_loan_scorecard(link)
    return evaluate_hierarchy(
        hierarchy, *encode_rows(hierarchy, COLUMNS, np.array([row for row, _ in ROWS], float)), **options
    )


def test_the_total_is_the_sum_of_the_points_and_unknown_inputs_give_their_average():
    result = evaluate_example_rows("two classes", with_points=True)
    totals = np.array([total for _, total in ROWS])
    np.testing.assert_allclose(result.totals["risk"][:, 0], totals)
    np.testing.assert_allclose(result.points["risk"].sum((1, 2)) - 1, totals)
    np.testing.assert_allclose(result.probabilities[:, 1], 1 / (1 + np.exp(-totals)))
    np.testing.assert_allclose(result.totals["debt / income"][:, 0], [0.1, 0.35, np.inf, NAN])


def test_the_thresholds_link_gives_probabilities_in_the_order_of_its_classes():
    totals, result = np.array([total for _, total in ROWS]), evaluate_example_rows("thresholds")
    above_low, above_middle = (1 / (1 + np.exp(threshold - totals)) for threshold in (-1, 1))
    np.testing.assert_allclose(result.probabilities.T, [above_middle, 1 - above_low, above_low - above_middle])
    assert result.values[:, -1].tolist() == result.probabilities.argmax(1).tolist()


def test_the_softmax_link_gives_normalized_exponentials():
    odds = np.exp(np.outer([total for _, total in ROWS], [1, -1, 0.5]))
    np.testing.assert_allclose(evaluate_example_rows("softmax").probabilities, odds / odds.sum(1, keepdims=True))


@pytest.mark.parametrize("link", ["two classes", "thresholds", "softmax"])
def test_a_scorecard_round_trips_through_pickle(link):
    assert (
        pickle.loads(pickle.dumps(build_loan_scorecard(link)))
        == build_loan_scorecard(link)
        != build_loan_scorecard(link, intercept=0)
    )


def test_n_rules_counts_cells_values_and_knots():
    assert build_loan_scorecard().n_rules == 6 + 2 + 2 + (3 + 4) + (2 + 2 + 2)


def test_a_curve_with_non_increasing_knots_is_rejected():
    with pytest.raises(ValueError, match="strictly increasing"):
        Term("curve", np.zeros((2, 1)), np.ones(2), np.array([1.0, 1.0]))
