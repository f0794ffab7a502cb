from itertools import product

import numpy as np
import pytest

from orangecontrib.hint.engine.data.targets import CategoricalTarget
from orangecontrib.hint.engine.inputs.rows import Rows
from orangecontrib.hint.engine.runtime.arrays import CODE, MISSING
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from orangecontrib.hint.engine.tree.objective.structure import ROOT, SoftConcept, Tree
from orangecontrib.hint.engine.tree.sampling.chain import GibbsChain, create_chains, select_sampling_rows
from orangecontrib.hint.engine.tree.sampling.posterior import sample_consensus
from orangecontrib.hint.engine.tree.sampling.value_moves import resize_concepts, try_merge_split

INNER = -2
INCREASING_DIRECTIONS = {0: 1, 1: 1, 2: 1, INNER: 1}
ALL_COMBINATIONS = np.array(list(product(range(4), repeat=3))).T
INNER_TABLE = np.array([[0, 0, 1, 1], [0, 1, 2, 2], [1, 2, 2, 3], [1, 2, 3, 3]])
ROOT_TABLE = np.array([[0, 0, 0, 1], [0, 1, 1, 2], [1, 1, 2, 3], [1, 2, 3, 3]])


def make_tree(inner_table, root_table, n_classes=4):
    """Return the deterministic tree `root_table[inner_table[x0, x1], x2]`."""
    tables = {INNER: ((0, 1), np.eye(len(root_table))[inner_table]), ROOT: ((INNER, 2), np.eye(n_classes)[root_table])}
    return Tree({key: SoftConcept(inputs, table, np.ones(table.shape[:-1])) for key, (inputs, table) in tables.items()})


def predict_classes(tree, x):
    inner_table, root_table = (tree.concepts[key].table.argmax(-1) for key in (INNER, ROOT))
    return root_table[inner_table[x[0], x[1]], x[2]]


def make_rows(x, y, weight=1.0):
    return Rows(
        x.astype(CODE), x.max(1) + 1, y.astype(CODE), np.full(len(y), weight), CategoricalTarget(int(y.max()) + 1)
    )


def compute_loss(tree, rows):
    distances = np.abs(predict_classes(tree, rows.x) - rows.y)
    return rows.weights @ np.where(distances > 0, (1 + distances) / 2, 0)


TRUE_TREE = make_tree(INNER_TABLE, ROOT_TABLE)
ROWS = make_rows(ALL_COMBINATIONS, predict_classes(TRUE_TREE, ALL_COMBINATIONS), weight=3.0)


def test_posterior_samples_match_likelihood_weighted_prior_samples():
    x = np.array([[0, 0, 1, 1, 0], [0, 1, 0, 1, 0], [0, 1, 1, 0, 1]])
    rows = make_rows(x, np.array([1, 0, 1, 1, 0]))
    initial_tree = make_tree(np.eye(2, dtype=int), np.eye(2, dtype=int), 2)
    chain = GibbsChain(initial_tree, rows, {}, {}, np.random.default_rng(0))

    def iter_samples(inverse_temperature):
        for _ in range(6000):
            chain.run_sweeps([inverse_temperature] * 5)
            yield predict_classes(chain.to_tree(), x)

    prior, posterior = np.array(list(iter_samples(0.0))), np.array(list(iter_samples(1.0)))
    weighted_mean = np.average(prior, 0, np.exp(-(prior != rows.y).sum(1)))
    np.testing.assert_allclose(posterior.mean(0), weighted_mean, atol=0.04)
    assert np.abs(weighted_mean - prior.mean(0)).max() > 0.15


@pytest.mark.parametrize("seed", range(3))
def test_losses_match_the_reference_and_rules_stay_allowed_and_monotone(seed):
    rng = np.random.default_rng(seed)
    rows = ROWS._replace(y=rng.integers(4, size=64).astype(CODE), weights=rng.random(64))
    allowed_values = (np.abs(np.arange(4) - INNER_TABLE[..., None]) <= 1) & (np.arange(4) <= INNER_TABLE[..., None])
    chain = GibbsChain(TRUE_TREE, rows, INCREASING_DIRECTIONS, {INNER: allowed_values}, rng)
    for _ in range(5):
        chain.run_sweeps([0.5])
        inner_table, root_table = chain.get_table(0), chain.get_table(1)
        assert chain.loss == pytest.approx(compute_loss(chain.to_tree(), rows), rel=1e-5)
        assert np.take_along_axis(allowed_values, inner_table[..., None].astype(int), -1).all()
        assert all((np.diff(table, axis=axis) >= 0).all() for table in (inner_table, root_table) for axis in (0, 1))
    substituted_losses = [
        [
            compute_loss(make_tree(np.where(inner_table == old_value, new_value, inner_table), root_table), rows)
            for new_value in range(4)
        ]
        for old_value in range(4)
    ]
    np.testing.assert_allclose(
        chain.compute_substitution_losses(0), np.subtract(substituted_losses, chain.loss), atol=1e-4
    )


def test_merge_split_reassigns_a_redundant_value():
    redundant_tree = make_tree(np.array([0, 2, 2, 3])[INNER_TABLE], ROOT_TABLE[[0, 0, 2, 3]])
    chain = GibbsChain(redundant_tree, ROWS, INCREASING_DIRECTIONS, {}, np.random.default_rng(0))
    assert chain.loss > 0
    for _ in range(3):
        try_merge_split(chain, 0, 3.0)
    assert (chain.get_table(0) == INNER_TABLE).all() and chain.loss == 0


@pytest.mark.parametrize(
    "initial_tree",
    [
        make_tree(np.array([0, 1, 1, 2])[INNER_TABLE], ROOT_TABLE[[0, 2, 3]]),
        make_tree(INNER_TABLE + (INNER_TABLE > 1), ROOT_TABLE[[0, 1, 1, 2, 3]]),
    ],
)
def test_a_concept_gets_the_number_of_values_that_the_rows_need(initial_tree):
    chain = resize_concepts(
        GibbsChain(initial_tree, ROWS, INCREASING_DIRECTIONS, {}, np.random.default_rng(0)), 3.0, NULL_MONITOR
    )
    assert (chain.get_size(0), chain.loss) == (4, 0)


def test_the_consensus_selects_the_better_tree_on_any_number_of_threads():
    binary_tree = make_tree(INNER_TABLE // 2, ROOT_TABLE[[0, 3]])
    equal_weight_tree = make_tree(np.add.outer(range(4), range(4)) // 2, np.add.outer(range(4), range(4)) // 2)
    serial_result, parallel_result = (
        sample_consensus(
            create_chains([binary_tree, equal_weight_tree], ROWS, lambda _: INCREASING_DIRECTIONS, {}, 0),
            n_jobs,
            NULL_MONITOR,
        )
        for n_jobs in (1, 3)
    )
    assert (
        compute_loss(serial_result.tree, ROWS) == 0
        and serial_result.disagreement == parallel_result.disagreement < 0.01
    )


def test_incomplete_rows_are_excluded_and_a_majority_of_them_disables_sampling():
    x = ROWS.x.copy()
    x[0, :10] = MISSING
    assert (select_sampling_rows(TRUE_TREE, ROWS._replace(x=x)).x == x[:, 10:]).all()
    x[1, :40] = MISSING
    assert select_sampling_rows(TRUE_TREE, ROWS._replace(x=x)) is None
