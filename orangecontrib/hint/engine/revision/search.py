"""Local search for the maximum a posteriori rules, under a prior that penalizes changes to the start model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Flags, Floats, Ints
from ..runtime.monitor import Monitor
from .monotone_projection import project_monotone_outputs
from .rule_evaluator import RuleEvaluator, RuleStatistics
from .training_rows import ImputedRows
from .trends import compute_required_trends, count_violations, infer_node_directions, infer_trends

# Penalties in nats. A change also costs the description length of its rule's index. Lower penalties correct more rules,
# but also fit more noise.
_CHANGE_PENALTY = -0.5
_FIRST_CHANGE_PENALTY = 3.0  # charged once if any defined rule changes
_NONADJACENT_PENALTY = 2.0  # for a change by more than one value
_VIOLATION_PENALTY = 2.5  # per pair of adjacent rules that violates the table's trend
_MIN_PENALTY = 1.0  # positive, so that every change needs supporting rows

# A rule with many rows may be noisier than the model overall, so a change must also pass a sign test on its own rows,
# with z² >= min(rows against / _ROWS_AGAINST_PER_VARIANCE, _MAX_Z_THRESHOLD²).
_MAX_Z_THRESHOLD, _ROWS_AGAINST_PER_VARIANCE = 2.5, 4
_MAX_REVERTS = 24  # changes to reconsider, weakest first; each takes a few passes over the rows
# The number of compound moves is at most the budget divided by the case count. More find more pairs, but take longer.
_MAX_COMPOUND_MOVES, _COMPOUND_MOVE_CASE_BUDGET = 40, 200_000
_INFEASIBLE_PENALTY = 1e9  # nats
_TOLERANCE = 1e-6


class _TablePrior(NamedTuple):
    """The prior over one table's outputs, as penalties in nats."""

    initial_outputs: Ints
    is_defined: Flags  # (rules,): not open
    penalties: Floats  # (rules, values); infinite for a forbidden value
    shape: tuple[int, ...]
    directions: list[int]


