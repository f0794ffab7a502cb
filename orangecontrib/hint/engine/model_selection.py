"""Fitting both kinds of model, a tree of tables and a scorecard, and choosing between them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from .data.examples import Examples
from .data.groups import resolve_groups
from .gam.learner import ScorecardLearner
from .gam.scorecard import Scorecard
from .inputs.column_selection import select_encodings
from .inputs.feature_encoding import FeatureEncoding
from .inputs.rows import Rows, sample_examples, to_rows
from .options import Options
from .runtime.linear_algebra import limit_blas_threads
from .runtime.monitor import Monitor
from .tree.fitting.fitter import TableFitter
from .tree.fitting.optimism import estimate_tree_optimism
from .tree.objective.structure import Tree
from .tree.postprocessing.consensus import find_consensus_tree
from .tree.postprocessing.discretization import discretize_tables
from .tree.postprocessing.numeric_root import fit_regression_root
from .tree.postprocessing.to_nodes import build_tree_spec
from .tree.search.neighborhoods import is_exact
from .tree.search.rounds import Search, Show
from .tree.search.rule_covering import find_exact_cover
from .tree.search.user_groups import GroupTooLargeError

FINAL_ROWS = 50_000  # more would sharpen the details, and slow down every last step

# When one kind is so far ahead that the other gets no more work. Looser bounds save time, and risk the better model.
_TREE_LEAD = 0.9  # the tree's score over the scorecard's, at most
_HOPELESS_GAP = 0.02  # share of the loss without inputs by which the tree lags
_LOST_COST = 0.5  # share of its cost that it would lose on more rows, at least
_DIRECTED_SHARE = 0.5  # of the inputs, beyond which the scorecard has tried too few concepts to be trusted in this

# Exact rules pay the full length of their description, where a tree pays about half of its own.
_COVER_WEIGHT, _COVER_OPTIMISM = 0.75, 0.3  # shares of that length: to be preferred to the tree, and then as its cost
_HOPEFUL_SHARE = 0.5  # of the loss without inputs: where both models leave more, no rules are looked for

# A tree's loss over the scorecard's, up to which it wins. It makes more claims, so it must be exact or clearly better.
_EXACT_MARGIN, _NOISY_MARGIN = 1.03, 0.95
_PERFECT, _PERFECT_MARGIN = 0.05, 0.02  # shares of the loss without inputs: where both are that good, ratios mislead
_NEARLY_EXACT = 0.17  # share of the loss without inputs that is left on the training rows

# To beat a model without inputs. Higher bars invent less on noise, and miss weak effects.
_CLEAR_LEAD, _CLEAR_SHARE = 3.0, 0.1  # nats, or on a tiny table this share of the loss
_EXPLAINING_OPTIMISM, _OPTIMISM_BY_WIDTH, _NARROW_TABLE = 0.5, 0.3, 8  # more of a tree's cost; and columns


class Comparison(NamedTuple):
    """Each loss is an estimate for as many new rows as `rows` has: in nats, or as `Loss.error` has it for amounts."""

    winner: Literal["tree", "scorecard", "nothing"]
    rows: Rows
    codings: Sequence[FeatureEncoding]  # of the columns that could be joined in concepts
    tree: Tree | None  # hard, below a root of class distributions; None if none was searched for
    fitter: TableFitter | None  # with the tree's codings
    tree_loss: float
    scorecard: Scorecard | None  # None if the tree is exact, or the user stopped the search
    chance_loss: float  # of a model without inputs


@limit_blas_threads()
def compare(examples: Examples, options: Options, monitor: Monitor, show: Show = lambda *_: None) -> Comparison:
    if not any(examples.directions) or examples.target_values is not None:
        return _Contest(examples, options, monitor).run(show)
    found = _Contest(examples, options, monitor.create_submonitor(0, 0.3)).run(show)
    if found.winner == "tree" and found.tree and found.fitter:
        return found._replace(
            tree=find_consensus_tree(found.tree, found.fitter, options, monitor.create_submonitor(0.3, 1))
        )
    return found


class _Contest:
    def __init__(self, examples: Examples, options: Options, monitor: Monitor) -> None:
        self._examples, self._options, self._monitor = examples, options, monitor
        sample = self._sample = sample_examples(examples, FINAL_ROWS)
        rows = self._rows = to_rows(sample)
        self._groups, self._has_classes = resolve_groups(options.groups, examples), sample.target_values is None
        totals = np.bincount(rows.y, rows.weights)
        self._class_loss = float(
            rows.target.compute_loss(totals) + np.count_nonzero(totals) - 1
        )  # or that of an amount's ranges
        self._chance = self._class_loss if self._has_classes else rows.weights.sum() / 2 + 1
        self._codings = select_encodings(examples, rows, options, monitor.create_submonitor(0, 0.05))
        self._is_directed = sum(own.direction != 0 for own in self._codings) > _DIRECTED_SHARE * len(self._codings)
        self._learner: ScorecardLearner | None = None

    def run(self, show: Show) -> Comparison:
        # Measured numbers mostly add up, so with them the scorecard goes first, and the search is often spared.
        if any(coding.is_continuous for coding in self._codings):
            self._fit_scorecard(self._monitor.create_submonitor(0.05, 0.2))
        tree, fitter = self._search(show)
        if tree is None and self._learner is None:
            self._fit_scorecard(self._monitor.create_submonitor(0.2, 0.9))
        learner, tree_loss = self._learner, math.inf
        if tree and fitter:
            tree_loss = self._tree_loss(tree, fitter)
            if learner and learner.is_grown and (learner.is_smooth or not self._tree_wins(tree, tree_loss)):
                learner.adopt(tree, fitter.encodings)
        winner = self._winner(tree, fitter, tree_loss)
        card = learner.finish() if learner else None
        return Comparison(winner, self._rows, self._codings, tree, fitter, tree_loss, card, self._chance)

    @property
    def _card_loss(self) -> float:
        return self._learner.card.held_out_loss() if self._learner else math.inf

    @property
    def _is_thorough(self) -> bool:
        """Whether the tree gets its whole search, however good the scorecard is.

        A scorecard has points for each class apart, so it says little about a tree whose classes are graded.
        """
        return self._options.effort > 1 or (self._is_directed and self._has_classes and self._rows.n_classes > 2)

    @property
    def _bar(self) -> float:
        """The loss for each row that a tree is to beat, if that may cut its search short."""
        has_bar = self._has_classes and not self._is_thorough
        return float(self._card_loss / self._rows.weights.sum()) if has_bar else math.inf

    def _fit_scorecard(self, monitor: Monitor, search: Search | None = None) -> None:
        if self._class_loss > 0:
            self._learner = ScorecardLearner(
                self._sample, self._codings, self._groups, monitor.create_submonitor(0, 0), self._options.n_jobs
            )
            if self._groups or not (search and self._has_classes and self._is_far_ahead(search)):
                self._learner.grow(monitor)

    def _search(self, show: Show) -> tuple[Tree, TableFitter] | tuple[None, None]:
        """A scorecard that is there already says how much work a tree is worth."""
        monitor, learner = self._monitor, None if self._is_thorough else self._learner
        is_smooth, only_adds_up = (learner.is_smooth, learner.only_adds_up) if learner else (False, False)
        only_adds_up &= not self._is_directed
        if is_smooth and not self._has_classes:
            return None, None
        try:
            search = Search(self._examples, self._codings, self._options, monitor.create_submonitor(0.2, 0.2))
        except GroupTooLargeError:
            return None, None
        if is_smooth and only_adds_up:
            search.glance(monitor.create_submonitor(0.2, 0.25))
        if (
            not (is_smooth and only_adds_up)
            or self._on_all_rows(search, search.best.description_length) < self._card_loss
        ):
            search.explore(monitor.create_submonitor(0.25, 0.7), show, self._bar, is_smooth or only_adds_up)
            is_settled = monitor.is_stop_requested() or (self._has_classes and is_exact(search.best, search.fitter))
            if self._learner is None and not is_settled:
                self._fit_scorecard(monitor.create_submonitor(0.7, 0.8), search)
            if not self._is_hopeless(search):
                search.refine(monitor.create_submonitor(0.8, 0.9), show, self._bar)
        rows = search.fitter.columns if self._is_hopeless(search) else self._rows
        tree, fitter = discretize_tables(
            search.best, TableFitter(rows, search.fitter.encodings), monitor.create_submonitor(0.9, 0.95)
        )
        return (self._has_classes and not is_smooth and self._as_rules(tree, fitter)) or (tree, fitter)

    def _is_hopeless(self, search: Search) -> bool:
        """More rows would mend a tree's details, but not close a wide gap."""
        gap = self._on_all_rows(search, _LOST_COST * search.best.cost - search.best.log_likelihood) - self._card_loss
        return self._has_classes and gap > _HOPELESS_GAP * self._chance

    def _as_rules(self, tree: Tree, fitter: TableFitter) -> tuple[Tree, TableFitter] | None:
        """A few rules in the place of the tree, if they are exact and shorter."""
        is_hopeful = min(self._tree_loss(tree, fitter), self._card_loss) < _HOPEFUL_SHARE * self._chance
        if self._groups or self._monitor.is_stop_requested() or is_exact(tree, fitter) or not is_hopeful:
            return None
        fitter = TableFitter(self._rows, fitter.encodings)
        if not (cover := find_exact_cover(fitter, tree.description_length / _COVER_WEIGHT)):
            return None
        tree, fitter = discretize_tables(cover.tree, fitter, self._monitor.create_submonitor(0.95, 0.95))
        tree.cost = _COVER_OPTIMISM * cover.description_length
        return tree, fitter

    def _on_all_rows(self, search: Search, nats: float) -> float:
        return float(nats * self._rows.weights.sum() / search.fitter.total_weight)

    def _is_far_ahead(self, search: Search) -> bool:
        """Whether the tree is as good as hard, and so much better that concepts in the scorecard would not catch up."""
        length = self._on_all_rows(search, search.best.description_length)
        return search.best.is_deterministic and length < _TREE_LEAD * self._card_loss

    def _tree_loss(self, tree: Tree, fitter: TableFitter, more_optimism: float = 0.0) -> float:
        share = fitter.total_weight / float(self._rows.weights.sum())  # a hopeless tree was finished on a sample
        optimism = estimate_tree_optimism(tree, fitter.encodings, share * self._class_loss) + more_optimism * tree.cost
        if self._has_classes:
            return (optimism - tree.log_likelihood) / share
        _, loss, held_out = fit_regression_root(build_tree_spec(tree, fitter.encodings, self._sample), FINAL_ROWS)
        return loss.compute_prediction_loss(held_out, optimism)

    def _tree_wins(self, tree: Tree, tree_loss: float) -> bool:
        if self._has_classes and tree_loss < _PERFECT * self._chance:
            return tree_loss < self._card_loss + _PERFECT_MARGIN * self._chance
        if -tree.log_likelihood < _NEARLY_EXACT * self._class_loss:
            return tree_loss < _EXACT_MARGIN * self._card_loss
        return tree_loss + self._has_classes * self._width_optimism * tree.cost < _NOISY_MARGIN * self._card_loss

    @property
    def _width_optimism(self) -> float:
        """Of the many trees tried, some fit noise, and the more columns there are the better."""
        return _OPTIMISM_BY_WIDTH * math.log(max(1, len(self._rows.x) / _NARROW_TABLE))

    def _winner(
        self, tree: Tree | None, fitter: TableFitter | None, tree_loss: float
    ) -> Literal["tree", "scorecard", "nothing"]:
        bar = self._chance - min(_CLEAR_LEAD, _CLEAR_SHARE * self._chance)
        learner = self._learner
        is_card_real = learner is not None and bool(self._groups or (learner.card.terms and self._card_loss < bar))
        if tree and fitter and (not is_card_real or self._tree_wins(tree, tree_loss)):
            more = _EXPLAINING_OPTIMISM * (-tree.log_likelihood > self._class_loss / 2) + self._width_optimism
            if self._groups or (tree.get_features() and self._tree_loss(tree, fitter, more) < bar):
                return "tree"
        return "scorecard" if is_card_real else "nothing"
