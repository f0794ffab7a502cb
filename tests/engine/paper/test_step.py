from itertools import combinations, product

import numpy as np
import pytest

from orangecontrib.hint.engine.paper import prepare_paper_examples, selection
from orangecontrib.hint.engine.paper.colouring import colour_graph
from orangecontrib.hint.engine.paper.graph import IncompatibilityGraph
from orangecontrib.hint.engine.paper.merging import compute_expected_error
from orangecontrib.hint.engine.paper.preparation import to_function
from orangecontrib.hint.engine.paper.relief import N_NEIGHBOURS, compute_relief_scores
from orangecontrib.hint.engine.paper.step import build_partition_matrix, compute_step
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from tests.engine.paper.tables import load_dataset, make_random_function


def build_dense_matrix(function):
    """Return the (rows, columns, classes) partition matrix of the bound set (0, 1) of a four-input `function`."""
    matrix = np.zeros((function.count_combinations((2, 3)), function.count_combinations((0, 1)), function.n_values))
    matrix[function.compute_column_indices((2, 3)), function.compute_column_indices((0, 1)), function.y] = (
        function.weights
    )
    return matrix


def compute_chromatic_number(edges, n):
    for k in range(1, n + 1):
        colourings = np.indices((k,) * (n - 1), np.int8).reshape(n - 1, -1)
        colourings = np.vstack([colourings, np.zeros_like(colourings[0])])
        if np.all([colourings[a] != colourings[b] for a, b in edges], axis=0).any():
            return k


def test_table_1_needs_three_four_and_five_values():
    function = to_function(prepare_paper_examples(load_dataset("table-1"), "min_complexity"), False, NULL_MONITOR)
    assert [compute_step(function, bound, None).n_values for bound in [(1, 2), (0, 2), (0, 1)]] == [3, 4, 5]


@pytest.mark.parametrize("seed", range(10))
def test_the_graph_is_that_of_the_full_matrix(seed):
    function = make_random_function(np.random.default_rng(seed), (3, 4, 2, 3), 3, 0.4)
    matrix, graph = build_dense_matrix(function), build_partition_matrix(function, (0, 1)).to_graph()
    is_known, classes = matrix.any(2), matrix.argmax(2)
    for a, b in combinations(range(12), 2):
        are_both_known, is_same_class = is_known[:, a] & is_known[:, b], classes[:, a] == classes[:, b]
        assert graph.conflicts[a, b] == graph.conflicts[b, a] == (are_both_known & ~is_same_class).sum()
        assert graph.agreements[a, b] == graph.agreements[b, a] == (are_both_known & is_same_class).sum()


@pytest.mark.parametrize("seed", range(60))
def test_small_colourings_are_proper_and_as_small_as_brute_force_finds(seed):
    rng, n = np.random.default_rng(seed), 9
    upper = np.triu(rng.random((n, n)) < rng.uniform(0.2, 0.7), 1)
    agreements = rng.integers(1, 5, (n, n))
    colours, k = colour_graph(
        IncompatibilityGraph((upper | upper.T).astype(np.int32), (agreements + agreements.T).astype(np.int32))
    )
    edges = np.argwhere(upper)
    assert all(colours[a] != colours[b] for a, b in edges)
    assert k == len(set(colours)) == compute_chromatic_number(edges, n)


def test_a_crown_graph_gets_two_colours_despite_the_greedy_pass():
    crown = [[a % 2 != b % 2 and a // 2 != b // 2 for b in range(20)] for a in range(20)]
    assert colour_graph(IncompatibilityGraph(np.array(crown, np.int32), np.eye(20, dtype=np.int32)))[1] == 2


@pytest.mark.parametrize("agreeing_column", [0, 1])
def test_an_unconstrained_column_gets_the_colour_of_the_agreeing_column(agreeing_column):
    conflicts, agreements = np.zeros((4, 4), np.int32), np.diag(np.array([1, 1, 1, 0], np.int32))
    conflicts[0, 1] = conflicts[1, 0] = agreements[2, agreeing_column] = agreements[agreeing_column, 2] = 1
    colours, _ = colour_graph(IncompatibilityGraph(conflicts, agreements))
    assert (colours[2], colours[3]) == (colours[agreeing_column], -1)


@pytest.mark.parametrize(("seed", "m"), list(product(range(6), [0.3, 4.0])))
def test_minimal_error_merges_as_the_formula_does_on_the_full_matrix(seed, m):
    function = make_random_function(np.random.default_rng(seed), (2, 3, 4, 4), 3, 0.5, noisy=True)

    def compute_cost(columns):
        cells = build_dense_matrix(function)[:, columns].sum(1)
        totals = cells.sum(1)
        return (totals * (1 - (cells + m * function.prior).max(1) / (totals + m))).sum()

    groups = [[column] for column in range(6)]
    initial_error = sum(map(compute_cost, groups))
    while len(groups) > 1:
        gain, a, b = max(
            (compute_cost(a) + compute_cost(b) - compute_cost(a + b), a, b) for a, b in combinations(groups, 2)
        )
        if gain < 0:
            break
        groups = [group for group in groups if group not in (a, b)] + [sorted(a + b)]
    step = compute_step(function, (0, 1), m)
    assert [list(np.flatnonzero(step.labels == label)) for label in range(step.n_values)] == sorted(groups)
    assert compute_expected_error(function, m) == pytest.approx(initial_error)
    assert (
        compute_expected_error(step.build_g(9), m)
        == pytest.approx(initial_error - step.gain)
        == sum(map(compute_cost, groups))
    )


@pytest.mark.parametrize(("seed", "criterion"), list(product(range(5), ["values", "complexity"])))
def test_lower_bounds_from_a_sample_do_not_change_the_choice(seed, criterion, monkeypatch):
    monkeypatch.setattr(selection, "SAMPLE_ROWS", 20)
    function = make_random_function(np.random.default_rng(seed), (2, 3, 4, 3, 3, 2), 2, 0.15)
    settings = selection.DecompositionSettings(None, criterion)
    scores = selection.score_bound_sets(function, selection.enumerate_bound_sets(function, 2), settings, NULL_MONITOR)
    best = min(
        (score for score in scores if score.is_useful), key=lambda score: selection.get_sort_key(score, settings)
    )
    assert selection.find_best_bound_set(function, settings, {}, NULL_MONITOR) == best.bound


def test_relief_equals_its_definition_with_ties_shared():
    function = make_random_function(np.random.default_rng(0), (3, 2, 4, 3), 3, 0.8)
    x, y, weights = function.get_codes(range(4), np.arange(len(function))), function.y, function.weights
    expected = np.zeros(4)
    for row, label in product(range(len(y)), range(3)):
        other_rows = np.flatnonzero((y == label) & (np.arange(len(y)) != row))
        differs = x[other_rows] != x[row]
        distances = differs.sum(1)
        nearer_weight = (distances[:, None] > distances) @ weights[other_rows]
        tied_weight = (distances[:, None] == distances) @ weights[other_rows]
        class_factor = -1 if label == y[row] else function.prior[label] / (1 - function.prior[y[row]])
        neighbour_weights = weights[other_rows] * np.clip((N_NEIGHBOURS - nearer_weight) / tied_weight, 0, 1)
        expected += weights[row] * class_factor * np.average(differs, 0, neighbour_weights)
    np.testing.assert_allclose(
        list(compute_relief_scores(function, NULL_MONITOR).values()), expected / weights.sum(), atol=1e-9
    )