class RuleSearch:
    """A greedy search over rule outputs, whose result is in `evaluator.outputs` after `run`.

    `log_priors` has a (rules, values) array for each concept of `start`, used only for its open rules.
    """

    def __init__(self, start: Hierarchy, imputed_rows: ImputedRows, log_priors: Sequence[Floats]) -> None:
        self.evaluator = RuleEvaluator(start, imputed_rows)
        self._tables = [_build_table_prior(start, *pair) for pair in zip(start.concepts, log_priors, strict=True)]
        for table_index, table in enumerate(self._tables):
            self.evaluator.set_outputs(table_index, np.arange(len(table.initial_outputs)), table.penalties.argmin(1))
        directions = infer_node_directions(start, start.monotone)
        self._required_trends = {
            concept.name: compute_required_trends(concept, directions) for concept in start.concepts
        }
        self._enforced_trends: list[list[int]] = [[] for _ in start.concepts]
        self._penalty_cache: dict[int, tuple[bytes, Floats]] = {}
        self.noise_rate = self.evaluator.estimate_noise_rate()

    def run(self, monitor: Monitor) -> None:
        """Run all stages. Open rules are filled first, so that no defined rule changes where filling suffices."""
        self._run_greedy_search(monitor.create_submonitor(0, 0.3), only_open=True)
        self.noise_rate = self.evaluator.estimate_noise_rate()
        filled_outputs = self._copy_outputs()
        for _ in range(2):  # outdated rules inflate the first noise estimate
            self._run_greedy_search(monitor.create_submonitor(0.3, 0.6))
            self.noise_rate = self.evaluator.estimate_noise_rate()
        self._try_compound_moves(monitor.create_submonitor(0.6, 0.8))
        self._try_reverting_changes(monitor.create_submonitor(0.8, 1))
        revised_outputs, score = self._copy_outputs(), self._compute_score() - _FIRST_CHANGE_PENALTY
        self._restore_outputs(filled_outputs)
        if score > self._compute_score():
            self._restore_outputs(revised_outputs)
        if any(map(any, self._required_trends.values())):
            self._enforce_directions(monitor.create_submonitor(1, 1))

    def _enforce_directions(self, monitor: Monitor) -> None:
        """Project the tables onto the monotonic constraints, and resume the search within them.

        This runs last, so that the data decides first which of two conflicting rules is wrong.
        """
        entries = zip(self._required_trends.items(), self.evaluator.outputs, self._tables, strict=True)
        self._restore_outputs(
            [
                project_monotone_outputs(name, outputs, np.isfinite(t.penalties), t.shape, directions)
                for (name, directions), outputs, t in entries
            ]
        )
        self._enforced_trends, self._penalty_cache = list(self._required_trends.values()), {}
        self._run_greedy_search(monitor)

    @property
    def _odds(self) -> float:
        return self.evaluator.compute_odds(self.noise_rate)

    def _run_greedy_search(
        self, monitor: Monitor, only_open: bool = False, tabu_rule: tuple[int, int] | None = None
    ) -> None:
        """Apply the best single-rule change until none gains. `tabu_rule`, as (table index, rule), is held fixed."""
        if only_open and all(table.is_defined.all() for table in self._tables):
            return
        step = 0
        while not monitor.is_stop_requested():
            monitor.report_progress(step / (step + 20))
            gains = [
                self._compute_gains(*pair, only_open)
                for pair in enumerate(self.evaluator.compute_rule_statistics(self._odds))
            ]
            if tabu_rule:
                gains[tabu_rule[0]][tabu_rule[1]] = 0
            table_index = int(np.argmax([table_gains.max() for table_gains in gains]))
            if gains[table_index].max() <= _TOLERANCE:
                return
            self.evaluator.set_outputs(
                table_index, *divmod(int(gains[table_index].argmax()), gains[table_index].shape[1])
            )
            step += 1

    def _try_compound_moves(self, monitor: Monitor) -> None:
        """Try the changes whose gain would be positive if they made no row incorrect, each followed by a greedy search.

        Two outdated rules can mask each other, so that correcting either one alone gains nothing.
        """
        candidates = []
        n_moves = min(_MAX_COMPOUND_MOVES, _COMPOUND_MOVE_CASE_BUDGET // len(self.evaluator.imputed_rows.rows))
        for table_index, (table, statistics) in enumerate(
            zip(self._tables, self.evaluator.compute_rule_statistics(self._odds), strict=True)
        ):
            outputs = self.evaluator.outputs[table_index]
            corrected_weight = (statistics.affected_weight + statistics.net_weight) / 2
            optimistic_gains = corrected_weight * math.log(self._odds) - self._compute_relative_penalties(table_index)
            optimistic_gains[~table.is_defined] = optimistic_gains[np.arange(len(outputs)), outputs] = -np.inf
            best_indices = np.argsort(-optimistic_gains, None)[:n_moves]
            candidates += [
                (-optimistic_gains.flat[flat_index], table_index, *divmod(int(flat_index), optimistic_gains.shape[1]))
                for flat_index in best_indices
            ]
        for index, (negative_gain, table_index, rule, value) in enumerate(sorted(candidates)[:n_moves]):
            if negative_gain < 0:
                self._try_move(table_index, rule, value, monitor.create_submonitor(*[index / n_moves] * 2))

    def _try_move(self, table_index: int, rule: int, value: int, monitor: Monitor) -> None:
        """Set `rule` to `value`, optimize the other rules, and roll back unless the score improves."""
        saved_outputs, score = self._copy_outputs(), self._compute_score()
        self.evaluator.set_outputs(table_index, rule, value)
        self._run_greedy_search(monitor, tabu_rule=(table_index, rule))
        if self._compute_score() <= score + _TOLERANCE:
            self._restore_outputs(saved_outputs)

    def _try_reverting_changes(self, monitor: Monitor) -> None:
        """Revert each of the weakest changes in turn and search again, since a greedy change may mask a better one."""
        statistics = self.evaluator.compute_rule_statistics(self._odds)
        changes = [
            (-statistics[table_index].gain[rule, table.initial_outputs[rule]], table_index, int(rule))
            for table_index, table in enumerate(self._tables)
            for rule in np.flatnonzero(
                table.is_defined & (self.evaluator.outputs[table_index] != table.initial_outputs)
            )
        ]
        for index, (_, table_index, rule) in enumerate(sorted(changes)[:_MAX_REVERTS]):
            progress = index / min(len(changes), _MAX_REVERTS)
            self._try_move(
                table_index,
                rule,
                self._tables[table_index].initial_outputs[rule],
                monitor.create_submonitor(progress, progress),
            )

    def _compute_gains(self, table_index: int, statistics: RuleStatistics, only_open: bool) -> Floats:
        """Return the (rules, values) gains in score, with 0 for changes that fail the sign test or `only_open`."""
        table, outputs = self._tables[table_index], self.evaluator.outputs[table_index]
        gains = statistics.gain - self._compute_relative_penalties(table_index)
        is_change = table.is_defined[:, None] & (np.arange(gains.shape[1]) != table.initial_outputs[:, None])
        threshold = np.minimum(
            (statistics.affected_weight - statistics.net_weight) / 2 / _ROWS_AGAINST_PER_VARIANCE, _MAX_Z_THRESHOLD**2
        )
        is_significant = (statistics.net_weight > 0) & (
            statistics.net_weight**2 >= threshold * statistics.affected_weight - _TOLERANCE
        )
        is_unchanged = (outputs == table.initial_outputs)[:, None]
        return np.where(is_change & (only_open | (is_unchanged & ~is_significant)), 0, gains)

    def _compute_relative_penalties(self, table_index: int) -> Floats:
        """Return the (rules, values) penalties minus the penalty of each rule's current output."""
        table, outputs = self._tables[table_index], self.evaluator.outputs[table_index]
        if self._penalty_cache.get(table_index, (None,))[0] != outputs.tobytes():
            rules = np.arange(len(outputs))
            penalties = table.penalties + self._compute_violation_penalties(table_index)
            self._penalty_cache[table_index] = outputs.tobytes(), penalties - penalties[rules, outputs][:, None]
        return self._penalty_cache[table_index][1]

    def _compute_violation_penalties(self, table_index: int) -> Floats:
        table, outputs = self._tables[table_index], self.evaluator.outputs[table_index]
        grid, n_values = outputs.reshape(table.shape), table.penalties.shape[1]
        infeasible_penalties = _INFEASIBLE_PENALTY * count_violations(
            grid, self._enforced_trends[table_index], n_values
        )
        return _VIOLATION_PENALTY * count_violations(grid, table.directions, n_values) + infeasible_penalties

    def _compute_score(self) -> float:
        """Return the log likelihood minus all penalties."""
        score = self.evaluator.compute_log_likelihood(self._odds)
        for table_index, (table, outputs) in enumerate(zip(self._tables, self.evaluator.outputs, strict=True)):
            # Halved, since each violation is counted for both of its rules.
            penalties = table.penalties + self._compute_violation_penalties(table_index) / 2
            score -= penalties[np.arange(len(outputs)), outputs].sum()
        return score

    def _copy_outputs(self) -> list[Ints]:
        return [outputs.copy() for outputs in self.evaluator.outputs]

    def _restore_outputs(self, saved_outputs: list[Ints]) -> None:
        for table_index, outputs in enumerate(saved_outputs):
            if len(rules := np.flatnonzero(outputs != self.evaluator.outputs[table_index])):
                self.evaluator.set_outputs(table_index, rules, outputs[rules])


def _build_table_prior(start: Hierarchy, concept: Concept, log_prior: Floats) -> _TablePrior:
    table, directions = concept.lookup, infer_trends(start, concept)
    distances = np.abs(np.arange(table.n_values) - table.outputs[:, None])
    description_length = math.log(len(start.concepts) * table.n_rules)
    base_penalty = max(_CHANGE_PENALTY + description_length, _MIN_PENALTY)
    change_penalties = base_penalty + _NONADJACENT_PENALTY * (distances > 1) * any(directions)
    is_restricted = (table.get_flags("corrected") | table.get_flags("locked") | table.is_open)[:, None]
    penalties = np.where(
        table.allowed_values,
        np.where(table.is_open[:, None], -log_prior, 0),
        np.where(is_restricted, np.inf, change_penalties),
    )
    return _TablePrior(table.outputs.astype(np.intp), ~table.is_open, penalties, table.shape, directions)
