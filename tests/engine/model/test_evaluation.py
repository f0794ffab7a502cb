import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint.engine.assembly.ordering import order_values
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.engine.runtime.arrays import MISSING
from orangecontrib.hint.engine.storage import FORMAT_VERSION, from_plain_data, to_plain_data
from tests.engine.model.random_hierarchies import enumerate_input_space, evaluate_complete_row, make_random_hierarchy


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_complete_rows_match_the_reference_evaluator(seed, sparse):
    hierarchy = make_random_hierarchy(seed, sparse=sparse)
    codes = enumerate_input_space(hierarchy)
    result = evaluate_hierarchy(hierarchy, codes)
    for row, values, probabilities in zip(codes, result.values, result.probabilities, strict=True):
        expected, distribution = evaluate_complete_row(hierarchy, row)
        assert values.tolist() == list(expected.values())
        np.testing.assert_allclose(probabilities, distribution)


@pytest.mark.parametrize("seed", range(8))
def test_missing_inputs_are_averaged_over_their_completions(seed):
    hierarchy = make_random_hierarchy(seed)
    codes = enumerate_input_space(hierarchy)[::3].copy()
    codes[np.random.default_rng(seed).random(codes.shape) < 0.4] = MISSING
    result = evaluate_hierarchy(hierarchy, codes)
    for row, values, probabilities in zip(codes, result.values, result.probabilities, strict=True):
        choices = [
            list(enumerate(feature.proportions)) if code == MISSING else [(code, 1.0)]
            for feature, code in zip(hierarchy.features, row, strict=True)
        ]
        completions = [
            (
                math.prod(prior for _, prior in assignment),
                *evaluate_complete_row(hierarchy, [code for code, _ in assignment]),
            )
            for assignment in itertools.product(*choices)
        ]
        np.testing.assert_allclose(probabilities, sum(weight * distribution for weight, _, distribution in completions))
        for concept in hierarchy.inner_concepts:
            possible_values = {node_values[concept.name] for _, node_values, _ in completions}
            assert values[hierarchy.positions[concept.name]] == (
                possible_values.pop() if len(possible_values) == 1 else MISSING
            )


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_rule_that_fires_is_the_one_for_the_inputs_values(seed, sparse):
    hierarchy = make_random_hierarchy(seed, sparse=sparse)
    codes = enumerate_input_space(hierarchy).copy()
    codes[np.random.default_rng(seed).random(codes.shape) < 0.15] = MISSING
    result = evaluate_hierarchy(hierarchy, codes)
    np.testing.assert_allclose(result.probabilities.sum(1), 1)
    for concept, rules in zip(hierarchy.concepts, result.rules.T, strict=True):
        combinations = concept.table.get_combinations().tolist()
        cells = result.values[:, [hierarchy.positions[name] for name in concept.inputs]].tolist()
        assert rules.tolist() == [combinations.index(cell) if cell in combinations else MISSING for cell in cells]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_ordering_values_keeps_the_function(seed, sparse):
    hierarchy = make_random_hierarchy(seed, sparse=sparse)
    codes = enumerate_input_space(hierarchy)
    ordered = order_values(hierarchy, codes, np.zeros(len(codes), int), np.ones(len(codes)))
    np.testing.assert_allclose(
        evaluate_hierarchy(ordered, codes).probabilities, evaluate_hierarchy(hierarchy, codes).probabilities
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_a_hierarchy_round_trips_through_pickle(sparse):
    hierarchy = make_random_hierarchy(0, sparse=sparse)
    assert pickle.loads(pickle.dumps(hierarchy)) == hierarchy


def test_a_later_format_version_is_rejected():
    with pytest.raises(InputError, match="later release"):
        from_plain_data(to_plain_data(make_random_hierarchy(0)) | {"version": FORMAT_VERSION + 1})


def test_a_table_with_an_out_of_range_output_is_rejected():
    with pytest.raises(ValueError, match="does not exist"):
        Lookup((2,), 2, np.array([0, 2]))


def test_a_sparse_root_that_lists_no_rule_can_be_pickled():
    hierarchy = make_random_hierarchy(0, sparse=True)
    root, table = hierarchy.root, hierarchy.root.table
    empty = Lookup.from_distributions(
        table.shape, table.distributions[:0], rows=table.rows[:0], fallback=table.fallback
    )
    hierarchy = replace(hierarchy, concepts=(*hierarchy.inner_concepts, replace(root, table=empty)))
    assert pickle.loads(pickle.dumps(hierarchy)) == hierarchy


def test_a_sparse_table_averages_its_listed_rules_and_leaves_the_rest_to_its_fallback():
    features = Feature("a", ("p", "q"), (0.25, 0.75)), Feature.create_uniform("b", ("p", "q"))
    fallback = np.log([[0.4, 0.6], [1, 1], [1, 1], [1, 1], [1, 1]])
    table = Lookup.from_distributions((2, 2), np.array([[1.0, 0.0]]), rows=[[0, 0]], fallback=fallback)
    hierarchy = Hierarchy(features, (Concept("y", ("no", "yes"), ("a", "b"), table),), ("y",))
    probabilities = evaluate_hierarchy(hierarchy, np.array([[MISSING, 0]])).probabilities
    np.testing.assert_allclose(probabilities, [[0.25 + 0.75 * 0.4, 0.75 * 0.6]])
