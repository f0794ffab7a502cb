from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint.engine.dataset import Column, Dataset
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.engine.paper import ContradictionError, selection
from orangecontrib.hint.engine.runtime.monitor import Monitor
from tests.engine.paper.tables import (
    compute_error_rate,
    fit_hierarchy,
    list_concept_leaves,
    load_dataset,
    make_nominal_dataset,
    predict_probabilities,
)

METHODS = ["min_complexity", "min_error"]


@pytest.mark.parametrize("criterion", ["values", "complexity"])
def test_table_1_gives_min_under_max(criterion):
    table = load_dataset("table-1")
    hierarchy = fit_hierarchy(table, criterion=criterion)
    assert list_concept_leaves(hierarchy) == [["x2", "x3"]]
    assert hierarchy.concepts[0].table.outputs.tolist() == [0, 0, 0, 1, 0, 2]
    assert predict_probabilities(hierarchy, replace(table, x=np.array([[2.0, 0, 1]]))).argmax() == 2


def test_monk_1_loses_three_features_and_two_values():
    hierarchy = fit_hierarchy(load_dataset("monk-1"))
    assert hierarchy.dropped == ("x3", "x4", "x6")
    assert sorted(list_concept_leaves(hierarchy)) == [["x1", "x2"], ["x5"]]
    assert {len(concept.values) for concept in hierarchy.concepts} == {2}
    assert compute_error_rate(hierarchy, load_dataset("monk-1-all")) == 0


@pytest.mark.parametrize("name", ["monk-2", "housing-loans"])
def test_the_whole_space_is_learned_from_a_sample(name):
    assert compute_error_rate(fit_hierarchy(load_dataset(name)), load_dataset(f"{name}-all")) == 0


@pytest.mark.parametrize("seed", range(30))
def test_every_consistent_row_is_reproduced(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, rng.integers(1, 8))
    x = np.unique(rng.integers(sizes, size=(rng.integers(1, 300), len(sizes))), axis=0)
    dataset = make_nominal_dataset(x, rng.integers(rng.integers(1, 5), size=len(x)), rng.choice([0.01, 1, 50], len(x)))
    hierarchy = fit_hierarchy(dataset, max_bound=2 + seed % 3, criterion=["values", "complexity"][seed % 2])
    assert compute_error_rate(hierarchy, dataset) == 0
    np.testing.assert_allclose(predict_probabilities(hierarchy, dataset).sum(1), 1)


def test_a_larger_bound_set_finds_what_pairs_cannot():
    x = enumerate_combinations((4, 4, 4, 4))
    inner = np.random.default_rng(0).integers(4, size=(4, 4, 4))[tuple(x.T[:3])]
    dataset = make_nominal_dataset(x, (inner + x[:, 3]) % 4)
    assert len(fit_hierarchy(dataset).concepts[0].values) > 12
    assert list_concept_leaves(fit_hierarchy(dataset, max_bound=3)) == [["x1", "x2", "x3"]]


def test_h_is_decomposed_recursively():
    x = enumerate_combinations((3, 3, 3, 3))
    hierarchy = fit_hierarchy(
        make_nominal_dataset(x, (np.maximum(x[:, 0], np.minimum(x[:, 1], x[:, 2])) + x[:, 3]) % 3),
        max_bound=3,
        criterion="complexity",
    )
    assert list_concept_leaves(hierarchy) == [["x2", "x3"], ["x1", "x2", "x3"]]


def test_a_huge_root_table_is_stored_sparsely():
    x = np.vstack([np.eye(30), np.zeros((1, 30)), 1 - np.eye(30), np.ones((1, 30))])
    dataset = make_nominal_dataset(x, np.isin(x.sum(1), [0, 29]))
    hierarchy = fit_hierarchy(dataset, monitor=Monitor(should_stop=lambda: True))
    assert (hierarchy.root.table.is_dense, hierarchy.n_rules, compute_error_rate(hierarchy, dataset)) == (False, 62, 0)
    np.testing.assert_allclose(predict_probabilities(hierarchy, replace(dataset, x=np.tri(30))).sum(1), 1)


def test_the_contradiction_error_names_the_methods_that_accept_noise():
    dataset = make_nominal_dataset([[0, 0], [0, 0], [0, 0], [1, 1]], [0, 0, 1, 1])
    with pytest.raises(ContradictionError, match=r"3 rows contradict.*auto.*min_error"):
        fit_hierarchy(dataset)
    assert predict_probabilities(fit_hierarchy(dataset, "min_error", m=0), dataset).argmax(1).tolist() == [0, 0, 0, 1]


