import itertools
from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint.engine.assembly.naming import name_concepts
from orangecontrib.hint.engine.assembly.ordering import order_values
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.interpretation.formulas.descriptions import describe_concepts
from tests.engine.interpretation.builders import (
    BINARY_FEATURES,
    LEVELS,
    build_hierarchy,
    build_monk_1,
    build_monk_2,
    build_single_table,
    build_table_1,
    evaluate_form,
)
from tests.engine.model.random_hierarchies import enumerate_input_space, evaluate_complete_row, make_random_hierarchy


def with_generated_names(hierarchy):
    return name_concepts(hierarchy, (), ())


def check_by_brute_force(hierarchy):
    """Assert that each formula is wrong on exactly its listed exceptions, and return the descriptions."""
    descriptions = describe_concepts(hierarchy)
    for codes in enumerate_input_space(hierarchy) if descriptions else ():
        values, _ = evaluate_complete_row(hierarchy, codes)
        for name, description in descriptions.items():
            concept = hierarchy[name]
            rule = np.ravel_multi_index([values[child] for child in concept.inputs], concept.table.shape)
            assert (evaluate_form(description.form, values) != values[name]) == (rule in description.exceptions)
    return descriptions


@pytest.mark.parametrize(("shape", "n_values"), [((2, 2), 3), ((2, 3), 3), ((2, 2, 2), 2), ((3, 3), 2), ((4,), 3)])
def test_all_small_tables_are_described_correctly(shape, n_values):
    kinds = set()
    for outputs in itertools.product(range(n_values), repeat=int(np.prod(shape))):
        kinds |= {
            description.kind
            for description in check_by_brute_force(build_single_table(shape, outputs, n_values)).values()
        }
    assert len(kinds) >= 3


def test_noisy_formulas_list_exactly_their_exceptions():
    rng, n_inexact = np.random.default_rng(0), 0
    for trial in range(120):
        shape = tuple(rng.integers(2, 5, rng.integers(2, 4)))
        cells = np.indices(shape).reshape(len(shape), -1)
        outputs = [cells.min(0), cells.max(0), cells.sum(0) // 2, (cells > 0).sum(0)][trial % 4]
        outputs[rng.integers(len(outputs))] = rng.integers(outputs.max() + 1)
        for description in check_by_brute_force(build_single_table(shape, outputs)).values():
            n_inexact += bool(description.exceptions)
            assert sum(label == "Except" for label, _ in description.details) == len(description.exceptions)
    assert n_inexact >= 10  # enough descriptions had exceptions to check


@pytest.mark.parametrize("seed", range(20))
def test_random_hierarchies_are_described_correctly_and_naming_preserves_predictions(seed):
    hierarchy = make_random_hierarchy(seed, sparse=seed % 4 == 0)
    renamed = with_generated_names(hierarchy)
    check_by_brute_force(renamed)
    for codes in enumerate_input_space(hierarchy):
        np.testing.assert_allclose(evaluate_complete_row(renamed, codes)[1], evaluate_complete_row(hierarchy, codes)[1])
    assert all(len(set(concept.values)) == len(concept.values) for concept in renamed.concepts)


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_monk_1_is_described_by_equality_and_or(seed):
    hierarchy = with_generated_names(build_monk_1(seed))
    assert [(c.name, c.values) for c in hierarchy.inner_concepts] == [
        ("x1 = x2", ("no", "yes")),
        ("x5 = 1", ("no", "yes")),
    ]
    assert check_by_brute_force(hierarchy)["y"].text == "1 if x1 = x2 or x5 = 1, else 0"
    assert str(hierarchy).startswith("y [2 values]: 1 if x1 = x2 or x5 = 1, else 0\n  x1 = x2 [2 values]\n")


@pytest.mark.parametrize("seed", [None, *range(5)])
def test_monk_2_is_described_by_nested_counts(seed):
    hierarchy = with_generated_names(build_monk_2(seed))
    descriptions = check_by_brute_force(hierarchy)
    assert descriptions["y"].text == "1 if exactly 2 of (x1 = 1, x2 = 1, x3 = 1, x4 = 1, x5 = 1, x6 = 1), else 0"
    assert descriptions["count(x3, x6)"].text == "count(x3 = 1, x6 = 1)"
    assert hierarchy["count(x1, x2, x3, x6)"].values == ("0", "1", "2", "3+")
    assert hierarchy["count(x1, x2, x3, x5, x6)"].values == ("0, 3+", "1", "2")


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_table_1_is_described_by_min_and_max(seed):
    hierarchy = with_generated_names(build_table_1(seed))
    assert hierarchy["min(x2, x3)"].values == LEVELS
    assert check_by_brute_force(hierarchy)["y"].text == "max(x1, min(x2, x3))"


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda *bits: int(all(bits)), "and"),
        (lambda *bits: int(any(bits)), "or"),
        (lambda *bits: sum(bits) % 2, "xor"),
        (lambda *bits: sum(bits), "count of 4"),
        (lambda *bits: int(sum(bits) >= 3), "at least 3 of 4"),
        (lambda a, b, c, d: int(a and not b and c and d), "and"),
        (lambda a, b, c, d: int(3 * a + 2 * b + c + d >= 4), "graded by points"),
    ],
)
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_each_kind_is_recognised_in_any_order_of_values(function, kind, seed):
    description = check_by_brute_force(build_hierarchy(BINARY_FEATURES, ("y", "a b c d", function), seed=seed))["y"]
    assert (description.kind, description.exceptions) == (kind, ())


