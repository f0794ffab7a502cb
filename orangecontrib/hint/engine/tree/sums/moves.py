"""Local search moves on a sum tree."""

import random
from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from .fitter import NodeActivations, SumFitter
from .likelihood import PARENT
from .residual_statistics import ResidualStatistics
from .step_functions import STEP_FUNCTION_WORK, find_nonlinear_subsets, fit_step_function
from .structure import MAX_CONCEPT_VALUES, ROOT_NODE, SumTree

# Proposal weight of each move, roughly its success rate per unit of work. The keys name methods of `SumProposer`.
_MOVE_WEIGHTS = {
    "group_inputs": 3,
    "dissolve_concept": 0.7,
    "regroup_inputs": 2,
    "refit_cuts": 2,
    "move_node": 7,
    "swap_nodes": 0.5,
    "drop_feature": 1,
    "add_feature": 1,
    "reorder_classes": 1,
    "perturb_parameters": 0.2,
}
# Gains are autocorrelated, so each adds a capped bonus to its move's weight. The bonus decays with each proposal.
_BONUS_PER_NAT, _MAX_BONUS, _BONUS_DECAY = 0.7, 25, 0.88
_REMOVAL_FRACTIONS = (0.3, 0.3, 0.6, 1.0)  # a restart draws one of these as the probability of removing each concept
_MOVE_WORK = 40_000  # measured nanoseconds

# Each move tries its top candidates, ranked with random jitter. More candidates or more jitter explore more.
_MAX_SUBSET_CANDIDATES, _SUBSET_JITTER = 8, 0.4
_MAX_SCAN_AGE = 8  # tree changes for which a subset scan is cached, since it is slow
_MAX_MOVE_CANDIDATES, _MOVE_JITTER = 60, 0.45
_MAX_MOVE_SCORE = 6  # larger scores are scaled down to this, so that the jitter has an effect
_MAX_DROP_CANDIDATES, _DROP_JITTER, _MAX_DROP_IMPORTANCE = 3, 0.5, 30  # a more important feature is never dropped
_MAX_ADD_CANDIDATES, _MIN_ADD_SCORE = 4, 2
_CLASS_JITTERS = (0, 0.1, 0.3)  # one is drawn; in standard deviations of the root's total

# Initial scale of a node's weights under a new parent, relative to its new siblings.
_MOVED_NODE_SCALES, _ADDED_NODE_SCALE = (0.4, 0.7, 1.0), 0.3
# Probability that a moved feature also stays in its old parent, and the factor on its weights there.
_REUSE_PROBABILITY, _RETAINED_NODE_SCALE = 0.15, 0.7
_WEAK_SMOOTHING, _STRONG_SMOOTHING = 0.4, 1.7  # factors for `SumTree.smooth_cuts`


