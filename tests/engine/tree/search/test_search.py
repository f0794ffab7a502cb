import threading

import numpy as np
import pytest

from orangecontrib.hint.engine.runtime import linear_algebra
from orangecontrib.hint.engine.tree.search import local_search, neighborhoods
from tests.engine.planted import compute_error_rate, compute_three_pair_target, fit_hierarchy, make_dataset


def compute_graded_sum(x, members):
    """Return the sum of the ternary columns `members`, binned into three levels."""
    return np.digitize(x[:, members].sum(1) - len(members), [-0.5 - len(members) // 4, 0.5 + len(members) // 4])


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_concepts_of_five_inputs_whatever_the_order_of_their_values(seed):
    rng = np.random.default_rng(seed)
    groups, codes = rng.permutation(15).reshape(3, 5), np.array([rng.permutation(3) for _ in range(15)])
    x = rng.integers(3, size=(4000, 15))
    y = np.digitize(sum(compute_graded_sum(x, group) for group in groups), [2.5, 3.5])
    permuted_x = codes[np.arange(15), x]
    data = make_dataset(permuted_x[:1500], y[:1500])
    hierarchy = fit_hierarchy(data, 1)
    assert compute_error_rate(hierarchy, data, permuted_x[1500:], y[1500:]) < 0.01
    assert {frozenset(f"x{column}" for column in group) for group in groups} <= {c.leaves for c in hierarchy.concepts}


def compute_six_rule_target(x):
    rules = [(0, 1, 2), (2, 3, 4), (4, 5, 6), (6, 7, 0), (1, 3, 5), (3, 7, 2)]
    return np.any([(x[:, rule] == np.array(rule) % 3).all(1) for rule in rules], 0)


@pytest.mark.parametrize("is_negated", [False, True])
def test_it_finds_exact_rules_that_share_their_inputs(is_negated):
    x = np.random.default_rng(0).integers(3, size=(4000, 8))
    y = compute_six_rule_target(x) ^ is_negated
    data = make_dataset(x[:600], y[:600])
    hierarchy = fit_hierarchy(data, 1)
    assert compute_error_rate(hierarchy, data, x[600:], y[600:]) == 0
    assert {"x1", "x3", "x5"} in [concept.leaves for concept in hierarchy.concepts]


def test_class_order_is_learned_without_marginal_effects():
    x = np.random.default_rng(0).integers(8, size=(9000, 4))
    n_pairs = sum(x[:, i] == x[:, j] for i in range(4) for j in range(i))
    y = np.array([2, 0, 3, 1, 0, 0, 4])[n_pairs]
    data = make_dataset(x[:6000], y[:6000])
    assert compute_error_rate(fit_hierarchy(data, 1), data, x[6000:], y[6000:]) < 0.005


def test_eight_threads_are_used_and_match_the_single_threaded_model(monkeypatch):
    monkeypatch.setattr(local_search, "_MIN_PARALLEL_TRIAL_WORK", 0)
    monkeypatch.setattr(linear_algebra, "_MIN_PARALLEL_OPERATIONS", 0)
    thread_counts, evaluate_candidate = [], neighborhoods.TableNeighborhood.evaluate_candidate

    def record_thread_count(*arguments):
        thread_counts.append(threading.active_count())
        return evaluate_candidate(*arguments)

    monkeypatch.setattr(neighborhoods.TableNeighborhood, "evaluate_candidate", record_thread_count)
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(3000, 12))
    data = make_dataset(x, np.where(rng.random(3000) < 0.2, 0, compute_three_pair_target(x)))
    initial_thread_count = threading.active_count()
    assert fit_hierarchy(data, 0.3, n_jobs=8) == fit_hierarchy(data, 0.3, n_jobs=1)
    assert max(thread_counts) - initial_thread_count > 4


def test_a_scorecard_fitted_in_chunks_does_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr(linear_algebra, "_MIN_PARALLEL_OPERATIONS", 0)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4))
    data = make_dataset(x, (x[:, :3] + rng.gumbel(size=(500, 3))).argmax(1), numeric=range(4))
    hierarchy = fit_hierarchy(data, 0.3, n_jobs=8)
    assert hierarchy.root.kind == "sum"
    assert hierarchy == fit_hierarchy(data, 0.3, n_jobs=1)


def test_three_of_seven_is_exact_from_most_samples():
    """In the remaining samples, a smaller tree also fits all training rows."""
    errors = []
    for x in np.random.default_rng(0).integers(2, size=(8, 3000, 10)):
        y = x[:, :7].sum(1) >= 3
        data = make_dataset(x[:250], y[:250])
        errors.append(compute_error_rate(fit_hierarchy(data, 1), data, x[250:], y[250:]))
    assert errors.count(0) >= 5 and max(errors) < 0.05


@pytest.mark.parametrize("seed", range(4))
def test_a_small_additive_numeric_sample_gives_a_scorecard(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 20))
    data = make_dataset(x, np.sign(x[:, :8]).sum(1) + x[:, :8].sum(1) + rng.logistic(size=200) > 0, numeric=range(20))
    assert fit_hierarchy(data, 1).root.kind == "sum"


def test_other_wide_concepts_are_found_alongside_a_user_group():
    x, groups = np.random.default_rng(0).integers(3, size=(3000, 15)), np.arange(15).reshape(3, 5)
    y = np.digitize(sum(compute_graded_sum(x, group) for group in groups), [2.5, 3.5])
    data, names = make_dataset(x[:1000], y[:1000]), [[f"x{column}" for column in group] for group in groups]
    hierarchy = fit_hierarchy(data, 1, groups={"mine": names[0]})
    assert compute_error_rate(hierarchy, data, x[1000:], y[1000:]) < 0.01
    assert set(hierarchy["mine"].inputs) == set(names[0])
    assert set(map(frozenset, names)) <= {concept.leaves for concept in hierarchy.concepts}
