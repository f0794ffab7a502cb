"""Tests of the sum tree kernels against a NumPy reference implementation."""

import numpy as np
import pytest

from orangecontrib.hint.engine.data.targets import CategoricalTarget
from orangecontrib.hint.engine.inputs.rows import Rows
from orangecontrib.hint.engine.tree.objective.structure import ROOT
from orangecontrib.hint.engine.tree.sums.fitter import SumFitter
from orangecontrib.hint.engine.tree.sums.likelihood import LOG_LABEL_NOISE, LOG_NOISE, SCALARS
from orangecontrib.hint.engine.tree.sums.structure import ROOT_NODE, SumTree
from orangecontrib.hint.engine.tree.sums.to_tables import to_table_tree

SIZES = (3, 2, 4, 3)


def make_fitter_and_tree(seed, directions=None):
    """Return a fitter on random rows, and the tree (((x0, x1), x2), x3) with random weights."""
    rng = np.random.default_rng(seed)
    x, y = rng.integers(SIZES, size=(70, 4)).T.astype(np.int16), rng.integers(3, size=70).astype(np.int16)
    fitter = SumFitter(
        Rows(x, np.array(SIZES), y, rng.uniform(0.5, 2, 70), CategoricalTarget(3)), directions or {}, False
    )
    tree = SumTree.create_root_only((2, 0, 1), fitter.max_nodes, 5, 0.7, 0.05)
    tree.get_cuts(ROOT_NODE)[:] = -0.6, 0.5
    first, second, third, _ = (
        fitter.add_feature(tree, ROOT_NODE, f, rng.normal(size=size)) for f, size in enumerate(SIZES)
    )
    inner_concept = tree.add_concept([first, second], np.array([-0.4, 0.6]), np.sort(rng.normal(size=3)))
    tree.add_concept([inner_concept, third], np.array([-0.8, 0.1, 0.9]), np.sort(rng.normal(size=4)))
    return fitter, tree


def compute_probabilities(tree, rows, concept, perturbations):
    """Return the distribution of `concept`, of shape (values, rows). `perturbations` offsets totals, by node."""
    mean, variance = perturbations.get(concept, 0.0), np.exp(2 * float(tree.parameters[concept, SCALARS, LOG_NOISE]))
    for child in tree.children[concept]:
        weights = tree.get_weights(child).astype(float)
        if child in tree.features:
            mean = mean + weights[rows.x[tree.features[child]]]
        else:
            child_probabilities = compute_probabilities(tree, rows, child, perturbations)
            mean = mean + weights @ child_probabilities
            variance = variance + weights**2 @ child_probabilities - (weights @ child_probabilities) ** 2
    logits = 4 * np.arcsinh(1.7 / 4 * (mean - tree.get_cuts(concept)[:, None]) / np.sqrt(variance))
    return -np.diff(1 / (1 + np.exp(-logits)), axis=0, prepend=1, append=0)


def compute_log_likelihoods(tree, rows, perturbations=None):
    clean_likelihoods = compute_probabilities(tree, rows, ROOT_NODE, perturbations or {})[
        np.argsort(tree.classes)[rows.y], np.arange(len(rows.y))
    ]
    label_noise = np.exp(tree.parameters[ROOT_NODE, SCALARS, LOG_LABEL_NOISE])
    return rows.weights * np.log((1 - label_noise) * clean_likelihoods + label_noise / 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradients_match_finite_differences(seed):
    fitter, tree = make_fitter_and_tree(seed)
    gradients, is_valid = fitter.compute_activations(tree).gradients, fitter.padded_weights > 0
    for concept in tree.children:
        upper_values, lower_values = (
            compute_log_likelihoods(tree, fitter.rows, {concept: step}) for step in (1e-5, -1e-5)
        )
        expected = ((upper_values - lower_values) / 2e-5)[fitter.row_indices[is_valid]]
        np.testing.assert_allclose(gradients[concept, is_valid], expected, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_increases_the_reported_likelihood_and_preserves_monotonicity(seed):
    fitter, tree = make_fitter_and_tree(seed, {0: 1, 1: -1})
    initial_log_likelihood = compute_log_likelihoods(tree, fitter.rows).sum()
    tree = fitter.fit(tree)
    assert tree.log_likelihood == pytest.approx(compute_log_likelihoods(tree, fitter.rows).sum(), rel=1e-3)
    assert tree.log_likelihood > initial_log_likelihood
    increments = {feature: np.diff(tree.get_weights(node)) for node, feature in tree.features.items()}
    assert increments[0].min() > -0.05
    assert increments[1].max() <= 0


def test_the_tables_of_a_noiseless_tree_predict_the_same_as_its_sums():
    fitter, tree = make_fitter_and_tree(0)
    tree.parameters[:, SCALARS, LOG_NOISE] = -20
    table_tree = to_table_tree(tree, 3)

    def evaluate_node(key):
        if key >= 0:
            return fitter.rows.x[key]
        return table_tree.concepts[key].table.argmax(-1)[tuple(map(evaluate_node, table_tree.concepts[key].inputs))]

    np.testing.assert_array_equal(
        evaluate_node(ROOT), np.take(tree.classes, compute_probabilities(tree, fitter.rows, ROOT_NODE, {}).argmax(0))
    )
