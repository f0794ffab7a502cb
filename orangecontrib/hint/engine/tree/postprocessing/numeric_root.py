"""For a numeric target: the predictions of a tree's root table, and the residual distribution of any model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...assembly.nodes import build_unnamed_hierarchy, get_used_features
from ...data.huber_loss import HuberLoss
from ...inputs.rows import sample_examples
from ...model.evaluation import evaluate_hierarchy
from ...model.extras import ResidualDistribution
from ...model.lookup import Lookup
from ...runtime.arrays import MISSING, Floats, Ints
from .isotonic import fit_isotonic
from .to_nodes import HierarchySpec

_PRIOR_STRENGTHS = (16, 4, 1, 1e-6)  # candidates, in rows, for shrinking a rule's mean towards its target bin's mean
_MAX_ERROR_RATIO = 0.99  # per-rule means are used only if they reduce the leave-one-out squared error to this ratio
_QUANTILE_LEVELS = np.linspace(0, 1, 201)
_MIN_RELATIVE_PREDICTION = 0.02  # fraction of the mean: floor on the prediction when scaling its interval


class RegressionRootFit(NamedTuple):
    spec: HierarchySpec
    loss: HuberLoss
    held_out_predictions: Floats  # each row's prediction, with that row left out of the root's means


def fit_regression_root(spec: HierarchySpec, max_rows: int) -> RegressionRootFit:
    """Replace the target bins that the root predicts by each rule's shrunk mean target, on up to `max_rows` rows."""
    sample, root = sample_examples(spec.examples, max_rows), spec.nodes[-1].lookup
    assert sample.target_values is not None
    loss = HuberLoss(sample.target_values, sample.weights)
    used_features = get_used_features(spec.nodes, len(sample.features))

    rules = evaluate_hierarchy(
        build_unnamed_hierarchy(sample.features, spec.nodes), sample.x[:, used_features], n_jobs=1
    ).rules[:, -1]
    has_rule = rules != MISSING
    y, weights, rules = (loss.clipped_target - loss.offset)[has_rule], sample.weights[has_rule], rules[has_rule]
    weight_per_draw = weights / sample.n_draws[has_rule]

    def compute_shrunk_means(
        groups: Ints, size: int, prior: Floats, row_prior: Floats, prior_rows: float
    ) -> tuple[Floats, Floats]:
        """Return the shrunk mean of each group, and the leave-one-out mean for each row."""
        sums, counts = np.bincount(groups, y * weights, size), np.bincount(groups, weights, size)
        loo_means = (sums[groups] - weight_per_draw * y + prior_rows * row_prior) / (
            counts[groups] - weight_per_draw + prior_rows
        )
        return (sums + prior_rows * prior) / (counts + prior_rows), loo_means

    bin_means, loo_means = compute_shrunk_means(root.outputs[rules], root.n_values, np.zeros(1), np.zeros(1), 1e-6)
    # A bin that is predicted for no row gets the mean of the target values that fall in it.
    fallback_means = np.bincount(sample.y, (loss.clipped_target - loss.offset) * sample.weights, root.n_values)
    fallback_means = fallback_means / (np.bincount(sample.y, sample.weights, root.n_values) + 1e-300)
    bin_means = np.where(np.bincount(root.outputs[rules], minlength=root.n_values) > 0, bin_means, fallback_means)
    rule_values, best_loo_means = bin_means[root.outputs], loo_means
    for prior_rows in _PRIOR_STRENGTHS:
        rule_means, rule_loo_means = compute_shrunk_means(
            rules, root.n_rules, bin_means[root.outputs], loo_means, prior_rows
        )
        rule_error, best_error = (
            weights @ ((predictions - y) / loss.scale) ** 2 for predictions in (rule_loo_means, best_loo_means)
        )
        if rule_error < _MAX_ERROR_RATIO * best_error:
            rule_values, best_loo_means = rule_means, rule_loo_means
    if any(directions := _get_root_directions(spec)):
        support = np.bincount(rules, weights, root.n_rules).reshape(root.shape)
        rule_values = fit_isotonic(rule_values.reshape(root.shape), support, directions).ravel()
    outputs = np.unique((rule_values / loss.scale).round(6), return_inverse=True)[1]
    levels = loss.offset + np.bincount(outputs, rule_values) / np.bincount(outputs)
    table = Lookup.from_distributions(root.shape, np.eye(len(levels))[outputs], target_values=levels)
    spec = spec._replace(nodes=[*spec.nodes[:-1], spec.nodes[-1]._replace(table=table)])
    held_out_predictions = evaluate_hierarchy(
        build_unnamed_hierarchy(sample.features, spec.nodes), sample.x[:, used_features], n_jobs=1
    ).target_values
    held_out_predictions[has_rule] = loss.offset + best_loo_means
    return RegressionRootFit(spec, loss, held_out_predictions)


def _get_root_directions(spec: HierarchySpec) -> list[int]:
    """Return the direction of each root input. A concept's is 1 if any feature below it is constrained."""
    directions = spec.examples.directions
    for node in spec.nodes:
        directions.append(int(any(directions[child] for child in node.inputs)))
    return [directions[child] for child in spec.nodes[-1].inputs]


def estimate_residual_distribution(
    loss: HuberLoss, held_out_predictions: Floats, optimism: float
) -> ResidualDistribution:
    """Estimate the quantiles of the scaled residuals of `held_out_predictions`.

    `optimism` is the selection bias, in nats, that remains in those predictions. The residuals are inflated for it.
    """
    distribution = ResidualDistribution((), loss.noise_power, _MIN_RELATIVE_PREDICTION * abs(loss.scale))
    errors = (
        (loss.clipped_target - held_out_predictions)
        / distribution.compute_scales(held_out_predictions)
        * np.exp(min(1.0, optimism / loss.weights.sum()))
    )
    quantiles = np.quantile(errors, _QUANTILE_LEVELS, weights=loss.weights, method="inverted_cdf")
    return replace(distribution, quantiles=tuple(quantiles.tolist()))
