"""Fitting and scoring of sum trees on fixed rows, with work accounting."""

import math
from collections.abc import Container, Iterable, Mapping
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ...inputs.main_effects import compute_class_ranks, fit_main_effects
from ...inputs.rows import Rows
from ...runtime.arrays import Floats, Ints
from ...runtime.simd import N_PARTIAL_SUMS, SIMD_WIDTH, allocate_aligned_zeros
from ..objective.blocks import build_row_blocks
from . import likelihood
from .likelihood import IS_CHANGED, N_PARAMETER_KINDS, N_STORED_ACTIVATIONS, SIZE, MixedClassBlocks
from .penalty import EXPLORATORY_PENALTIES, PenaltyWeights, compute_optimism_penalty, compute_size_penalty
from .structure import MAX_CONCEPT_VALUES, ROOT_NODE, SumTree
from .training import N_ADAM_ARRAYS, N_PRIOR_STATISTICS, AdamSchedule, SumBuffers, run_adam

# A fit runs Adam in stages. Higher learning rates escape local optima sooner, and converge less precisely.
_STEPS_PER_STAGE, _INITIAL_RATE, _FINAL_RATE = 32, 0.08, 0.005
_MAX_EXTRA_STAGES, _EXTRA_STAGE_RATE_FACTOR = 6, 0.8
_FLAT_TREE_STEPS, _FLAT_TREE_RATE = 100, 0.15  # for the initial tree, which starts further from its optimum
_MIN_BATCH_SIZE, _BATCH_FRACTION = 4, 0.025  # a batch has this many blocks plus this fraction of all blocks
# A fit stops early if it cannot reach the baseline score. Larger values discard fewer good trees, and take longer.
_EARLY_STOP_MARGIN, _RELATIVE_EARLY_STOP_MARGIN = 8.0, 0.04  # after the first stage: nats, and a fraction of the score
_FUTURE_GAIN_FACTOR = 2  # after later stages: a multiple of the last gain
_CONVERGENCE_TOLERANCE = 0.5  # nats per stage

_MIN_SIGNIFICANCE = 1  # standard deviations required for the initial tree; weaker features can be added later
_INITIAL_LABEL_NOISE = 0.02  # fraction of random labels
_N_EXTRA_NODES = 8  # node capacity beyond three per feature
_RUN_WORK, _VALUE_WORK, _CUT_WORK, _PARAMETER_WORK = 30_000, 4, 22, 25  # measured nanoseconds


class NodeActivations(NamedTuple):
    """Per-row activations of a fitted tree, each of shape (nodes, padded rows)."""

    points: Floats  # expected contribution of a node to its parent's total
    totals: Floats  # sum of the points of a concept's inputs
    gradients: Floats  # of the log likelihood with respect to a concept's total
    hessians: Floats  # Gauss-Newton approximation of the negative second derivative


class _Layout(NamedTuple):
    order: Ints
    blocks: MixedClassBlocks
    n_values: int
    n_cuts: int


