"""Tests of implicants, value order, input weights and monotonicity violations."""

import itertools

import numpy as np
import pytest

from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.interpretation.implicants import find_implicants
from orangecontrib.hint.engine.interpretation.monotonicity import find_monotonicity_violations
from orangecontrib.hint.engine.interpretation.rule_formatting import format_values
from orangecontrib.hint.engine.interpretation.scales import get_display_order, get_input_value_order
from orangecontrib.hint.engine.interpretation.weights import compute_input_weights
from orangecontrib.hint.engine.model.hierarchy import Concept
from orangecontrib.hint.engine.model.lookup import Lookup
from tests.engine.interpretation.builders import build_hierarchy, build_monk_1, build_single_table
from tests.engine.model.random_hierarchies import make_random_hierarchy


@pytest.mark.parametrize("seed", range(25))
def test_implicants_form_an_exact_irredundant_cover(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 5, rng.integers(1, 5)))
    cells = list(itertools.product(*map(range, shape)))
    table = build_single_table(shape, [(sum(cell) + (rng.random() < 0.2)) // 3 for cell in cells]).concepts[0].table
    rules = find_implicants(table)
    covered_cells = [[cells.index(cell) for cell in itertools.product(*rule.conditions)] for rule in rules]
    cover_counts = np.bincount(np.concatenate(covered_cells), minlength=len(cells))
    assert cover_counts.all()
    for rule, rule_cells in zip(rules, covered_cells, strict=True):
        assert rule.cells.tolist() == rule_cells
        assert set(table.outputs[rule_cells]) == {rule.output}
        assert cover_counts[rule_cells].min() == 1


def test_an_or_has_three_implicants():
    assert len(find_implicants(build_monk_1().root.table)) == 3


def test_incompressible_tables_have_no_implicants():
    assert find_implicants(make_random_hierarchy(0, sparse=True).root.table) is None
    parity = np.indices((2,) * 10).sum(0).ravel() % 2
    assert find_implicants(build_single_table((2,) * 10, parity).concepts[0].table) is None


@pytest.mark.parametrize(
    ("labels", "cuts", "values", "text"),
    [
        (("high", "low", "med", "very high"), None, [0, 1, 2], "low … high"),
        (("high", "low", "med", "very high"), None, [0, 1, 3], "not med"),
        (("high", "low", "med", "very high"), None, [0, 1, 2, 3], "*"),
        (("blue", "green", "pink", "red", "tan"), None, [0, 1, 2], "blue, green, pink"),
        (("< 1", "1 – 2", "2 – 3", "≥ 3"), (1, 2, 3), [0, 1], "< 2"),
        (("< 1", "1 – 2", "2 – 3", "≥ 3"), (1, 2, 3), [1, 2], "1 – 3"),
        (("< 1", "1 – 2", "2 – 3", "≥ 3"), (1, 2, 3), [1, 2, 3], "≥ 1"),
    ],
)
def test_ranges_follow_the_natural_order_of_the_values(labels, cuts, values, text):
    assert format_values(Feature("x", labels, (0.25,) * len(labels), cuts), values) == text


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_weights_of_the_published_table(seed):
    rules = {"above": "11223", "normal": "11223", "below": "23333"}
    features = {"ownership": range(5), "suitab": tuple(rules)}
    hierarchy = build_hierarchy(
        features,
        ("present", "ownership suitab", lambda ownership, suitability: rules[suitability][ownership]),
        seed=seed,
    )
    assert compute_input_weights(hierarchy.root).round(1).tolist() == [61.5, 38.5]


def test_xor_inputs_have_equal_weights_and_an_unused_input_has_zero():
    hierarchy = build_hierarchy(dict.fromkeys("abc", (0, 1)), ("y", "a b c", lambda a, b, c: a ^ b))
    assert compute_input_weights(hierarchy.root).tolist() == [50, 50, 0]


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_a_single_monotonicity_violation_is_found(seed):
    def build_table(violating_cell):
        function = lambda a, b, c: 0 if (a, b, c) == violating_cell else (a + b + c) // 2  # noqa: E731
        return build_hierarchy(dict.fromkeys("abc", range(4)), ("y", "a b c", function), seed=seed)

    monotone, nonmonotone = build_table(None), build_table((2, 2, 1))
    assert find_monotonicity_violations(monotone, monotone.root) == {}
    (rule,) = find_monotonicity_violations(nonmonotone, nonmonotone.root)
    codes = nonmonotone.root.table.get_combinations()[rule]
    assert [feature.values[code] for feature, code in zip(nonmonotone.features, codes, strict=True)] == ["2", "2", "1"]


def test_a_table_without_a_trend_has_no_violations():
    hierarchy = build_monk_1()
    assert find_monotonicity_violations(hierarchy, hierarchy["c1"]) == {}


def test_values_follow_the_users_order_and_else_their_effect():
    assert get_display_order(Feature.create_uniform("x", ("high", "medium", "low"))) == [0, 1, 2]
    assert get_display_order(Feature.create_uniform("x", ("high", "low", "medium"))) == [1, 2, 0]
    grades = Feature.create_uniform("x", ("gut", "mittel", "schlecht", "sehr gut"))
    concept = Concept("y", ("0", "1", "2", "3"), ("x",), Lookup((4,), 4, np.array([2, 1, 0, 3])))
    order = get_input_value_order(concept, 0, grades)
    assert [grades.values[code] for code in order] == ["schlecht", "mittel", "gut", "sehr gut"]
