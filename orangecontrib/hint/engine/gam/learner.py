"""The stages of fitting a scorecard, between which the search for a tree takes its turn."""

import math
from collections.abc import Sequence

import numpy as np

from ..data.examples import Examples
from ..data.groups import Group
from ..data.huber_loss import HuberLoss
from ..data.intervals import MAX_CODES
from ..inputs.feature_encoding import FeatureEncoding
from ..runtime.arrays import MISSING
from ..runtime.monitor import Monitor
from ..tree.objective.structure import ROOT, Tree
from .basis import SMOOTH_KINDS, main_blocks
from .groups import fit_groups
from .input_selection import choose_inputs
from .interactions.proposals import ConceptProposer
from .interactions.selection import Proposal
from .interactions.tabulation import MAX_VALUES
from .loss_selection import FACTOR_MARGIN, best_regression, factor_loss, first_fit
from .scorecard import Scorecard
from .variables import Grid, Variable

_SMOOTH_SHARE = 0.5  # of the points: lower spares more searches, and may miss an exact hierarchy over cut numbers
_MUCH_BETTER = 0.8  # share of the loss that concepts leave, from which the idle inputs get another try
_NEW_PICTURE = 0.95  # and from which the effects do not just add up, so that the kind of loss is chosen anew
_WITHIN_REACH = 1.15  # factors' loss over the sum's, without concepts, up to which they are tried with concepts
_NATS_PER_RULE = 0.7  # that a table which the search fitted may have gained by chance, for two values


