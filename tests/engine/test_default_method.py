from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint.engine.default_method import NO_STRUCTURE_NOTE, STOPPED_NOTE
from orangecontrib.hint.engine.fit import learn_hierarchy
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.engine.runtime.monitor import Monitor
from tests.engine.planted import (
    PLANTED_LEAF_SETS,
    compute_error_rate,
    compute_three_pair_target,
    fit_hierarchy,
    get_feature_names,
    make_dataset,
    predict_probabilities,
)


def make_ternary_inputs(seed, n_rows, n_columns=6):
    rng = np.random.default_rng(seed)
    return rng, rng.integers(3, size=(n_rows, n_columns)), rng.integers(3, size=(2000, n_columns))


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_concepts_among_irrelevant_columns(seed):
    _, x, x_test = make_ternary_inputs(seed, 400, 16)
    data = make_dataset(x, compute_three_pair_target(x))
    hierarchy = fit_hierarchy(data, 1)
    assert compute_error_rate(hierarchy, data, x_test, compute_three_pair_target(x_test)) == 0
    assert get_feature_names(hierarchy) == set.union(*PLANTED_LEAF_SETS)
    assert all(leaves in [concept.leaves for concept in hierarchy.concepts] for leaves in PLANTED_LEAF_SETS)


def test_the_fit_is_robust_to_class_noise_and_the_probabilities_reflect_it():
    rng, x, x_test = make_ternary_inputs(0, 1500)
    data = make_dataset(
        x, np.where(rng.random(len(x)) < 0.21, rng.integers(3, size=len(x)), compute_three_pair_target(x))
    )
    hierarchy = fit_hierarchy(data)
    assert compute_error_rate(hierarchy, data, x_test, compute_three_pair_target(x_test)) < 0.01
    assert predict_probabilities(hierarchy, data, x_test).max(1).mean() == pytest.approx(0.86, abs=0.03)


def test_the_structure_is_recovered_with_missing_cells():
    rng, x, x_test = make_ternary_inputs(0, 1000)
    data = make_dataset(np.where(rng.random(x.shape) < 0.15, np.nan, x), compute_three_pair_target(x))
    assert compute_error_rate(fit_hierarchy(data), data, x_test, compute_three_pair_target(x_test)) < 0.01


def test_informative_missingness_becomes_a_value():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    data = make_dataset(np.where(y[:, None], np.nan, rng.integers(2, size=(200, 1))), y)
    hierarchy = fit_hierarchy(data)
    assert hierarchy.features[0].missing_is_value
    assert compute_error_rate(hierarchy, data, data.x, y) == 0


def test_numeric_cuts_are_found_without_marginal_effects():
    x = np.random.default_rng(0).random((1500, 4))
    hierarchy = fit_hierarchy(make_dataset(x, (x[:, 0] > 0.43) ^ (x[:, 1] > 0.58), numeric=range(4)))
    assert [feature.cuts for feature in hierarchy.features] == [
        pytest.approx([0.43], abs=0.01),
        pytest.approx([0.58], abs=0.01),
    ]


def test_codes_that_were_read_as_numbers_need_no_order():
    _, x, x_test = make_ternary_inputs(0, 400)
    codes = np.array([5, 1, 3])
    data = make_dataset(codes[x], compute_three_pair_target(x), numeric=range(6))
    assert compute_error_rate(fit_hierarchy(data, 1), data, codes[x_test], compute_three_pair_target(x_test)) == 0


def test_an_input_can_feed_several_concepts():
    def count_equal_neighbors(x):
        return sum(x[:, index] == x[:, (index + 1) % 6] for index in range(6))

    _, x, x_test = make_ternary_inputs(0, 500)
    data = make_dataset(x, count_equal_neighbors(x))
    hierarchy = fit_hierarchy(data)
    # Predicting the majority class has an error rate of 0.7.
    assert compute_error_rate(hierarchy, data, x_test, count_equal_neighbors(x_test)) < 0.2
    input_names = [name for concept in hierarchy.concepts for name in concept.inputs]
    assert len(input_names) > len(set(input_names))


def test_it_finds_one_interacting_pair_among_many_columns():
    _, x, _ = make_ternary_inputs(0, 400, 500)
    assert get_feature_names(fit_hierarchy(make_dataset(x, x[:, 123] == x[:, 456]), 0.2)) == {"x123", "x456"}


@pytest.mark.parametrize(("n_rows", "n_columns", "n_classes"), [(60, 5, 2), (200, 30, 2), (500, 8, 4), (100, 200, 3)])
def test_random_classes_give_one_rule_and_the_no_structure_note(n_rows, n_columns, n_classes):
    rng, x, _ = make_ternary_inputs(0, n_rows, n_columns)
    hierarchy = fit_hierarchy(make_dataset(x, rng.integers(n_classes, size=n_rows)))
    assert (hierarchy.n_rules, hierarchy.notes) == (1, (NO_STRUCTURE_NOTE,))


