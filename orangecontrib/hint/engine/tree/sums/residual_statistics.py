"""Score tests on the residuals of a fitted sum tree, and edits that approximately preserve its fit."""

import numpy as np

from ...runtime.arrays import Floats
from .fitter import SumFitter
from .likelihood import PARENT
from .step_functions import STEP_FUNCTION_WORK, fit_step_function
from .structure import ROOT_NODE, SumTree

# Fraction of the largest sibling's standard deviation added to each node's, which bounds the rescaling of a weak node.
_MIN_RELATIVE_STD = 0.02
_MIN_RELATIVE_SLOPE = 0.3  # floor on the slope that replaces a step function, relative to the variance-preserving slope
# Fraction of a step function that is linearized before its cuts are refitted, so that new steps can emerge.
_LINEAR_BLEND_FRACTION = 0.3
_MIN_VARIANCE_FRACTION = 0.02  # floor on a score test's conditional variance, relative to its marginal variance
_STATISTICS_WORK, _POINT_WORK = 100_000, 3  # measured nanoseconds


class ResidualStatistics:
    """The activations of a fitted `tree`, and the mean and standard deviation of each node's points."""

    def __init__(self, tree: SumTree, fitter: SumFitter) -> None:
        self.tree, self._fitter, self.activations = tree, fitter, fitter.compute_activations(tree)
        self.means, self.stds = self.activations.points.mean(1), self.activations.points.std(1) + 1e-9
        for children in map(list, tree.children.values()):
            self.stds[children] += _MIN_RELATIVE_STD * self.stds[children].max(initial=0)

    def score_node_moves(self, nodes: list[int], concepts: list[int]) -> Floats:
        """Return the score test z for adding each of `nodes` to each of `concepts`, given its current parent."""
        gradients, points = self.activations.gradients, self.activations.points[nodes] - self.means[nodes, None]
        self._fitter.work += _STATISTICS_WORK + _POINT_WORK * points.size
        current_gradients, target_gradients = gradients[self.tree.nodes[nodes, PARENT]] * points, gradients[concepts]
        variances, covariances = points**2 @ (target_gradients**2).T, (current_gradients * points) @ target_gradients.T
        coefficients = covariances / ((current_gradients**2).sum(1, keepdims=True) + 1e-20)
        gradient_sums = points @ target_gradients.T - coefficients * current_gradients.sum(1, keepdims=True)
        return np.asarray(
            gradient_sums
            / np.sqrt(np.maximum(variances - coefficients * covariances, _MIN_VARIANCE_FRACTION * variances) + 1e-20)
        )

    def score_feature_additions(self, concepts: list[int]) -> tuple[Floats, Floats]:
        """Score the addition of each feature to each of `concepts`.

        Return the chi-square statistics minus their degrees of freedom, of shape (concepts, features), and the Newton
        steps for the weights, of shape (concepts, values).
        """
        fitter, gradients = self._fitter, self.activations.gradients[concepts]
        fitter.work += _STATISTICS_WORK + fitter.indicators.size
        gradient_sums, variances = gradients @ fitter.indicators.T, gradients**2 @ fitter.indicators.T + 1e-12
        scores = np.add.reduceat(gradient_sums**2 / variances - 1, fitter.value_offsets[:-1], 1)
        return scores, gradient_sums / variances

    def estimate_importances(self, nodes: list[int]) -> Floats:
        """Return the Wald statistic of each of `nodes`: about twice the nats lost by removing it."""
        squares = (self.activations.points[nodes] - self.means[nodes, None]) ** 2
        return np.asarray((squares * self.activations.hessians[self.tree.nodes[nodes, PARENT]]).sum(1))

    def compute_class_means(self) -> Floats:
        """Return the weighted mean of the root's total in each class, in the order of `tree.classes`."""
        labels = self._fitter.rows.y[self._fitter.row_indices]
        weights = self._fitter.padded_weights
        classes = list(self.tree.classes)
        return (
            np.bincount(labels, weights * self.activations.totals[ROOT_NODE])[classes]
            / np.bincount(labels, weights)[classes]
        )

    def move_node(self, tree: SumTree, node: int, new_parent: int, factor: float) -> None:
        """In `tree`, a copy of the fitted tree, move `node` to `new_parent` and scale its weights by `factor`."""
        tree.shift_cuts(old_parent := tree.get_parent(node), -self.means[node])
        tree.move_node(node, new_parent)
        tree.get_weights(node)[:] *= factor
        tree.shift_cuts(new_parent, factor * self.means[node])
        tree.smooth_cuts(new_parent)
        tree.smooth_cuts(old_parent)

    def refit_cuts(self, tree: SumTree, concept: int, size: int, rng: np.random.Generator) -> SumTree | None:
        """In `tree`, a copy of the fitted tree, refit the step function of `concept` with `size` values.

        Return `tree`, or None if the concept's total has too few distinct values.
        """
        (points, totals, gradients, hessians), parent = self.activations, tree.get_parent(concept)
        concept_totals = totals[concept]
        linear_points = self.means[concept] + (concept_totals - concept_totals.mean()) * self.stds[concept] / (
            concept_totals.std() + 1e-9
        )
        smoothed_points = points[concept] + _LINEAR_BLEND_FRACTION * (linear_points - points[concept])
        self._fitter.work += STEP_FUNCTION_WORK
        if not (
            step_function := fit_step_function(
                concept_totals, smoothed_points, gradients[parent], hessians[parent], rng, size
            )
        ):
            return None
        tree.set_step_function(concept, *step_function)
        return tree

    def dissolve_concept(self, tree: SumTree, concept: int) -> None:
        """In `tree`, a copy of the fitted tree, replace the step function of `concept` by its regression line."""
        parent, totals = tree.get_parent(concept), self.activations.totals[concept]
        mean, std = totals.mean(), totals.std() + 1e-9
        slope = (totals - mean) @ self.activations.points[concept] / len(totals) / std**2
        slope = max(slope, _MIN_RELATIVE_SLOPE * self.stds[concept] / std)
        # Account for any rescaling of the concept by earlier edits of the copy.
        scale = np.ptp(tree.get_weights(concept)) / (np.ptp(self.tree.get_weights(concept)) + 1e-20)
        for child in tree.children[concept]:
            tree.get_weights(child)[:] *= slope * scale
        tree.shift_cuts(parent, scale * (slope * mean - self.means[concept]))
        tree.remove_node(concept)
        tree.merge_duplicate_features(parent)
        tree.smooth_cuts(parent)
