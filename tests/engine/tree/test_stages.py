import itertools

import numpy as np
import pytest

from orangecontrib.hint.engine.data.examples import prepare_examples
from orangecontrib.hint.engine.inputs.feature_encoding import fit_encoding
from orangecontrib.hint.engine.inputs.rows import sample_rows
from orangecontrib.hint.engine.runtime.arrays import MISSING
from orangecontrib.hint.engine.tree.fitting import edits
from orangecontrib.hint.engine.tree.fitting.fitter import TableFitter
from orangecontrib.hint.engine.tree.fitting.thresholds import _find_best_monotone_path
from orangecontrib.hint.engine.tree.objective.structure import ROOT, SoftConcept, Tree
from tests.engine.planted import make_dataset

INPUT_SPACE = list(itertools.product(range(3), repeat=4))


def make_random_tree(rng, concentration=1.0):
    """Return a random soft tree over four ternary features, of which feature 0 feeds two concepts."""
    shapes = {-2: ((0, 1), 3), -3: ((2, -2), 3), -4: ((3, 0), 3), ROOT: ((-3, -4), 3)}
    concepts = {
        key: SoftConcept(inputs, rng.dirichlet([concentration] * size, (3, 3)), np.ones((3, 3)))
        for key, (inputs, size) in shapes.items()
    }
    return Tree(concepts, noise=0.1)


def compute_distribution(tree, row, node=ROOT, marginals=None):
    if node >= 0:
        return marginals[node] if row[node] == MISSING else np.eye(3)[row[node]]
    table = tree.concepts[node].table
    for child in tree.concepts[node].inputs:
        table = np.tensordot(compute_distribution(tree, row, child, marginals), table, 1)
    return table


@pytest.mark.parametrize("seed", range(4))
def test_message_passing_matches_the_reference_likelihood_and_counts(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=(150, 4)).astype(float)
    x[rng.random(150) < 0.3, 3] = np.nan
    examples = prepare_examples(make_dataset(x, rng.integers(3, size=150), weights=rng.integers(1, 4, 150)), 4)
    rows = sample_rows(examples, 1000)
    encodings = [
        fit_encoding(examples, rows, column)._replace(codes=np.array([0, 1, 2, MISSING]), size=3) for column in range(4)
    ]
    tree, marginals = make_random_tree(rng), [np.array(feature.proportions) for feature in examples.features]

    def compute_likelihood(tree):
        predicted = np.array([compute_distribution(tree, row, ROOT, marginals) for row in examples.x])
        return examples.weights @ np.log(0.9 * predicted[range(len(predicted)), examples.y] + 0.1 * predicted.mean(1))

    fitted = TableFitter(rows, encodings).fit(tree, 0)
    assert fitted.log_likelihood == pytest.approx(compute_likelihood(tree), rel=1e-5)
    # A cell's expected count is the derivative of the log likelihood with respect to the log of its scale.
    for key, cell in itertools.product(tree.get_inner_concepts(), [(0, 1), (2, 2)]):
        scaled, table = tree.copy(), tree.concepts[key].table.copy()
        table[cell] *= 1 + 1e-6
        scaled.concepts[key] = tree.concepts[key]._replace(table=table)
        assert fitted.concepts[key].mass[cell] == pytest.approx(
            (compute_likelihood(scaled) - compute_likelihood(tree)) / 1e-6, rel=1e-3
        )


@pytest.mark.parametrize("key", [-2, -3, -4])
def test_dissolving_a_concept_keeps_the_function(key):
    tree = make_random_tree(np.random.default_rng(0))
    joined = tree.copy()
    edits.dissolve_concept(joined, key)
    for row in INPUT_SPACE:
        np.testing.assert_allclose(compute_distribution(joined, row), compute_distribution(tree, row))


@pytest.mark.parametrize("seed", range(10))
def test_cuts_match_the_brute_force_optimum(seed):
    scores = np.random.default_rng(seed).normal(size=(3, 7))

    def score_path(path):
        return scores[path, range(7)].sum() - 0.5 * len(set(path))

    best_score = max(score_path(list(path)) for path in itertools.combinations_with_replacement(range(3), 7))
    assert score_path(_find_best_monotone_path(scores, 0.5)) == pytest.approx(best_score)


def test_a_sample_of_weighted_rows_preserves_class_proportions():
    x = np.array(list(itertools.product(range(4), repeat=7)))
    y = x.sum(1) == 3
    weights = np.where(y, 200, 1)
    rows = sample_rows(prepare_examples(make_dataset(x, y, weights=weights), 4), 1000)
    assert len(rows.y) == 1000
    assert np.average(rows.y, weights=rows.weights) == pytest.approx(np.average(y, weights=weights), abs=0.03)
