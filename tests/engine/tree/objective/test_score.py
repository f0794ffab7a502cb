"""Tests of the score against the formula and constants in doc/method.md, evaluated by enumeration."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, softmax
from scipy.stats import rankdata

from orangecontrib.hint.engine.data.targets import CategoricalTarget
from orangecontrib.hint.engine.inputs.feature_encoding import FeatureEncoding
from orangecontrib.hint.engine.inputs.rows import Rows
from orangecontrib.hint.engine.tree.fitting.fitter import TableFitter
from orangecontrib.hint.engine.tree.objective.structure import ROOT, SoftConcept, Tree

SIZES = (2, 3, 2, 2, 2)  # the fourth column is searched but unused, and the fifth is not searched
STRUCTURE = {-2: ((0, 1), 3), -3: ((2, 0), 2), ROOT: ((-2, -3), 3)}
NOISE, SELECTION_BIAS = 0.1, 0.01


def make_rows_and_tree(seed, n_rows):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(SIZES, size=(n_rows, 5)), rng.integers(3, size=n_rows)
    rows = Rows(
        x.T.astype(np.int16), np.array(SIZES), y.astype(np.int16), rng.uniform(0.5, 2, n_rows), CategoricalTarget(3)
    )
    concepts = {}
    for key, (inputs, size) in STRUCTURE.items():
        shape = [SIZES[child] if child >= 0 else STRUCTURE[child][1] for child in inputs]
        concepts[key] = SoftConcept(inputs, rng.dirichlet([0.7] * size, shape), np.ones(shape))
    return rows, Tree(concepts, NOISE)


def compute_likelihood_and_counts(tree, rows):
    """Return the log likelihood and the expected counts, by enumerating the concept values of each row."""
    log_likelihood, counts = 0.0, {key: np.zeros(concept.table.shape) for key, concept in tree.concepts.items()}
    for x, y, weight in zip(rows.x.T, rows.y, rows.weights, strict=True):
        posteriors = {key: Counter() for key in STRUCTURE}
        total = 0.0
        for assignment in product(*(range(size) for _, size in STRUCTURE.values())):
            values = dict(enumerate(x)) | dict(zip(STRUCTURE, assignment, strict=True))
            entries = {key: (*(values[child] for child in STRUCTURE[key][0]), values[key]) for key in STRUCTURE}
            probability = math.prod(tree.concepts[key].table[entry] for key, entry in entries.items())
            clean_probability = probability * (1 - NOISE) * (values[ROOT] == y)
            noise_probability = probability * NOISE / 3
            total += clean_probability + noise_probability
            for key, entry in entries.items():
                posteriors[key][entry] += clean_probability + noise_probability * (key != ROOT)
        log_likelihood += weight * math.log(total)
        for key in STRUCTURE:
            for entry, probability in posteriors[key].items():
                counts[key][entry] += weight * probability / total
    return log_likelihood, counts


def fit_reference_prior(counts, ranks, weights):
    """Return the cost of the best thresholded sum, and each cell's distribution under it."""
    *shape, size = counts.shape
    cells, counts = list(product(*map(range, shape))), counts.reshape(-1, size)
    # Adjacent-category logit: the logit of rank r is r times the cell's total, minus the thresholds below r.
    design = np.array(
        [
            [
                np.r_[-1.0 * (np.arange(size - 1) < r), *(r * np.eye(n)[v] for n, v in zip(shape, cell, strict=True))]
                for r in ranks
            ]
            for cell in cells
        ]
    )
    precisions = np.r_[[0.08] * (size - 1), [0.3] * sum(shape)]
    # The prior mean of the weights rises linearly, in their fitted order.
    mean_weights = (
        3.6 * size / len(shape) * (rankdata(input_weights) - (len(input_weights) + 1) / 2) / (len(input_weights) - 1)
        for input_weights in np.split(weights, np.cumsum(shape)[:-1])
    )
    prior_mean = np.r_[2.4 * (np.arange(size - 1) - (size - 2) / 2), *mean_weights]
    covariance = np.diag(1 / precisions) + 2.25 * np.outer(prior_mean, prior_mean)
    counts = counts * 2 / (counts.sum(1, keepdims=True) + 2)

    def compute_prior_penalty(parameters):
        return (parameters - prior_mean) @ np.linalg.solve(covariance, parameters - prior_mean) / 2

    optimum = minimize(
        lambda p: compute_prior_penalty(p) - (counts * np.log(softmax(design @ p, 1))).sum(), prior_mean, tol=1e-9
    ).x
    probabilities = softmax(design @ optimum, 1)
    deviations = design - np.einsum("cv,cvp->cp", probabilities, design)[:, None]
    information = np.einsum("c,cv,cvp,cvq->pq", counts.sum(1), probabilities, deviations, deviations)
    cost = compute_prior_penalty(optimum) + np.linalg.slogdet(np.eye(len(optimum)) + covariance @ information)[1] / 2
    return cost, 0.985 * probabilities + 0.015 / size


def compute_reference_cell_cost(table, counts, prior_table):
    table, counts = table.reshape(prior_table.shape), counts.reshape(prior_table.shape)

    def compute_log_rising_factorial(start, count):
        return np.where(count <= 1, count * np.log(start), gammaln(start + count) - gammaln(start))

    log_ratio = (
        (counts * np.log(table) - compute_log_rising_factorial(0.5 * prior_table, counts)) * (counts > 0.01)
    ).sum()
    cost_weight = 0.52 + 0.48 * min(1, 4 * len(counts) / (1 + counts.sum())) ** 2
    return cost_weight * (log_ratio + compute_log_rising_factorial(0.5, counts.sum(1)).sum())


@pytest.mark.parametrize(("seed", "n_rows"), [(0, 8), (1, 15), (2, 25), (3, 60), (4, 200)])
def test_the_score_matches_the_documented_formula(seed, n_rows):
    rows, tree = make_rows_and_tree(seed, n_rows)
    encodings = [
        FeatureEncoding(column, np.r_[: SIZES[column], -1], SIZES[column], False, SELECTION_BIAS) for column in range(4)
    ]
    fitter, fitted_tree = TableFitter(rows, encodings), tree
    for _ in range(12):  # with max_rounds=0, each fit only takes Newton steps on the priors
        fitted_tree = fitter.fit(fitted_tree, 0)

    log_likelihood, counts = compute_likelihood_and_counts(tree, rows)
    table_cost = 0.0
    for key, concept in tree.concepts.items():
        prior = fitted_tree.concepts[key].prior
        cost, prior_table = fit_reference_prior(
            counts[key], prior[: concept.size].astype(int), prior[2 * concept.size - 1 :]
        )
        table_cost += 0.43 * cost + compute_reference_cell_cost(concept.table, counts[key], prior_table)
    selection_cost = math.log(math.comb(5, 3)) + 4 * math.log(3) + 1.5 * 1 * math.log(4 + 1)
    structure_cost = 0.3 * selection_cost + 0.4 * 3 + 0.08 * sum(n / (1 + n / 100) for n in (6, 4, 6))
    structure_cost += 1.5 + 0.8 * 2 * math.log(2 - 1) + 0.5 * (3 - 2) + 3 * SELECTION_BIAS * rows.weights.sum()
    noise_cost = min(12, rows.weights.sum() / 30) * log_likelihood / (log_likelihood - 6)

    assert fitted_tree.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    assert fitted_tree.cost == pytest.approx(table_cost + structure_cost, abs=0.05)  # the kernel uses Stirling's series
    assert fitted_tree.score == pytest.approx(log_likelihood - noise_cost - fitted_tree.cost, abs=0.01)