def test_a_high_cardinality_column_is_grouped_and_an_identifier_is_ignored():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(100, size=2000), np.arange(2000)])
    data = make_dataset(x, x[:, 0] % 7 < 3)
    hierarchy = fit_hierarchy(data)
    assert get_feature_names(hierarchy) == {"x0"}
    assert compute_error_rate(hierarchy, data, x, data.y) == 0


def test_the_model_depends_on_neither_threads_nor_row_order_nor_how_weights_are_given():
    rng, x, _ = make_ternary_inputs(0, 300)
    y, weights = np.where(rng.random(300) < 0.1, 0, compute_three_pair_target(x)), rng.integers(3, size=300)
    rows = rng.permutation(np.repeat(np.arange(300), weights))
    weighted = make_dataset(x, y, weights=weights)
    assert fit_hierarchy(weighted, 0.2, n_jobs=1) == fit_hierarchy(
        replace(weighted, x=weighted.x[rows], y=weighted.y[rows], weights=None), 0.2, n_jobs=3
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_concept_has_an_unused_or_a_duplicate_value(seed):
    rng, x, _ = make_ternary_inputs(seed, 150)
    hierarchy = fit_hierarchy(make_dataset(x, np.where(rng.random(150) < 0.05, 1, compute_three_pair_target(x))), 1)
    assert hierarchy.inner_concepts
    for concept in hierarchy.inner_concepts:
        assert set(concept.table.outputs) == set(range(len(concept.values)))
        (parent,) = (other for other in hierarchy.concepts if concept.name in other.inputs)
        table = parent.table
        cells = (table.outputs if table.distributions is None else table.distributions).reshape(*table.shape, -1)
        slices = np.moveaxis(cells, parent.inputs.index(concept.name), 0)
        assert len(np.unique(slices, axis=0)) == len(concept.values)


def test_the_users_groups_are_kept_whether_they_help_or_not():
    _, x, _ = make_ternary_inputs(0, 400, 8)
    groups = {"low": ["x0", "x1"], "with x2": ["low", "x2"], "irrelevant": ["x6", "x7"]}
    hierarchy = fit_hierarchy(make_dataset(x, compute_three_pair_target(x)), 0.3, groups=groups)
    assert {name: set(hierarchy[name].inputs) for name in groups} == {
        name: set(inputs) for name, inputs in groups.items()
    }


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_early_stop_returns_the_best_hierarchy_so_far(n_jobs):
    rng, x, _ = make_ternary_inputs(0, 600, 12)
    data, previews = make_dataset(x, np.where(rng.random(600) < 0.1, 0, compute_three_pair_target(x))), []
    monitor = Monitor(on_best=previews.append, should_stop=lambda: bool(previews))
    hierarchy = learn_hierarchy(data, Options(n_jobs=n_jobs), monitor)
    assert len(previews) == 1
    assert STOPPED_NOTE in hierarchy.notes
    assert compute_error_rate(hierarchy, data, x, data.y) <= compute_error_rate(previews[0], data, x, data.y) + 0.02


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_raising_from_the_progress_callback_cancels(n_jobs):
    def raise_on_progress(progress):
        if progress > 0.11:
            raise TimeoutError

    rng, x, _ = make_ternary_inputs(0, 600, 12)
    with pytest.raises(TimeoutError):
        learn_hierarchy(
            make_dataset(x, rng.integers(3, size=600)), Options(effort=5, n_jobs=n_jobs), Monitor(raise_on_progress)
        )


def test_duplicating_every_row_of_a_sparse_table_changes_no_rule():
    rng, x, x_test = make_ternary_inputs(0, 200, 8)
    data = make_dataset(x, np.where(rng.random(200) < 0.1, 0, compute_three_pair_target(x)))
    unweighted, weighted = fit_hierarchy(data, 0.2), fit_hierarchy(replace(data, weights=np.full(200, 2.0**20)), 0.2)
    weighted = replace(weighted, remembered_rows=None)  # only the weighted fit memorizes its duplicated rows
    np.testing.assert_array_equal(
        predict_probabilities(unweighted, data, x_test), predict_probabilities(weighted, data, x_test)
    )


def test_a_grouped_input_is_read_nowhere_else():
    _, x, _ = make_ternary_inputs(0, 400, 6)
    hierarchy = fit_hierarchy(make_dataset(x, (x[:, 0] == x[:, 1]) | (x[:, 4] == 0)), 0.3, groups={"g": ["x0", "x4"]})
    assert [concept.name for concept in hierarchy.concepts if {"x0", "x4"} & set(concept.inputs)] == ["g"]


def test_a_group_keeps_an_irrelevant_member_whose_labels_are_merged():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.integers(3, size=2000), rng.integers(60, size=2000)])
    hierarchy = fit_hierarchy(make_dataset(x, x[:, 0]), 0.1, groups={"both": ["x0", "x1"]})
    assert hierarchy["both"].leaves == {"x0", "x1"}
