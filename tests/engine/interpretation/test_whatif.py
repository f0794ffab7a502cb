from itertools import product

import numpy as np
import pytest

from orangecontrib.hint.engine.interpretation.counterfactuals import find_counterfactuals
from orangecontrib.hint.engine.interpretation.whatif import Case, trace_case
from orangecontrib.hint.engine.runtime.arrays import MISSING
from tests.engine.interpretation.builders import BINARY_FEATURES, build_hierarchy
from tests.engine.model.random_hierarchies import enumerate_input_space, evaluate_complete_row, make_random_hierarchy


def enumerate_cases(hierarchy):
    space = enumerate_input_space(hierarchy)
    return space, np.array([evaluate_complete_row(hierarchy, codes)[0][hierarchy.root.name] for codes in space])


@pytest.mark.parametrize("seed", range(4))
def test_counterfactuals_match_brute_force(seed):
    hierarchy = make_random_hierarchy(seed)
    (space, classes), fixed_name = enumerate_cases(hierarchy), hierarchy.features[0].name
    for row, target_class in product(range(0, len(space), 5), set(classes)):
        if classes[row] != target_class:
            differs = space != space[row]
            is_solution = (classes == target_class) & ~differs[:, 0] & (differs.sum(1) <= 3)
            is_solution &= differs.sum(1) == differs.sum(1).min(initial=9, where=is_solution)
            expected = {
                tuple((i, solution[i]) for i in np.flatnonzero(solution != space[row]))
                for solution in space[is_solution]
            }
            result = find_counterfactuals(
                Case.from_codes(hierarchy, space[row]), lambda outcomes, c=target_class: outcomes == c, [fixed_name]
            )
            assert result.is_complete and {change.cells for change in result.counterfactuals} == expected


def test_up_to_three_inputs_are_changed():
    hierarchy = build_hierarchy(BINARY_FEATURES, ("p", "a b", min), ("q", "c d", min), ("y", "p q", min))
    results = [
        find_counterfactuals(Case.from_codes(hierarchy, [a, 0, 0, 0]), lambda outcomes: outcomes == 1).counterfactuals
        for a in (0, 1)
    ]
    assert results == [[], [(((1, 1), (2, 1), (3, 1)), 1)]]


@pytest.mark.parametrize("seed", range(4))
def test_possible_outcomes_match_the_completions_of_missing_inputs(seed):
    hierarchy = make_random_hierarchy(seed)
    space, classes = enumerate_cases(hierarchy)
    for codes in space[::5]:
        expected = np.unique(classes[(space[:, 2:] == codes[2:]).all(1)])
        np.testing.assert_array_equal(
            trace_case(Case.from_codes(hierarchy, [MISSING, MISSING, *codes[2:]])).possible_outcomes, expected
        )
