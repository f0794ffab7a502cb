"""Parallel local searches that exchange their results only between rounds."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ...options import Options
from ...runtime.monitor import Monitor
from ...runtime.workers import get_thread_count, run_tasks
from .local_search import LocalSearch, Neighborhood, ScoredTree

# A round is stalled unless the score has risen, since the last round that was not, by the sum of
# this many nats, this fraction of the penalty and this fraction of the negative log likelihood.
_MIN_IMPROVEMENT, _IMPROVEMENT_PENALTY_FRACTION, _IMPROVEMENT_LOSS_FRACTION = 2.0, 0.03, 0.015
_MIN_THREADED_TRIAL_WORK = 0.3e6  # nanoseconds: with shorter trials, threads mostly wait for the GIL


class MultiStartSearch[Candidate: ScoredTree]:
    """One `LocalSearch` per initial tree, run in rounds, with a count of consecutive stalled rounds."""

    def __init__(
        self, initial_trees: Sequence[Candidate], rngs: Sequence[np.random.Generator], options: Options
    ) -> None:
        self.searches = [LocalSearch(initial_tree, rng) for initial_tree, rng in zip(initial_trees, rngs, strict=True)]
        self._options, self._n_stalled_rounds, self._reference_score = options, 0, self.best.score

    @property
    def best(self) -> Candidate:
        return max((search.best for search in self.searches), key=lambda tree: tree.score)

    def run_round(
        self,
        create_neighborhood: Callable[[LocalSearch[Candidate]], Neighborhood[Candidate]],
        work_budget: float,
        monitor: Monitor,
    ) -> None:
        """Run each search for `work_budget`.

        An effort above 1 adds rounds instead of lengthening them, so that the best tree is still reported often.
        """
        work_budget *= min(1.0, self._options.effort)
        n_threads = max(1, get_thread_count(self._options.n_jobs) // len(self.searches))
        tasks = [
            partial(search.run_search, create_neighborhood(search), work_budget, n_threads) for search in self.searches
        ]
        is_serial = all(search.mean_trial_work < _MIN_THREADED_TRIAL_WORK for search in self.searches)
        run_tasks(tasks, monitor, 1 if is_serial else self._options.n_jobs)
        self._n_stalled_rounds += 1
        best = self.best
        min_improvement = (
            _MIN_IMPROVEMENT
            + _IMPROVEMENT_PENALTY_FRACTION * (best.log_likelihood - best.score)
            - _IMPROVEMENT_LOSS_FRACTION * best.log_likelihood
        )
        if best.score > self._reference_score + min_improvement:
            self._n_stalled_rounds, self._reference_score = 0, best.score

    def restart_from(self, initial_trees: Sequence[Candidate]) -> None:
        for search, initial_tree in zip(self.searches, initial_trees, strict=False):
            search.reset_to(initial_tree)
        self._n_stalled_rounds, self._reference_score = 0, self.best.score

    def scale_round_count(self, n_rounds: int) -> int:
        """Scale `n_rounds`, given for the default effort, to the requested effort and the number of searches."""
        return n_rounds * math.ceil(self._options.effort * 2 / len(self.searches))

    def is_stalled(self, max_stalled_rounds: int) -> bool:
        return self._n_stalled_rounds >= self.scale_round_count(max_stalled_rounds)

    def reset_lagging_searches(self, best: Candidate, max_relative_gap: float = 0.0) -> None:
        """Reset to `best` each search that trails it by over `max_relative_gap`, or every search if that is 0."""
        for search in self.searches:
            if not max_relative_gap or search.best.score < (1 + max_relative_gap) * best.score - _MIN_IMPROVEMENT:
                search.reset_to(best)


def spawn_rngs(options: Options) -> list[np.random.Generator]:
    """Return one generator per search: 2 × floor(sqrt(effort)), and at least two."""
    return np.random.default_rng(options.random_state).spawn(2 * int(max(1.0, math.sqrt(options.effort))))
