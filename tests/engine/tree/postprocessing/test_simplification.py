"""Tests of each simplification step, on a tree that needs only that step."""

from itertools import product

import numpy as np
import pytest

from orangecontrib.hint.engine.tree.objective.structure import ROOT, SoftConcept, Tree
from orangecontrib.hint.engine.tree.postprocessing.discretization import round_tables
from orangecontrib.hint.engine.tree.postprocessing.simplification import _merge_values, simplify_tree
from tests.engine.tree.test_stages import INPUT_SPACE, compute_distribution, make_random_tree


def make_concept(inputs, shape, function, size=3, name=None):
    outputs = np.reshape([int(function(*cell)) for cell in product(*map(range, shape))], shape)
    return SoftConcept(inputs, np.eye(size)[outputs], np.full(shape, 50.0), name)


def describe_structure(tree):
    """Return the sorted (features below it, value count) of each concept."""
    return sorted((sorted(tree.get_features(key)), concept.size) for key, concept in tree.concepts.items())


def simplify_and_verify(concepts):
    tree = Tree(concepts)
    result = simplify_tree(tree)
    assert [compute_distribution(result, row).argmax() for row in INPUT_SPACE] == [
        compute_distribution(tree, row).argmax() for row in INPUT_SPACE
    ]
    return describe_structure(result)


@pytest.mark.parametrize("seed", range(30))
def test_no_class_changes(seed):
    simplify_and_verify(round_tables(make_random_tree(np.random.default_rng(seed), 0.1)).concepts)


def test_an_unused_input_is_removed():
    assert simplify_and_verify({ROOT: make_concept((0, 1, 2), (3, 3, 3), lambda a, b, c: (a + c) % 3)}) == [([0, 2], 3)]


def test_an_unused_input_of_a_user_group_is_kept():
    group = make_concept((0, 1), (3, 3), lambda a, b: a, name="mine")
    assert simplify_and_verify({-2: group, ROOT: make_concept((-2, 2), (3, 3), max)}) == [([0, 1], 3), ([0, 1, 2], 3)]


@pytest.mark.parametrize(
    ("lower", "upper"),
    [(lambda a, b: 2 * (a == b), lambda h, c: (h + c) % 3), (lambda a, b: (a + b) % 3, lambda h, c: ((h > 0) + c) % 3)],
    ids=["unused", "equivalent"],
)
def test_a_redundant_value_is_removed(lower, upper):
    tree = Tree({-2: make_concept((0, 1), (3, 3), lower), ROOT: make_concept((-2, 2), (3, 3), upper)})
    assert simplify_and_verify(tree.concepts)[0] == ([0, 1], 2)
    assert _merge_values(tree, -2)  # test the step in isolation, since regrouping would mask its failure
    assert tree.concepts[-2].size == 2


@pytest.mark.parametrize(("probability", "n_inputs"), [(0.61, 1), (0.95, 2)])
def test_a_root_input_that_changes_no_class_is_kept_if_it_changes_the_probabilities(probability, n_inputs):
    table = np.array([[[0.6, 0.4], [probability, 1 - probability]], [[0.1, 0.9], [0.1, 0.9]]])
    assert (
        len(simplify_tree(Tree({ROOT: SoftConcept((0, 1), table, np.full((2, 2), 50.0))})).get_features()) == n_inputs
    )


def test_a_table_is_split_where_that_saves_rules():
    root = make_concept((0, 1, 2), (3, 3, 3), lambda a, b, c: max(a, min(b, c)))
    assert simplify_and_verify({ROOT: root}) == [([0, 1, 2], 3), ([1, 2], 3)]


def test_a_concept_that_only_renames_is_joined_to_its_parent():
    lower = make_concept((0,), (3,), lambda a: (a + 1) % 3)
    assert simplify_and_verify({-2: lower, ROOT: make_concept((-2, 1), (3, 3), max)}) == [([0, 1], 3)]


def test_nested_conjunctions_become_one_table():
    lower = make_concept((0, 1), (3, 3), lambda a, b: a > 0 and b > 0, 2)
    assert simplify_and_verify({-2: lower, ROOT: make_concept((-2, 2), (2, 3), lambda h, c: h and c > 0, 2)}) == [
        ([0, 1, 2], 2)
    ]


def test_inputs_are_regrouped_where_that_saves_rules():
    lower = make_concept((0, 1), (3, 3), lambda a, b: 3 if a == 0 else b, 4)
    root = make_concept((-2, 2), (4, 3), lambda h, c: h == c, 2)
    assert simplify_and_verify({-2: lower, ROOT: root}) == [([0, 1, 2], 2), ([1, 2], 2)]