class SumProposer:
    """A generator of moves on a fitted tree. Each move edits a copy, and returns None if it has no candidate."""

    _statistics: ResidualStatistics

    def __init__(self, fitter: SumFitter, rng: np.random.Generator, is_new: Callable[[Hashable], bool]) -> None:
        """`is_new` records a move's key, and returns True if the move has not been tried recently."""
        self._fitter, self._rng, self._is_new = fitter, rng, is_new
        self._random = random.Random(int(rng.integers(2**63)))  # much faster than NumPy's for single draws
        self._moves = [getattr(self, f"_{move}") for move in _MOVE_WEIGHTS]
        self._base_weights, self._bonus_weights = np.array(list(_MOVE_WEIGHTS.values())), np.zeros(len(_MOVE_WEIGHTS))
        self._subset_cache: dict[tuple[int, ...], tuple[int, list[tuple[float, int]]]] = {}
        self._n_statistics_updates = 0

    def propose_move(self, tree: SumTree) -> tuple[SumTree, Callable[[float], None]] | None:
        """Apply a random move to a copy of `tree`. Return the copy and a callback that takes its score gain.

        Return None if the move has no candidate or would break a user-defined group.
        """
        self._update_statistics(tree)
        self._fitter.work += _MOVE_WORK
        move_weights = (self._base_weights + self._bonus_weights).tolist()
        move_index = self._random.choices(range(len(self._moves)), move_weights)[0]
        self._bonus_weights[move_index] *= _BONUS_DECAY
        candidate = self._moves[move_index](tree.copy())
        return (
            (candidate, partial(self._reward_move, move_index))
            if candidate and candidate.get_groups() == tree.get_groups()
            else None
        )

    def remove_random_concepts(self, tree: SumTree) -> SumTree:
        """Return a copy of `tree` with random unnamed concepts dissolved, as the start of a restart."""
        self._update_statistics(tree)
        pruned_tree, fraction = tree.copy(), self._random.choice(_REMOVAL_FRACTIONS)
        for node in tree.get_topological_order()[-2::-1]:
            if node in tree.children and node not in tree.names and self._random.random() < fraction:
                self._statistics.dissolve_concept(pruned_tree, node)
        return pruned_tree

    def split_concept(self, tree: SumTree, concept: int, activations: NodeActivations) -> SumTree | None:
        """Move inputs of `concept` with a nonlinear joint effect under a new concept. Return `tree`, or None."""
        children, gradient = tree.children[concept], activations.gradients[concept]
        if len(children) < 3 or tree.is_full or concept in tree.names:
            return None
        if (
            children not in self._subset_cache
            or self._subset_cache[children][0] < self._n_statistics_updates - _MAX_SCAN_AGE
        ):
            subsets, work = find_nonlinear_subsets(activations.points[list(children)], gradient)
            self._subset_cache[children] = (
                self._n_statistics_updates,
                sorted(subsets, reverse=True)[: 3 * _MAX_SUBSET_CANDIDATES],
            )
            self._fitter.work += work
        subsets, structure_hash = self._subset_cache[children][1], tree.hash_structure(concept)
        jitters = self._rng.gumbel(0, _SUBSET_JITTER, len(subsets)).tolist()
        ranked_subsets = sorted(
            (strength + jitter, bitmask) for (strength, bitmask), jitter in zip(subsets, jitters, strict=True)
        )
        for _, bitmask in ranked_subsets[: -_MAX_SUBSET_CANDIDATES - 1 : -1]:
            members = [child for index, child in enumerate(children) if bitmask >> index & 1]
            if self._is_new(("group", structure_hash, frozenset(members))):
                totals = activations.points[members].sum(0)
                self._fitter.work += STEP_FUNCTION_WORK
                if step_function := fit_step_function(
                    totals, totals, gradient, activations.hessians[concept], self._rng
                ):
                    tree.add_concept(members, *step_function)
                    return tree
        return None

    def _reward_move(self, move_index: int, gain: float) -> None:
        self._bonus_weights[move_index] += min(_MAX_BONUS, _BONUS_PER_NAT * max(0.0, gain))

    def _update_statistics(self, tree: SumTree) -> None:
        if not self._n_statistics_updates or tree is not self._statistics.tree:
            self._statistics = ResidualStatistics(tree, self._fitter)
            self._n_statistics_updates += 1
            self._move_candidates: list[tuple[int, int]] = []

    def _group_inputs(self, tree: SumTree) -> SumTree | None:
        concept = self._choose_node([concept for concept, children in tree.children.items() for _ in children[2:]])
        return None if concept is None else self.split_concept(tree, concept, self._statistics.activations)

    def _dissolve_concept(self, tree: SumTree) -> SumTree | None:
        concept = self._choose_node(tree.get_inner_concepts())
        if concept is None or not self._is_new(
            ("dissolve", tree.hash_structure(concept), tree.hash_structure(tree.get_parent(concept)))
        ):
            return None
        self._statistics.dissolve_concept(tree, concept)
        return tree

    def _regroup_inputs(self, tree: SumTree) -> SumTree | None:
        """Dissolve a random concept, refit, and split its parent again."""
        if (concept := self._choose_node(tree.get_inner_concepts())) is None:
            return None
        parent = tree.get_parent(concept)
        self._statistics.dissolve_concept(tree, concept)
        tree = self._fitter.fit(tree, max_extra_stages=0)
        return (
            self.split_concept(tree.copy(), parent, self._fitter.compute_activations(tree))
            if np.isfinite(tree.score)
            else None
        )

    def _refit_cuts(self, tree: SumTree) -> SumTree | None:
        """Refit the step function of a random concept, changing its number of values by at most one."""
        if (concept := self._choose_node(tree.get_inner_concepts())) is None:
            return None
        size = tree.get_size(concept) + self._random.choice([-1, -1, 0, 1, 1])
        if not 2 <= size <= MAX_CONCEPT_VALUES or not self._is_new(("refit", tree.hash_structure(concept), size)):
            return None
        return self._statistics.refit_cuts(tree, concept, size, self._rng)

    def _move_node(self, tree: SumTree) -> SumTree | None:
        """Move a node to a concept whose residuals it explains. A feature may also stay in its old parent."""
        candidates, stds = self._rank_move_candidates(), self._statistics.stds
        while candidates:
            node, new_parent = candidates.pop()
            keeps_original = node in tree.features and not tree.is_full and self._random.random() < _REUSE_PROBABILITY
            if tree.can_move(node, new_parent) and self._is_new(
                ("move", tree.hash_structure(node), tree.hash_structure(new_parent), keeps_original)
            ):
                old_parent, scale = tree.get_parent(node), self._random.choice(_MOVED_NODE_SCALES)
                factor = scale * stds[list(tree.children[new_parent])].mean() / stds[node]
                if keeps_original:
                    self._fitter.add_feature(
                        tree, old_parent, tree.features[node], tree.get_weights(node) * _RETAINED_NODE_SCALE
                    )
                self._statistics.move_node(tree, node, new_parent, factor / (1 + keeps_original))
                return self._dissolve_if_unary(tree, old_parent)
        return None

    def _swap_nodes(self, tree: SumTree) -> SumTree | None:
        """Swap the parents of two nodes, if each is a move candidate for the other's parent."""
        candidates, parents, stds = self._rank_move_candidates(), tree.nodes[:, PARENT].tolist(), self._statistics.stds
        nodes_by_move = {(parents[node], new_parent): node for node, new_parent in candidates}
        for node, new_parent in candidates[::-1]:
            old_parent, other_node = parents[node], nodes_by_move.get((new_parent, parents[node]))
            if other_node is None or not (tree.can_move(node, new_parent) and tree.can_move(other_node, old_parent)):
                continue
            if self._is_new(("swap", frozenset([tree.hash_structure(node), tree.hash_structure(other_node)]))):
                self._statistics.move_node(tree, node, new_parent, stds[other_node] / stds[node])
                self._statistics.move_node(tree, other_node, old_parent, stds[node] / stds[other_node])
                return tree
        return None

    def _drop_feature(self, tree: SumTree) -> SumTree | None:
        """Remove one of the least important leaves. A monotone feature keeps one, since the user says it matters."""
        feature_uses, monotone_features = list(tree.features.values()), self._fitter.directions
        nodes = [
            node
            for node, feature in tree.features.items()
            if feature not in monotone_features or feature_uses.count(feature) > 1
        ]
        if not nodes or len(feature_uses) < 3:
            return None
        importances = self._statistics.estimate_importances(nodes) * self._rng.lognormal(0, _DROP_JITTER, len(nodes))
        for index in importances.argsort()[:_MAX_DROP_CANDIDATES]:
            node, parent = nodes[index], tree.get_parent(nodes[index])
            if importances[index] < _MAX_DROP_IMPORTANCE and self._is_new(("drop", tree.hash_structure(parent), node)):
                tree.remove_node(node)
                tree.shift_cuts(parent, -self._statistics.means[node])
                tree.smooth_cuts(parent, _WEAK_SMOOTHING)
                return self._dissolve_if_unary(tree, parent)
        return None

    def _add_feature(self, tree: SumTree) -> SumTree | None:
        """Add the unused feature that best explains the residuals of some concept, with random jitter."""
        concepts, value_offsets = list(tree.children), self._fitter.value_offsets
        unused_features = sorted(set(range(len(value_offsets) - 1)).difference(tree.features.values()))
        if not unused_features or tree.is_full:
            return None
        scores, newton_steps = self._statistics.score_feature_additions(concepts)
        scores = scores[:, unused_features] + self._rng.gumbel(size=(len(concepts), len(unused_features)))
        for index in np.argsort(-scores, axis=None)[:_MAX_ADD_CANDIDATES].tolist():
            concept_index, feature = index // len(unused_features), unused_features[index % len(unused_features)]
            concept = concepts[concept_index]
            weights = newton_steps[concept_index, value_offsets[feature] : value_offsets[feature + 1]]
            if scores.flat[index] > _MIN_ADD_SCORE and self._is_new(("add", tree.hash_structure(concept), feature)):
                scale = _ADDED_NODE_SCALE * tree.compute_weight_scale(concept)
                self._fitter.add_feature(tree, concept, feature, weights * scale / (weights.std() + 1e-20))
                tree.smooth_cuts(concept, _WEAK_SMOOTHING)
                return tree
        return None

    def _reorder_classes(self, tree: SumTree) -> SumTree | None:
        """Sort the classes by their mean total at the root, with random jitter."""
        if len(tree.classes) < 3 or self._fitter.has_ordered_classes:
            return None
        totals = self._statistics.activations.totals[ROOT_NODE]
        means = self._rng.normal(
            self._statistics.compute_class_means(), self._random.choice(_CLASS_JITTERS) * totals.std()
        )
        classes = tuple(tree.classes[index] for index in means.argsort())
        if classes == tree.classes or not self._is_new(("reorder", classes)):
            return None
        self._fitter.set_class_order(tree, classes, totals)
        tree.smooth_cuts(ROOT_NODE, _STRONG_SMOOTHING)
        return tree

    def _perturb_parameters(self, tree: SumTree) -> SumTree | None:
        """Smooth the cuts of every concept, so that a refit can escape a local optimum."""
        if not self._is_new(("perturb", tree.hash_structure())):
            return None
        for concept in tree.children:
            tree.smooth_cuts(concept, _STRONG_SMOOTHING)
        return tree

    def _rank_move_candidates(self) -> list[tuple[int, int]]:
        """Return the cached (node, new parent) pairs, sorted by increasing jittered score."""
        if not self._move_candidates:
            nodes, concepts = self._statistics.tree.get_topological_order()[:-1], list(self._statistics.tree.children)
            scores = self._statistics.score_node_moves(nodes, concepts)
            scores = scores / max(1, scores.max() / _MAX_MOVE_SCORE) + self._rng.gumbel(0, _MOVE_JITTER, scores.shape)
            top_indices = np.argsort(scores, axis=None)[-_MAX_MOVE_CANDIDATES:].tolist()
            self._move_candidates = [
                (nodes[index // len(concepts)], concepts[index % len(concepts)]) for index in top_indices
            ]
        return self._move_candidates

    def _dissolve_if_unary(self, tree: SumTree, concept: int) -> SumTree:
        if concept != ROOT_NODE and len(tree.children[concept]) < 2:
            self._statistics.dissolve_concept(tree, concept)
        return tree

    def _choose_node(self, nodes: list[int]) -> int | None:
        return self._random.choice(nodes) if nodes else None
