"""Stochastic hill climbing with a tabu list and restarts."""

import math
from collections.abc import Callable, Hashable
from typing import Protocol

import numpy as np

from ...runtime.monitor import Monitor
from ...runtime.workers import map_in_batches

# The search restarts after this many proposals without improvement per edge, counting this many extra edges.
_STALLED_PROPOSALS_PER_EDGE, _EXTRA_EDGES = 5, 3
_MIN_IMPROVEMENT = 1  # nats of score that count as an improvement
_TABU_TENURE = 200  # proposals before a move may be repeated: fewer retry failures, more miss moves that became useful
# The mean accepted score loss: nats, plus a fraction of the score. Higher escapes local optima, but converges less.
_BASE_TEMPERATURE, _TEMPERATURE_SCORE_FRACTION = 0.7, 0.002

MAX_PARALLEL_TRIALS = 4  # proposals per step, so that two searches can use eight threads
_MIN_PARALLEL_TRIAL_WORK = 2e6  # nanoseconds per trial above which proposals are batched: shorter trials are GIL-bound
_TRIAL_WORK_SMOOTHING = 0.1  # weight of the latest trial in the exponential moving average of the work


class ScoredTree(Protocol):
    score: float
    log_likelihood: float

    @property
    def n_edges(self) -> int: ...


#: A candidate tree, and a callback that receives the score gain if the candidate is accepted.
type Proposal[Candidate: ScoredTree] = tuple[Candidate, Callable[[float], None]]


class WorkCounter(Protocol):
    work: float  # cumulative, in estimated nanoseconds


class Neighborhood[Candidate: ScoredTree](Protocol):
    """The moves and the evaluation for one kind of tree, on the rows of one round."""

    @property
    def fitter(self) -> WorkCounter: ...

    def refit_tree(self, tree: Candidate) -> Candidate:
        """Refit a tree from an earlier round, which may have used other rows or cuts."""

    def propose_move(self, tree: Candidate) -> Proposal[Candidate] | None: ...

    def evaluate_candidate(self, tree: Candidate, min_score: float, slot: int) -> tuple[Candidate, float]:
        """Return the fitted tree and the work spent. The fit may stop early if it cannot exceed `min_score`.

        Calls with different `slot` values may run concurrently.
        """

    def build_restart_tree(self, best: Candidate) -> Candidate | None:
        """Return a tree to restart from, or None to stop."""


class LocalSearch[Candidate: ScoredTree]:
    """The state of one search, which persists across rounds: its current and best trees, and its tabu list."""

    def __init__(self, initial_tree: Candidate, rng: np.random.Generator) -> None:
        self.local_optimum_scores: list[float] = []  # the final score of each finished run between restarts
        self.mean_trial_work = math.nan  # exponential moving average, in estimated nanoseconds
        self.rng, self._n_proposals = rng, 0
        self.reset_to(initial_tree)

    def reset_to(self, best: Candidate) -> None:
        """Replace both the current and the best tree with `best`, and clear the tabu list."""
        self.best = best
        self._restart_from(best)

    def run_search(
        self, neighborhood: Neighborhood[Candidate], work_budget: float, n_threads: int, monitor: Monitor
    ) -> None:
        """Search until `work_budget` is spent, a stop is requested, or the neighborhood declines to restart."""
        is_at_best, work_limit = self._current is self.best, neighborhood.fitter.work + work_budget
        self.best = neighborhood.refit_tree(self.best)
        self._accept_tree(self.best if is_at_best else neighborhood.refit_tree(self._current))
        while neighborhood.fitter.work < work_limit and not monitor.is_stop_requested():
            monitor.report_progress(1 - (work_limit - neighborhood.fitter.work) / work_budget)
            if self._n_proposals - self._last_improvement > _STALLED_PROPOSALS_PER_EDGE * (
                self._current.n_edges + _EXTRA_EDGES
            ):
                self.local_optimum_scores.append(self._reference_score)
                self._restart_from(restart_tree := neighborhood.build_restart_tree(self.best) or self.best)
                if restart_tree is self.best:
                    return
                self._accept_tree(restart_tree)
            self._run_step(neighborhood, n_threads)

    def try_register_move(self, move: Hashable) -> bool:
        """Return False if `move` is tabu. Otherwise make it tabu and return True."""
        if self._tabu_moves.get(move, -math.inf) > self._n_proposals - _TABU_TENURE:
            return False
        self._tabu_moves[move] = self._n_proposals
        return True

    def _run_step(self, neighborhood: Neighborhood[Candidate], n_threads: int) -> None:
        """Accept the first of a batch of proposals whose score exceeds its random threshold.

        Spare threads evaluate later proposals speculatively. Discarded work is not counted, so the result does not
        depend on `n_threads`.
        """
        current, n_trials = self._current, MAX_PARALLEL_TRIALS if self.mean_trial_work > _MIN_PARALLEL_TRIAL_WORK else 1
        self._n_proposals += n_trials
        proposals = [proposal for _ in range(n_trials) if (proposal := neighborhood.propose_move(current))]
        temperature = _BASE_TEMPERATURE - _TEMPERATURE_SCORE_FRACTION * current.score
        thresholds = [current.score - temperature * self.rng.exponential() for _ in proposals]
        trials = map_in_batches(
            lambda slot: neighborhood.evaluate_candidate(proposals[slot][0], thresholds[slot], slot),
            range(len(proposals)),
            n_threads,
        )
        for (_, on_accept), threshold, (fitted_tree, work) in zip(proposals, thresholds, trials, strict=True):
            neighborhood.fitter.work += work
            mean_work = work if math.isnan(self.mean_trial_work) else self.mean_trial_work
            self.mean_trial_work = mean_work + _TRIAL_WORK_SMOOTHING * (work - mean_work)
            if fitted_tree.score > threshold:
                on_accept(fitted_tree.score - current.score)
                self._accept_tree(fitted_tree)
                return

    def _restart_from(self, tree: Candidate) -> None:
        self._current, self._reference_score, self._last_improvement = tree, -math.inf, self._n_proposals
        self._tabu_moves: dict[Hashable, int] = {}

    def _accept_tree(self, tree: Candidate) -> None:
        self._current = tree
        if tree.score > self._reference_score + _MIN_IMPROVEMENT:
            self._reference_score, self._last_improvement = tree.score, self._n_proposals
        if tree.score > self.best.score:
            self.best = tree