def test_equality_with_an_exception_lists_it():
    hierarchy = build_hierarchy(
        dict.fromkeys("ab", "pqrs"), ("y", "a b", lambda a, b: "yes" if a == b or a + b == "pq" else "no")
    )
    description = check_by_brute_force(hierarchy)["y"]
    assert (description.text, description.details) == ("a = b", (("Except", "a: p, b: q → yes"),))
    assert "=" not in str(hierarchy)


def test_a_matching_of_different_labels_gives_its_pairs():
    hierarchy = build_hierarchy({"a": "pqr", "b": "uvw"}, ("y", "a b", lambda a, b: int(a + b in ("pv", "qw", "ru"))))
    assert check_by_brute_force(hierarchy)["y"].details == (("Matches", "p with v; q with w; r with u"),)


def test_adjacent_intervals_are_merged_in_names():
    hierarchy = build_hierarchy({"age": (0, 1, 2)}, ("c", "age", lambda age: int(age > 0)), has_root=False)
    age = Feature("age", ("< 30", "30 – 50", "≥ 50"), (0.3, 0.3, 0.4), cuts=(30, 50))
    assert with_generated_names(replace(hierarchy, features=(age,))).concepts[0].name in ("age < 30", "age ≥ 30")


def test_names_are_unique_and_user_names_are_preserved():
    long_names = ["x" * 80 + end for end in "ab"]
    combine_inputs = lambda a, b: (a + 2 * b) // 2  # noqa: E731
    concepts = [(name, " ".join(long_names), combine_inputs) for name in ("c1", "c2", "mine")]
    hierarchy = build_hierarchy(dict.fromkeys(long_names, (0, 1, 2)), *concepts, ("y", "c1 c2 mine", max))
    first_name = with_generated_names(hierarchy).concepts[0].name
    names = [concept.name for concept in name_concepts(hierarchy, {"mine"}, {first_name}).concepts]
    assert first_name == f"{long_names[1]} and 1 other"
    assert names == [f"{first_name} (2)", f"{first_name} (3)", "mine", "y"]


def test_a_wide_concept_is_named_by_the_features_with_the_largest_effects():
    features = dict.fromkeys(["colour_of_the_roof", "height_of_the_door", "number_of_windows"], (0, 1, 2))
    hierarchy = build_hierarchy(
        features, ("c", " ".join(features), lambda a, b, c: (a + 2 * b + 4 * c) // 3), has_root=False
    )
    assert with_generated_names(hierarchy).concepts[0].name == "number_of_windows, height_of_the_door and 1 other"


def test_a_min_that_conflicts_with_the_labels_is_not_used_as_a_name():
    hierarchy = build_hierarchy(
        dict.fromkeys("ab", (1, 2, 3)), ("c", "a b", lambda a, b: min(a, 4 - b)), has_root=False
    )
    assert with_generated_names(hierarchy).concepts[0].name == "a & b"


def test_values_without_an_exact_short_label_get_ordinal_labels():
    rules = {("lo", "lo"): 0, ("hi", "hi"): 2, ("med", "hi"): 2, ("hi", "med"): 2}
    hierarchy = build_hierarchy(
        {"a": LEVELS, "b": LEVELS}, ("c", "a b", lambda *cell: rules.get(cell, 1)), has_root=False
    )
    (concept,) = with_generated_names(hierarchy).concepts
    assert (concept.name, concept.values) == ("a & b", ("low", "medium", "high"))


def test_values_are_labelled_by_input_combinations_if_all_are_exact():
    def compute_output(a, b):
        return 0 if a == "lo" else 1 if b == "lo" else 2

    (concept,) = with_generated_names(
        build_hierarchy({"a": LEVELS, "b": LEVELS}, ("c", "a b", compute_output), has_root=False)
    ).concepts
    assert concept.values == ("lo & any", "med/hi & lo", "med/hi & med/hi")


@pytest.mark.parametrize("seed", range(6))
def test_values_are_ordered_although_the_classes_are_not(seed):
    features = {"a": "pqrs", "b": "pqrs", "d": "pqrs"}
    hierarchy = build_hierarchy(
        features,
        ("c", "a b", lambda a, b: ("pqrs".index(a) + "pqrs".index(b) + 1) // 2),
        ("y", "c d", lambda c, d: "kgxbm"[(c + "pqrs".index(d)) * 2 // 3]),
        seed=seed,
    )
    codes = enumerate_input_space(hierarchy)
    ordered = order_values(hierarchy, codes, np.zeros(len(codes), int), np.ones(len(codes)))
    assert "".join(ordered["c"].values) in ("0123", "3210")