def test_numbers_are_cut_finer_where_quartiles_would_contradict():
    x = np.linspace(0, 1, 64)[:, None]
    dataset = Dataset((Column("x"),), x, Column("y", ("a", "b")), np.arange(64) // 8 % 2 * 1.0)
    assert compute_error_rate(fit_hierarchy(dataset), dataset) == 0


@pytest.mark.parametrize("m", [2.0, None])
def test_minimal_error_recovers_the_concept_from_noisy_labels(m):
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(1500, 5))
    y = np.maximum(x[:, 0], np.minimum(x[:, 1], x[:, 2]))
    hierarchy = fit_hierarchy(
        make_nominal_dataset(x, np.where(rng.random(1500) < 0.15, rng.integers(3, size=1500), y)), "min_error", m=m
    )
    assert list_concept_leaves(hierarchy) == [["x2", "x3"]]
    assert compute_error_rate(hierarchy, make_nominal_dataset(x, y)) == 0
    assert predict_probabilities(hierarchy, make_nominal_dataset(x, y)).max(1).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_weights_equal_duplicates_for_any_row_order_and_thread_count(method, monkeypatch):
    monkeypatch.setattr(selection, "_PARALLEL_ROW_THRESHOLD", 0)
    dataset, rng = load_dataset("monk-2"), np.random.default_rng(0)
    weights = rng.integers(3, size=len(dataset.y))
    rows = rng.permutation(np.repeat(np.arange(len(weights)), weights))
    duplicated_dataset = replace(dataset, x=dataset.x[rows], y=dataset.y[rows])
    assert fit_hierarchy(replace(dataset, weights=weights), method, n_jobs=1) == fit_hierarchy(
        duplicated_dataset, method, n_jobs=3
    )


@pytest.mark.parametrize(("missing_fraction", "max_error_rate"), [(0.03, 0), (0.3, 0.35)])
def test_missing_cells_are_no_contradiction(missing_fraction, max_error_rate):
    full_dataset = load_dataset("monk-1-all")
    x = np.where(np.random.default_rng(0).random(full_dataset.x.shape) < missing_fraction, np.nan, full_dataset.x)
    assert compute_error_rate(fit_hierarchy(replace(full_dataset, x=x)), full_dataset) <= max_error_rate


@pytest.mark.parametrize("method", METHODS)
def test_identifiers_and_constants_are_dropped(method):
    full_dataset = load_dataset("monk-1-all")
    dataset = make_nominal_dataset(np.column_stack([full_dataset.x, np.arange(432), np.zeros(432)]), full_dataset.y)
    assert fit_hierarchy(dataset, method).dropped == ("x3", "x4", "x6", "x7", "x8")


@pytest.mark.parametrize("method", METHODS)
def test_a_feature_of_thousands_of_values_is_dropped_only_if_redundant(method):
    x = enumerate_combinations((1500, 2))
    assert fit_hierarchy(make_nominal_dataset(x, x[:, 1]), method, m=1).dropped == ("x1",)
    assert fit_hierarchy(make_nominal_dataset(x, x[:, 0] % 2), method, m=1).dropped == ("x2",)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("x", "y"), [([[0, 1]], [1]), ([[0], [1]], [1, 1]), (np.empty((3, 0)), [1, 1, 1])])
def test_trivial_tables_give_one_rule(method, x, y):
    hierarchy = fit_hierarchy(make_nominal_dataset(x, y), method)
    assert (hierarchy.n_rules, compute_error_rate(hierarchy, make_nominal_dataset(x, y))) == (1, 0)


@pytest.mark.parametrize("method", METHODS)
def test_groups_keep_their_names_and_inputs_even_if_irrelevant(method):
    groups = {"unused": ["x4", "x3"], "same": ["x1", "x2"], "both": ["same", "x5"]}
    hierarchy = fit_hierarchy(load_dataset("monk-1-all"), method, groups=groups)
    assert {name: list(hierarchy[name].inputs) for name in groups} == groups
    assert compute_error_rate(hierarchy, load_dataset("monk-1-all")) == 0


def test_a_group_may_span_a_huge_space_but_not_too_many_rows():
    x = np.random.default_rng(0).integers(4, size=(3000, 10))
    groups = {"all": [f"x{number}" for number in range(1, 11)]}
    small_dataset = make_nominal_dataset(x[:200], x[:200, 0] % 2)
    assert compute_error_rate(fit_hierarchy(small_dataset, groups=groups), small_dataset) == 0
    with pytest.raises(InputError, match="Choose fewer inputs"):
        fit_hierarchy(make_nominal_dataset(x, x[:, 0] % 2), groups=groups)


def test_a_search_with_too_many_bound_sets_is_rejected():
    dataset = make_nominal_dataset(np.vstack([np.eye(60), np.zeros((1, 60))]), [1] * 60 + [0])
    with pytest.raises(InputError, match="Lower the largest bound set"):
        fit_hierarchy(dataset, max_bound=8)


@pytest.mark.parametrize("method", METHODS)
def test_raising_from_the_monitor_cancels_the_fit_at_any_stage(method):
    for cancel_at in (0, 0.2, 0.8):

        def on_progress(progress, cancel_at=cancel_at):
            if progress >= cancel_at:
                raise InterruptedError

        with pytest.raises(InterruptedError):
            fit_hierarchy(load_dataset("monk-2"), method, Monitor(on_progress))


@pytest.mark.parametrize("method", METHODS)
def test_progress_never_decreases(method):
    reports = []
    fit_hierarchy(load_dataset("monk-2"), method, Monitor(reports.append))
    assert (np.diff(reports) > -1e-9).all()
    assert 0.8 < reports[-1] <= 1
