"""Fitting a scorecard: first the inputs one by one, and then the concepts that do better than their sum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..data.huber_loss import HuberLoss
from ..inputs.monotone_fraction import compute_monotone_fraction
from ..runtime.arrays import Ints
from ..runtime.monitor import Monitor
from .basis import main_blocks
from .interactions.boxes import Box
from .interactions.proposals import ConceptProposer
from .interactions.selection import Proposal, select
from .interactions.tabulation import bundles, tabulate
from .regression import Block, Regression
from .variables import Variable

FIRST_ROUNDS, _LATER_ROUNDS = 8, 2  # of fitting, at most: the variances move a little in each
_GROWTH_ROUNDS = 8  # at most: each can add many concepts, and make them one input deeper
_LEAST_GROWTH = 0.02  # share of the loss that a round must save, for another to follow
_TUNING_COST = 0.3  # nats by which a term, whose variance was fitted to all rows, seems too good on the left-out ones
_KEPT_SHARE = 0.1  # of the variance of its points, which a term must have in its direction

# When an input is idle, in nats. Higher bars leave out more idle inputs, and more weak ones.
_INPUT_PRICE = 0.5  # evidence for it, given the others
_TRIFLING_SHARE = 0.001  # of the loss: what its points are worth
_CLEAR_ALONE = 3.0  # what they would be worth with no other input
_MANY_CURVES = 8  # from which their bends can add up to much noise
_BLOCK_PRICE = -1.5  # evidence for one part of a term: it goes only if the data speaks against it


class Subtotal(NamedTuple):
    name: str
    members: tuple[Variable | Subtotal, ...]


@dataclass
class Scorecard:
    model: Regression
    classes: Ints  # those with rows: one for each score, or under thresholds from the lowest up
    claims: set[frozenset[int]] = field(default_factory=set)
    prices: dict[Variable, float] = field(default_factory=dict)  # nats that each concept may have gained by chance
    kept: set[Variable] = field(default_factory=set)  # because the user asked for them
    subtotals: list[Subtotal] = field(default_factory=list)  # the highest ones
    input_bias: float = 0.0  # nats that an input may have gained by being picked from more
    selection_bias: float = 0.0  # nats gained by dropping inputs, judged on the same rows

    @property
    def terms(self) -> dict[Variable, list[Block]]:
        terms = defaultdict(list)
        for block in self.model.blocks:
            if isinstance(block.owner, Variable):
                terms[block.owner].append(block)
        return dict(terms)

    @property
    def boxes(self) -> list[Block]:
        return [block for block in self.model.blocks if isinstance(block.owner, Box)]

    @property
    def optimism(self) -> float:
        """The nats by which even left-out rows make it look too good, since they helped to choose its terms."""
        chance = sum(self.prices.get(variable, _TUNING_COST + self.input_bias / 2) for variable in self.terms)
        return self.selection_bias + chance

    def held_out_loss(self, penalty: float = 0.0) -> float:
        """An estimate of the loss on as many new rows."""
        return self.model.held_out_loss(self.optimism + penalty)

    def gains(self) -> dict[Variable, float]:
        """The share of the held-out loss that each concept saves.

        A Bayes factor is that gain in nats, summed over the rows as each is predicted from those before it.
        """
        loss, gains = self.held_out_loss(), {}
        for variable, blocks in self.terms.items():
            if variable in self.prices:
                nats = max(0.0, self.model.evidence(blocks) - self.prices[variable] / 2)
                if isinstance(self.model.loss, HuberLoss):  # without the concept, the noise would be taken as larger
                    half = float(self.model.loss.weights.sum()) / 2
                    nats = half * float(np.log1p(nats / half))
                gains[variable] = 1 - loss / (self.held_out_loss(nats) + 1e-300)
        return gains

    def add_terms(self, blocks: Iterable[Block]) -> None:
        self.model.add(blocks)
        self.model.fit(_LATER_ROUNDS)

    def prune(self) -> None:
        """Drop the concepts that no longer pay their price, the idle inputs, and the parts that do nothing."""
        groups = []
        for variable, blocks in self.terms.items():
            if variable not in self.kept and (variable in self.prices or self._is_weak(blocks)):
                groups.append((blocks, self.prices.get(variable, _INPUT_PRICE + self.input_bias)))
        parts = [([block], block.price or _BLOCK_PRICE) for block in self.model.blocks if block.owner not in self.kept]
        if self.model.prune(groups, parts):
            self.model.fit(_LATER_ROUNDS)

    def drop_contrary(self) -> None:
        """Drop the terms whose points mostly go against their direction, so that the others are fitted without them."""
        while contrary := [
            block
            for own, blocks in self.terms.items()
            if own.direction and own not in self.kept and _goes_against(own, blocks)
            for block in blocks
        ]:
            self.model.remove(contrary)
            self.model.fit(_LATER_ROUNDS)

    def straighten(self) -> None:
        """Drop a kind of bend from all curves, if the evidence is against it over all of them."""
        kinds = ([block for block in self.model.blocks if block.kind == kind] for kind in ("bend", "spike", "trend"))
        if self.model.prune([(blocks, 0.0) for blocks in kinds if len(blocks) >= _MANY_CURVES]):
            self.model.fit(_LATER_ROUNDS)

    def _is_weak(self, blocks: Sequence[Block]) -> bool:
        """Any other input stays: if many stand in for each other, each adds little, but they steady the total."""
        model = self.model
        is_trifling = model.importance(blocks) < _TRIFLING_SHARE * model.training_loss
        return is_trifling or model.alone(blocks) < _CLEAR_ALONE + self.input_bias

    def accept(self, proposals: Sequence[Proposal]) -> bool:
        taken = select(self.model, proposals, self.claims)
        if taken:
            self.add_terms(block for proposal in taken for block in (proposal.block, *proposal.rivals))
        for block, price, _, claim, claim_price in taken:
            if claim and isinstance(block.owner, Variable):
                self.prices[block.owner] = price + claim_price
        return bool(taken)

    def grow(self, proposer: ConceptProposer, monitor: Monitor) -> None:
        for done in range(_GROWTH_ROUNDS):
            monitor.report_progress(done / _GROWTH_ROUNDS)
            before = self.model.held_out_loss()
            if monitor.is_stop_requested() or not self.accept(proposer.propose()):
                break
            self.prune()
            if self.model.held_out_loss() > (1 - _LEAST_GROWTH) * before:
                break

    def join_boxes(self, claim_price: Callable[[int], float]) -> list[Variable]:
        """Replace boxes by tables. One on a single number that no table takes is a jump in its curve."""
        tables, boxes = [], self.boxes
        for bundle in bundles(boxes):
            if len(bundle[0].owner.leaves) > 1:
                tables.append(Variable.of_grid(tabulate(self.model, bundle)))
                self.prices[tables[-1]] = claim_price(len(tables[-1].leaves)) + sum(block.price for block in bundle)
                continue
            for block in bundle:
                condition = block.owner.conditions[0]
                block.owner, block.kind = condition.variable, "blank" if condition.reads_blank else "step"
        if tables:
            self.model.remove([block for block in boxes if isinstance(block.owner, Box)])
            self.model.add(block for table in tables for block in main_blocks(table))
            self.model.fit(FIRST_ROUNDS)
        return tables


def _goes_against(variable: Variable, blocks: Sequence[Block]) -> bool:
    """Whether hardly any of its points would be left, once they keep to its direction."""
    masses = variable.masses[:-1] + 1e-9
    means = variable.totals(np.sum([block.points[0] for block in blocks], 0) * variable.weights)[:-1] / masses
    means -= np.average(means, weights=masses)
    return compute_monotone_fraction(means, masses, variable.direction > 0) < _KEPT_SHARE
