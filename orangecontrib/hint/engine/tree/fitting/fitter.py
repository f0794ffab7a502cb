"""Fitting and scoring of table trees on fixed rows, with work accounting."""

import math
from collections.abc import Collection, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np

from ...inputs.feature_encoding import FeatureEncoding, apply_encodings, get_feature_directions
from ...inputs.rows import Rows
from ...runtime.arrays import Floats
from ..objective.blocks import build_row_blocks
from ..objective.likelihood import MESSAGE_OFFSET, NO_FEATURE, PRIOR_OFFSET, TABLE_OFFSET
from ..objective.packing import PRIOR_MEAN, PackedTree, pack_tree
from ..objective.score import compute_structure_penalty
from ..objective.structure import SoftConcept, Tree
from .edits import sort_values_by_effect
from .em import ROOT_ONLY_SHARPNESS, EMSchedule, fit_tables

# Fraction of each cell that is spread uniformly, so that EM can move cells that had become deterministic.
DEFAULT_SMOOTHING = 0.02
# The initial noise rate is at least the smoothing divided by this. Otherwise the first errors would dominate the fit.
_SMOOTHING_TO_NOISE_RATIO = 3
_FIT_WORK = 250_000  # measured nanoseconds to set up a fit
_MESSAGE_PASSES = 3  # measured cost of storing the messages, in passes


class Messages(NamedTuple):
    """Per-row messages of shape (values, padded rows). `TableFitter.row_indices` maps padded rows to rows."""

    upward: dict[int, Floats]  # distribution of each concept
    downward: dict[int, Floats]  # gradient of the weighted log likelihood with respect to it
    feature_gradients: list[tuple[int, Floats]]  # the same gradient for each use of a feature; zero in indexed tables


class TableFitter:
    """An EM fitter for table trees on `columns`, encoded by `encodings`.

    Threads may share its arrays but not its `work` counter, so each thread uses `copy_for_worker`.
    """

    def __init__(self, columns: Rows, encodings: Sequence[FeatureEncoding]) -> None:
        self.columns, self.encodings = columns, encodings
        self.rows = apply_encodings(columns, encodings)
        self.sizes: list[int] = self.rows.sizes.tolist()
        self.directions = get_feature_directions(encodings)
        self.total_weight = float(columns.weights.sum())
        self.blocks, self.row_indices = build_row_blocks(self.rows)
        self.padded_codes = np.ascontiguousarray(self.rows.x[:, self.row_indices])
        self.padded_weights = self.blocks.weights.ravel()
        self.work = 0.0  # approximate nanoseconds on one core
        self._indexable_features = set(np.flatnonzero(self.blocks.is_complete).tolist())

    def copy_for_worker(self, dense_features: Collection[int] = ()) -> Self:
        """Return a shallow copy with its own `work` counter.

        The copy does not index tables over `dense_features`, so it computes the gradients of those features.
        """
        fitter = copy(self)
        fitter.work, fitter._indexable_features = 0.0, self._indexable_features.difference(dense_features)
        return fitter

    def is_indexed(self, inputs: tuple[int, ...]) -> bool:
        """Return True if a table over `inputs` is evaluated by indexing instead of summing over its cells."""
        return self._indexable_features.issuperset(inputs)

    def fit(
        self,
        tree: Tree,
        max_rounds: int,
        baseline_score: float = -math.inf,
        smoothing: float = 0.0,
        sharpness: float = 0.0,
    ) -> Tree:
        """Return a copy of `tree` refitted by at most `max_rounds` rounds of EM.

        If its score does not exceed `baseline_score`, return an empty tree; the fit stops early once that is evident.
        `smoothing` is the fraction of each cell that is first spread uniformly. `sharpness`, from 0 to 1, pushes the
        inner tables towards deterministic ones; at ROOT_ONLY_SHARPNESS they are frozen.
        """
        if (
            (directions := tree.propagate_directions(self.directions))
            and max_rounds
            and sharpness < ROOT_ONLY_SHARPNESS
        ):
            sort_values_by_effect(tree := tree.copy(), directions)
        packed, structure_cost = pack_tree(tree, self.is_indexed, directions), self._compute_structure_penalty(tree)
        score, log_likelihood, tables_cost, noise = self._run_em(
            packed,
            max(tree.noise, smoothing / _SMOOTHING_TO_NOISE_RATIO),
            EMSchedule(max_rounds, baseline_score + structure_cost, smoothing, sharpness, self.total_weight),
        )
        if not score - structure_cost > baseline_score:
            return Tree({})
        table_starts = packed.concepts[:, TABLE_OFFSET].tolist()
        prior_starts = [*packed.concepts[:, PRIOR_OFFSET].tolist(), len(packed.priors)]
        concepts = {}
        for index, key in enumerate(packed.order):
            concept = tree.concepts[key]
            entries = packed.entries[: PRIOR_MEAN + 1, table_starts[index] : table_starts[index] + concept.table.size]
            table, counts, prior_mean = entries.reshape(-1, *concept.table.shape)
            prior = packed.priors[prior_starts[index] : prior_starts[index + 1]]
            concepts[key] = SoftConcept(
                concept.inputs, table, np.asarray(counts.sum(-1) + 1e-4), concept.name, prior, prior_mean
            )
        return Tree(concepts, noise, score - structure_cost, log_likelihood, structure_cost + tables_cost)

    def compute_messages(self, tree: Tree) -> Messages:
        """Run one upward and one downward pass over `tree`, and return the messages of every row."""
        # Allocate a spare block: the kernel treats a single-block buffer as a request not to store messages.
        packed = pack_tree(tree, self.is_indexed, {}, len(self.blocks.labels) + 1)
        self._run_em(packed, tree.noise, EMSchedule(0, -math.inf, 0.0, 0.0, self.total_weight))
        self.work += _MESSAGE_PASSES * packed.work_per_block * len(self.blocks.labels)
        upward, downward = (
            buffer[:-1].transpose(1, 0, 2).reshape(-1, len(self.row_indices)) for buffer in packed.buffers[:2]
        )
        starts = zip(packed.order, packed.concepts[:, MESSAGE_OFFSET].tolist(), strict=True)
        slices = {key: slice(start, start + tree.concepts[key].size) for key, start in starts}
        feature_gradients = [
            (feature, downward[offset : offset + size])
            for size, offset, feature, _ in packed.inputs.tolist()
            if feature != NO_FEATURE
        ]
        return Messages(
            {key: upward[concept_slice] for key, concept_slice in slices.items()},
            {key: downward[concept_slice] for key, concept_slice in slices.items()},
            feature_gradients,
        )

    def _run_em(self, packed: PackedTree, noise: float, schedule: EMSchedule) -> tuple[float, float, float, float]:
        """Call `fit_tables` and count its work. Return the score, log likelihood, table penalty and noise rate."""
        score, log_likelihood, cost, noise, n_passes = fit_tables(
            packed.concepts, packed.inputs, packed.entries, packed.priors, noise, self.blocks, packed.buffers, schedule
        )
        self.work += _FIT_WORK + n_passes * (packed.work_per_block * len(self.blocks.labels) + packed.work_per_pass)
        return score, log_likelihood, cost, noise

    def _compute_structure_penalty(self, tree: Tree) -> float:
        selection_bias = self.total_weight * sum(self.encodings[feature].cost for feature in set(tree.get_features()))
        return compute_structure_penalty(
            tree, len(self.columns.sizes), len(self.sizes), selection_bias, self.directions
        )
