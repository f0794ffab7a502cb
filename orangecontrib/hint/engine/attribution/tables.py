"""Exact Shapley values for hierarchies of dense tables.

Let each feature be observed with probability t and marginalized otherwise. Its Shapley value is the integral over t of
the marginal effect of observing it (Owen, 1972). The integrand is a polynomial in t, so Gauss-Legendre quadrature with
a few nodes is exact.
"""

import math

import numpy as np

from ..model.evaluation import compute_shared_feature_mask
from ..model.evaluation_kernels import MAX_JOINT_COMBINATIONS
from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Codes, Floats
from ..runtime.workers import make_row_slices

_MAX_ARRAY_SIZE = 2**21  # elements in one (rules, rows) array; bounds memory


def supports_exact_shapley(subgraph: Hierarchy) -> bool:
    """Return True if all tables are dense and the shared features have few enough combinations to enumerate."""
    sizes = (
        len(feature.values)
        for feature, is_shared in zip(subgraph.features, compute_shared_feature_mask(subgraph), strict=True)
        if is_shared
    )
    return all(concept.lookup.is_dense for concept in subgraph.tables) and math.prod(sizes) <= MAX_JOINT_COMBINATIONS


def compute_table_shapley(subgraph: Hierarchy, points: Floats, codes: Codes) -> Floats:
    """Return Shapley values of shape (rows, features, scores) for the last table's `points`, (rules, scores)."""
    max_rule_count = max(concept.lookup.n_rules for concept in subgraph.concepts)
    values = np.zeros((len(codes), len(subgraph.features), points.shape[1]))
    gauss_nodes, weights = np.polynomial.legendre.leggauss((len(subgraph.features) + 1) // 2)
    for block in make_row_slices(len(codes), max(1, _MAX_ARRAY_SIZE // max_rule_count)):
        priors = [np.array(feature.proportions)[:, None] for feature in subgraph.features]
        # MISSING (-1) selects the appended prior column, so a missing value has a delta of zero.
        belief_deltas = [
            np.hstack([np.eye(len(prior)), prior])[:, feature_codes] - prior
            for prior, feature_codes in zip(priors, codes[block].T, strict=True)
        ]
        for probability, weight in zip((gauss_nodes + 1) / 2, weights / 2, strict=True):
            beliefs = [prior + probability * delta for prior, delta in zip(priors, belief_deltas, strict=True)]
            values[block] += weight * _compute_marginal_effects(subgraph, points, beliefs, belief_deltas).T
    return values


def _compute_marginal_effects(
    subgraph: Hierarchy, points: Floats, beliefs: list[Floats], belief_deltas: list[Floats]
) -> Floats:
    """Return the derivatives of the expected `points` along `belief_deltas`, of shape (scores, features, rows).

    `beliefs` and `belief_deltas` hold a (values, rows) array per feature. Shared features make a table's inputs
    dependent, so their values are enumerated.
    """
    shared_indices, n_rows = np.flatnonzero(compute_shared_feature_mask(subgraph)).tolist(), beliefs[0].shape[1]
    effects = np.zeros((points.shape[1], len(beliefs), n_rows))
    for cell in np.ndindex(*(len(beliefs[index]) for index in shared_indices)):
        fixed_values = dict(zip(shared_indices, cell, strict=True))
        fixed_probabilities = {index: beliefs[index][value] for index, value in fixed_values.items()}
        conditioned_beliefs = [
            np.eye(len(belief))[:, [fixed_values[index]]].repeat(n_rows, 1) if index in fixed_values else belief
            for index, belief in enumerate(beliefs)
        ]
        node_beliefs = {
            feature.name: belief for feature, belief in zip(subgraph.features, conditioned_beliefs, strict=True)
        }
        for concept in subgraph.concepts[:-1]:
            node_beliefs[concept.name] = concept.lookup.choice_probabilities.T @ _compute_rule_probabilities(
                concept, node_beliefs
            )
        for score, score_points in enumerate(points.T):
            gradients = _compute_gradients(subgraph, score_points, node_beliefs)
            for index, feature in enumerate(subgraph.features):
                if index in fixed_values:
                    effect = belief_deltas[index][fixed_values[index]] * (
                        score_points @ _compute_rule_probabilities(subgraph.concepts[-1], node_beliefs)
                    )
                else:
                    effect = (gradients[feature.name] * belief_deltas[index]).sum(0)
                effects[score, index] += effect * math.prod(
                    probability for other_index, probability in fixed_probabilities.items() if other_index != index
                )
    return effects


def _compute_rule_probabilities(concept: Concept, node_beliefs: dict[str, Floats]) -> Floats:
    """Return the probability that each rule of `concept` fires, of shape (rules, rows)."""
    return _compute_prefix_products([node_beliefs[name] for name in concept.inputs])[-1]


def _compute_prefix_products(beliefs: list[Floats]) -> list[Floats]:
    """Return the joint distribution, (combinations, rows), of each prefix of `beliefs`, starting with the empty one."""
    products = [np.ones((1, 1))]
    for belief in beliefs:
        products.append((products[-1][:, None] * belief).reshape(-1, belief.shape[1]))
    return products


def _compute_gradients(subgraph: Hierarchy, points: Floats, node_beliefs: dict[str, Floats]) -> dict[str, Floats]:
    """Backpropagate the expected `points` to each node's value probabilities, of shape (values, rows)."""
    gradients = {name: np.zeros_like(belief) for name, belief in node_beliefs.items()}
    for concept in reversed(subgraph.concepts):
        beliefs = [node_beliefs[name] for name in concept.inputs]
        rule_gradient = (
            points[:, None]
            if concept is subgraph.concepts[-1]
            else concept.lookup.choice_probabilities @ gradients[concept.name]
        )
        steps = zip(concept.inputs, beliefs, _compute_prefix_products(beliefs[:-1]), strict=False)
        for name, belief, prefix_product in reversed(list(steps)):
            rule_gradient = rule_gradient.reshape(len(prefix_product), len(belief), -1)
            gradients[name] += np.einsum("cv...,c...->v...", rule_gradient, prefix_product)
            rule_gradient = np.einsum("cv...,v...->c...", rule_gradient, belief)
    return gradients