class SumFitter:
    """An Adam fitter for sum trees. Each thread uses `copy_for_worker`, for its own buffers and `work` counter."""

    def __init__(
        self,
        rows: Rows,
        directions: Mapping[int, int],
        has_ordered_classes: bool,
        penalty_weights: PenaltyWeights = EXPLORATORY_PENALTIES,
    ) -> None:
        self._penalty_weights = penalty_weights
        self.rows, self.directions, self.has_ordered_classes = rows, directions, has_ordered_classes
        # A mini-batch must mix the classes, so the class is encoded as one more feature.
        x, sizes = np.vstack([rows.x, rows.y]), np.append(rows.sizes, rows.n_classes)
        blocks, self.row_indices = build_row_blocks(rows._replace(x=x, sizes=sizes, y=np.zeros_like(rows.y)))
        self._blocks = blocks
        self.value_offsets = blocks.value_offsets[:-1]
        self.padded_weights = blocks.weights.ravel()
        all_indicators = blocks.indicators.transpose(1, 0, 2).reshape(-1, len(self.row_indices))
        self.indicators = all_indicators[: self.value_offsets[-1]]
        self.total_weight = float(self.padded_weights.sum())
        self.max_nodes, self._max_values = 3 * len(sizes) + _N_EXTRA_NODES, int(max(sizes.max(), MAX_CONCEPT_VALUES))
        self._allocate_buffers()

    def copy_for_worker(self) -> Self:
        fitter = copy(self)
        fitter._allocate_buffers()
        return fitter

    def create_empty_tree(self, classes: tuple[int, ...], noise_std: float) -> SumTree:
        return SumTree.create_root_only(classes, self.max_nodes, self._max_values, noise_std, _INITIAL_LABEL_NOISE)

    def fit_flat_tree(self, features: Container[int] | None = None, required_features: Iterable[int] = ()) -> SumTree:
        """Fit a single sum over `features`, by default `required_features` plus the monotone and significant ones."""
        rows = self.rows
        class_weights = np.bincount(rows.y, rows.weights, rows.n_classes)
        ranks = np.arange(float(rows.n_classes)) if self.has_ordered_classes else compute_class_ranks(rows)
        classes = tuple(label for label in np.argsort(ranks).tolist() if class_weights[label] > 0)
        effects, significance, residuals = fit_main_effects(rows, ranks)
        tree = self.create_empty_tree(classes, float(residuals.std()) + 1e-3)
        if features is None:
            is_significant = significance >= min(_MIN_SIGNIFICANCE, significance.max())
            features = {*required_features, *self.directions, *np.flatnonzero(is_significant).tolist()}
        for feature, weights in enumerate(effects):
            if feature in features:
                self.add_feature(tree, ROOT_NODE, feature, weights)
        self.set_class_order(tree, classes, self.compute_activations(tree).totals[ROOT_NODE])
        self._run_stage(tree, self._build_layout(tree), _FLAT_TREE_STEPS, _FLAT_TREE_RATE / _INITIAL_RATE)
        return self.fit(tree)

    def add_feature(self, tree: SumTree, parent: int, feature: int, weights: Floats) -> int:
        return tree.add_feature(parent, feature, self.value_offsets[feature], self.directions.get(feature, 0), weights)

    def set_class_order(self, tree: SumTree, classes: tuple[int, ...], totals: Floats) -> None:
        """Set the order of `classes`, and cut the root's `totals` at the quantiles of the class frequencies."""
        cumulative_fractions = np.bincount(self.rows.y, self.rows.weights)[list(classes)].cumsum() / self.total_weight
        tree.classes, tree.get_cuts(ROOT_NODE)[:] = classes, np.quantile(totals, cumulative_fractions[:-1].clip(0, 1))

    def fit(
        self,
        tree: SumTree,
        baseline_score: float = -math.inf,
        max_extra_stages: int = _MAX_EXTRA_STAGES,
        rate_factor: float = 1.0,
    ) -> SumTree:
        """Fit `tree` and return the best stage's result, which may be a copy. `tree` itself is modified too.

        The fit stops early if `baseline_score` is out of reach. `rate_factor` scales the learning rates.
        """
        penalty, layout = compute_size_penalty(tree, self.total_weight, self._penalty_weights), self._build_layout(tree)
        tree.score = self._run_stage(tree, layout, _STEPS_PER_STAGE, rate_factor) - penalty
        margin = _EARLY_STOP_MARGIN - _RELATIVE_EARLY_STOP_MARGIN * tree.score
        for _ in range(max_extra_stages):
            if not tree.score + margin >= baseline_score:
                break
            candidate = tree.copy()
            candidate.score = (
                self._run_stage(candidate, layout, _STEPS_PER_STAGE, rate_factor * _EXTRA_STAGE_RATE_FACTOR) - penalty
            )
            gain = candidate.score - tree.score
            tree, margin = candidate if gain > 0 else tree, _FUTURE_GAIN_FACTOR * gain
            if not gain > _CONVERGENCE_TOLERANCE:
                break
        if max_extra_stages:
            tree.nodes[:, IS_CHANGED] = False
        return tree

    def compute_activations(self, tree: SumTree) -> NodeActivations:
        layout = self._build_layout(tree)
        order = layout.order.tolist()
        stored_activations = np.zeros((max(order) + 1, N_STORED_ACTIVATIONS, *self._blocks.weights.shape), np.float32)
        self._run_stage(tree.copy(), layout, 0, 0.0, stored_activations.reshape(-1, SIMD_WIDTH))
        self.work += _RUN_WORK + stored_activations.size // 2
        activations = stored_activations.reshape(len(stored_activations), N_STORED_ACTIVATIONS, -1)
        hessians = activations[:, likelihood.SENSITIVITY]
        hessians[ROOT_NODE] *= self.padded_weights
        for node in order[-2::-1]:
            if node in tree.children:
                hessians[node] *= hessians[node] * hessians[tree.get_parent(node)]
        return NodeActivations(
            activations[:, likelihood.POINTS],
            activations[:, likelihood.MEAN],
            activations[:, likelihood.GRAD_MEAN],
            hessians,
        )

    def _build_layout(self, tree: SumTree) -> _Layout:
        order, sizes = tree.get_topological_order(), tree.nodes[:, SIZE].tolist()
        blocks = MixedClassBlocks(
            self._blocks.indicators, self._blocks.weights, np.add(self.value_offsets[-1], tree.classes)
        )
        n_cuts = sum(map(sizes.__getitem__, tree.children)) - len(tree.children)
        return _Layout(np.array(order), blocks, sum(map(sizes.__getitem__, order)), n_cuts)

    def _run_stage(
        self, tree: SumTree, layout: _Layout, n_steps: int, rate_factor: float, stored_activations: Floats | None = None
    ) -> float:
        """Run `n_steps` of Adam on `tree` in place, and return its score without the size penalty.

        `rate_factor` scales the learning rates. `stored_activations`, if given, receives the per-row activations.
        """
        (order, blocks, n_values, n_cuts), n_blocks = layout, len(layout.blocks.weights)
        buffers = (
            self._buffers
            if stored_activations is None
            else self._buffers._replace(stored_activations=stored_activations)
        )
        buffers.adam_state.fill(0)
        batch_size = min(n_blocks, _MIN_BATCH_SIZE + int(n_blocks * _BATCH_FRACTION))
        schedule = AdamSchedule(
            n_steps, batch_size, tree.block_offset, rate_factor * _INITIAL_RATE, rate_factor * _FINAL_RATE
        )
        cost = run_adam(order, tree.nodes, tree.parameters, blocks, buffers, schedule)
        tree.block_offset += n_steps * batch_size + 1
        tree.log_likelihood = float(self.padded_weights @ np.log(buffers.stored_activations[:n_blocks].ravel() + 1e-30))
        self.work += _RUN_WORK + n_steps * _PARAMETER_WORK * (n_values + n_cuts)
        self.work += (n_blocks + n_steps * batch_size) * (_VALUE_WORK * n_values + _CUT_WORK * n_cuts)
        return (
            tree.log_likelihood
            - self._penalty_weights.weight_cost * cost
            - compute_optimism_penalty(tree, n_cuts - len(tree.classes) + 1)
        )

    def _allocate_buffers(self) -> None:
        self.work, shape = 0.0, (self.max_nodes, N_PARAMETER_KINDS, self._max_values)
        self._buffers = SumBuffers(
            allocate_aligned_zeros(
                (self.max_nodes * (likelihood.FIRST_CUT + likelihood.ACTIVATIONS_PER_CUT * self._max_values),)
            ),
            np.zeros((math.prod(shape), N_PARTIAL_SUMS), np.float32),
            np.zeros((N_ADAM_ARRAYS, *shape), np.float32),
            np.zeros((self.max_nodes, N_PRIOR_STATISTICS)),
            allocate_aligned_zeros((len(self._blocks.weights),)),
        )