class ScorecardLearner:
    """It starts with the inputs one by one. The target must vary in `sample`."""

    card: Scorecard

    def __init__(
        self,
        sample: Examples,
        codings: Sequence[FeatureEncoding],
        groups: Sequence[Group],
        monitor: Monitor,
        n_jobs: int | None,
    ) -> None:
        self._sample, self._groups, self._n_columns = sample, groups, len(sample.features)
        self.is_grown, self.only_adds_up, self._n_jobs = False, False, n_jobs
        grouped = {member for group in groups for member in group.inputs}
        inputs = self._inputs = choose_inputs(sample, grouped, [coding.column for coding in codings], monitor)
        self._free = {own for column, own in inputs.variables.items() if column not in grouped} - inputs.twins
        self._joinable = [own for coding in codings if (own := inputs.variables.get(coding.column)) in self._free]
        # A table or an index that the scorecard made over such an input could go against its direction.
        self._joinable = [own for own in self._joinable if not own.direction]
        self._grouped = {own for column, own in inputs.variables.items() if column in grouped}
        self._start(Scorecard(*best_regression(inputs.blocks(), sample, monitor, n_jobs)))

    def grow(self, monitor: Monitor) -> None:
        """Add the jumps, tables and indexes that its errors call for. They may show that another loss suits it."""
        card, sample, before, self.is_grown = self.card, self._sample, self.card.held_out_loss(), True
        self._add_concepts(monitor.create_submonitor(0, 0.7))
        self.only_adds_up = not card.held_out_loss() < _NEW_PICTURE * before
        if self.only_adds_up:
            return
        if len(card.classes) > 2:
            present = card.model, card.classes
            card.model, card.classes = best_regression(
                card.model.blocks, sample, monitor.create_submonitor(1, 1), self._n_jobs, present
            )
        elif (
            isinstance(loss := card.model.loss, HuberLoss)
            and not loss.is_multiplicative
            and (factors := factor_loss(sample))
        ):
            # The concepts may only mimic a product.
            model = first_fit(factors, self._inputs.blocks(), sample, monitor.create_submonitor(0.7, 0.7), self._n_jobs)
            self._start(Scorecard(model, card.classes))
            if self.card.held_out_loss() < _WITHIN_REACH * before:
                self._add_concepts(monitor.create_submonitor(0.7, 1))
            if not self.card.held_out_loss() < (1 - FACTOR_MARGIN) * card.held_out_loss():
                self.card = card

    def _start(self, card: Scorecard) -> None:
        self.card, card.input_bias = card, self._inputs.selection_bias
        card.kept.update(self._grouped)
        card.drop_contrary()
        before = card.model.held_out_loss()
        card.straighten()
        card.prune()
        gained = before - card.held_out_loss()
        card.selection_bias = max(0.0, gained / (card.held_out_loss(1) - card.held_out_loss() + 1e-300))  # in nats

    def _add_concepts(self, monitor: Monitor) -> None:
        card, inputs = self.card, self._inputs
        fit_groups(card, self._groups, inputs.variables, self._n_columns, monitor.create_submonitor(0, 0))
        numeric = [own for own in inputs.scored if own.numbers is not None and own in self._free and not own.direction]
        copies = [pair for pair in inputs.near_copies if not any(own.direction for own in pair)]
        self._proposer = ConceptProposer(card.model, numeric, self._joinable, near_copies=copies)
        before = card.held_out_loss()
        card.grow(self._proposer, monitor)
        card.join_boxes(self._proposer.claim_price)
        if card.held_out_loss() < _MUCH_BETTER * before:  # what was noise may have hidden some weak inputs
            idle = [own for own in inputs.scored if own in self._free and own not in card.terms]
            card.add_terms(block for own in idle for block in main_blocks(own, inputs.scored[own]))
        card.prune()

    def adopt(self, tree: Tree, codings: Sequence[FeatureEncoding]) -> None:
        """Take those of a hard tree's concepts, of any depth, that add to the scorecard. Call `grow` first."""
        tables: dict[int, Variable] = {}
        prices: dict[int, float] = {}
        for key in tree.get_topological_order():
            concept = tree.concepts[key]
            inputs = [
                tables.get(child) if child < 0 else self._inputs.variables.get(codings[child].column)
                for child in concept.inputs
            ]
            used, outputs = np.unique(concept.table.argmax(-1), return_inverse=True)
            if (
                key == ROOT and len(used) == 1 and not any(own.direction for own in codings)
            ):  # with a rare class, the root may tell only the risk
                risks = concept.table[..., concept.table.sum(tuple(range(concept.mass.ndim))).argmax()]
                used, outputs = np.unique(risks < np.average(risks, weights=concept.mass), return_inverse=True)
            readable = [own for own in inputs if own and (own.grid or own in self._free)]
            if len(readable) < len(inputs) or not 1 < len(used) <= MAX_VALUES:
                continue
            axes = (
                np.append(np.arange(own.n_levels), MISSING) if child < 0 else codings[child].codes
                for child, own in zip(concept.inputs, readable, strict=True)
            )
            tables[key] = Variable.of_grid(Grid(tuple(readable), tuple(axes), outputs.reshape(concept.mass.shape)))
            prices[key] = _NATS_PER_RULE * concept.mass.size * math.log2(len(used)) + sum(
                prices[child] if child < 0 else codings[child].cost * readable[0].weights.sum()
                for child in concept.inputs
            )
        proposals = [
            Proposal(
                main_blocks(table)[0], prices[key], (), table.leaves, self._proposer.claim_price(len(table.leaves))
            )
            for key, table in tables.items()
            if len(table.leaves) > 1
        ]
        if self.card.accept(proposals):
            self.card.prune()

    @property
    def is_smooth(self) -> bool:
        """Whether much of its points comes from smooth curves, which no table could follow."""
        model = self.card.model
        weights = {block: model.importance([block]) for block in model.blocks}
        smooth = (
            weight
            for block, weight in weights.items()
            if block.kind in SMOOTH_KINDS and block.owner.n_levels > MAX_CODES
        )
        return sum(smooth) > _SMOOTH_SHARE * sum(weights.values())

    def finish(self) -> Scorecard:
        self.card.drop_contrary()
        if len(self.card.classes):
            self.card.model.calibrate()
        return self.card
