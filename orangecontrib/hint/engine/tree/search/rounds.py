"""The stages of the search for a tree."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...data.examples import Examples
from ...inputs.feature_encoding import FeatureEncoding, apply_encodings
from ...inputs.rows import sample_rows
from ...options import Options
from ...runtime.monitor import Monitor
from ..fitting.fitter import TableFitter
from ..fitting.optimism import estimate_cut_optimism
from ..fitting.thresholds import refit_cuts
from ..objective.structure import Tree
from ..sums.fitter import SumFitter
from .multi_start import MultiStartSearch, spawn_rngs
from .neighborhoods import FULL_FIT_ITERATIONS, TableNeighborhood, is_exact
from .restarts import TreeInitializer
from .warm_start import trees_of_sums

#: Gets the best tree after each round.
type Show = Callable[[Tree, TableFitter], None]

# Few rows make many trials, and more rows then tell the close ones apart.
_FIRST_ROWS, _SUM_ROWS, _MORE_ROWS = 1500, 6000, (6000, 24000)
_NEW_ROWS_FACTOR = 1.2  # a sample that is not this much larger than the last is not worth a round
_REFIT_ROUNDS = 4  # of EM, on a larger sample
_REFINING_ROUNDS = 5  # on each, at most, and one without a gain is the last
_LONG_PATIENCE = 3, 1  # idle rounds on each, for hard tables in a long table, which may also have twice the rounds
_PLAIN_ROWS_PER_NAT = 10  # from which an exact first tree spares the search among sums: a larger one may be a tangle
_ROWS_PER_RULE = 14  # at least, for a large tree of sums: with fewer, its tables would forget what the sums knew

# The work of a climber in a round, in about nanoseconds: it buys recall with time.
_LEAST_WORK, _WORK_PER_ROW, _REFINING_WORK_PER_ROW = 25e6, 0.04e6, 0.055e6
_WORK_ROWS, _REFINING_WORK_ROWS = 1500, 9000  # rows past which the work stops growing
_USUAL_INPUTS, _WIDTH_POWER = 12, 1.3  # with more inputs than this, it grows by this power
_POLISHING_SHARE = 0.55  # of that work, for a tree that is exact and can only get smaller
_GLANCE_WORK = 14e6  # enough to fit the first trees, and to mend a small one

_LONG_TABLE = 20_000  # rows, from which a rare rule can be told from noise, and hard tables are worth more time
_MOST_ROUNDS = 20
# The idle rounds that end the search: more miss fewer concepts. One is enough where sums have led to crisp tables.
_PATIENCE, _SHORT_PATIENCE = 4, 2  # the second for other hard tables, and for noisy data on which little was gained:
_NOISY_SHARE, _FIRST_SHARE = 0.55, 0.99  # shares of the loss without inputs, and of the first score
_CRISP_SHARE = 0.03  # of the rows, that miss the likeliest value in any table
_PATIENT_ROUNDS = 2  # in which a climber may lag: a large tree needs them to shrink
_FAR_BEHIND = 0.15  # share of the best score, at which it then joins the best
_BEHIND_THE_BAR = 1.05  # the factor from which a tree is hopeless
_CLEARLY_BETTER, _ROUNDS_TO_COME = 0.95, 4  # a share of the bar; and more rounds give a slow starter its chance
_REPEATS = 4  # climbs that must end at the best score for the search to stop early: fewer miss better trees
_SAME_SCORE = 2  # nats

# When the paper's hierarchy stands. Looser bounds would keep it where it has not generalised.
_DENSE_SPACE = 3  # combinations a row, at most
_EXACT_LOSS = 2  # nats, at most
_SIZE_MARGIN = 1.2  # times the best tree's rules, at most


class Search:
    """Explores on a sample of the rows, and then refines the best tree on ever more of them."""

    def __init__(
        self, examples: Examples, codings: Sequence[FeatureEncoding], options: Options, monitor: Monitor
    ) -> None:
        self._examples, self._options = examples, options
        self._scale = max(1.0, math.sqrt(options.effort))
        self.fitter = TableFitter(sample_rows(examples, int(_FIRST_ROWS * self._scale)), codings)
        self._restarts, streams = TreeInitializer(examples, self.fitter, options, monitor), spawn_rngs(options)
        firsts = [self._restarts.build_initial_tree(self.fitter, rng, index) for index, rng in enumerate(streams)]
        self._team, self.best = MultiStartSearch(firsts, streams, options), firsts[0]

    def glance(self, monitor: Monitor) -> None:
        """One short round, to see whether a tree is worth the search."""
        self._round(_GLANCE_WORK, False, monitor)

    def explore(self, monitor: Monitor, show: Show, bar: float = math.inf, is_doubtful: bool = False) -> None:
        """`bar` is another model's loss for each row, in nats.

        A search that stays behind it is cut short, and at once if a tree `is_doubtful` from the start.
        """
        first_bar = bar if is_doubtful else math.inf
        team, is_led = self._team, self._follow_sums(first_bar, monitor.create_submonitor(0, 0.5))
        n_inputs = max(len(climber.best.get_features()) for climber in team.searches)
        width = max(1, n_inputs / _USUAL_INPUTS) ** _WIDTH_POWER
        work = _LEAST_WORK + _WORK_PER_ROW * min(len(self._examples.y), _WORK_ROWS) * width
        work *= math.sqrt(max(1, len(self.fitter.rows.y) / _WORK_ROWS)) if self._is_long else 1
        n_rounds, rows, monitor = (
            team.scale_round_count(_MOST_ROUNDS),
            self.fitter.rows,
            monitor.create_submonitor(0.5, 1),
        )
        chance, first_score = rows.target.compute_loss(np.bincount(rows.y, rows.weights)), team.best.score
        for number in range(n_rounds):
            is_behind = self._expected_loss(team.best) > _BEHIND_THE_BAR * first_bar * self.fitter.total_weight
            if is_behind and number:
                break
            if number:
                self._move_cuts()
            if number >= team.scale_round_count(_PATIENT_ROUNDS):
                team.reset_lagging_searches(self.best, _FAR_BEHIND)
            own = _GLANCE_WORK if is_behind else work * (_POLISHING_SHARE if is_exact(team.best, self.fitter) else 1)
            before = team.best.score
            self._round(own, True, monitor.create_submonitor(number / n_rounds, (number + 1) / n_rounds))
            is_dull = -self.best.log_likelihood > _NOISY_SHARE * chance and self.best.score < _FIRST_SHARE * first_score
            is_crisp = self.best.impurity < _CRISP_SHARE * self.fitter.total_weight and not self._is_long
            patience = (
                1 if is_led and is_crisp else _SHORT_PATIENCE if is_dull or self.best.is_deterministic else _PATIENCE
            )
            if monitor.is_stop_requested() or self._is_settled() or team.is_stalled(patience):
                break
            if number and self._is_out_of_reach(bar, before):
                break
            show(self.best, self.fitter)
        if (
            self.fitter.directions and not monitor.is_stop_requested()
        ):  # inputs with a direction could not be dropped so far
            team.reset_lagging_searches(self.best)
            self._round(work, False, monitor.create_submonitor(1, 1))
        self.best = next(filter(self._is_safer, self._restarts.paper_trees), self.best)

    def refine(self, monitor: Monitor, show: Show, bar: float = math.inf) -> None:
        for number, limit in enumerate(_MORE_ROWS):
            if monitor.is_stop_requested():
                return
            if min(len(self._examples.y), limit * self._scale) >= _NEW_ROWS_FACTOR * len(self.fitter.rows.y):
                self.fitter = TableFitter(sample_rows(self._examples, int(limit * self._scale)), self.fitter.encodings)
                part = monitor.create_submonitor(number / len(_MORE_ROWS), (number + 1) / len(_MORE_ROWS))
                self._refine(bar, _LONG_PATIENCE[number], part)
                show(self.best, self.fitter)

    @property
    def _is_long(self) -> bool:
        return len(self._examples.y) > _LONG_TABLE

    def _refine(self, bar: float, patience: int, monitor: Monitor) -> None:
        self.best, n_idle = self.fitter.fit(self.best, _REFIT_ROUNDS), 0
        work = _REFINING_WORK_PER_ROW * min(len(self.fitter.rows.y), _REFINING_WORK_ROWS)
        is_thorough = self._is_long and self.best.is_deterministic
        n_rounds = self._team.scale_round_count(_REFINING_ROUNDS * (1 + is_thorough))
        for done in range(n_rounds):
            self._move_cuts()
            if is_exact(self.best, self.fitter) or monitor.is_stop_requested():
                break
            before = self.best.score
            if not n_idle:  # or else the climbers go on with the moves that they have not tried
                self._team.reset_lagging_searches(self.best)
            self._round(work, False, monitor.create_submonitor(done / n_rounds, (done + 1) / n_rounds))
            n_idle = n_idle + 1 if self.best.score < before + _SAME_SCORE else 0
            if n_idle >= self._team.scale_round_count(patience if is_thorough else 1) or self._is_out_of_reach(
                bar, before
            ):
                break

    def _follow_sums(self, bar: float, monitor: Monitor) -> bool:
        """Start climbers from trees of sums. Gives whether one of those is the best tree so far."""
        examples, fitter = self._examples, self.fitter
        rows = apply_encodings(sample_rows(examples, _SUM_ROWS), fitter.encodings)
        sums = SumFitter(rows, fitter.directions, bool(fitter.directions) or examples.target_values is not None)
        is_plain = (
            is_exact(self.best, fitter) and fitter.total_weight > _PLAIN_ROWS_PER_NAT * self.best.description_length
        )
        leads = trees_of_sums(sums, self.best.get_groups(), self._options, not is_plain, bar, monitor)
        if not leads:
            return False
        n_rows = _ROWS_PER_RULE * leads[0].n_rules
        if min(n_rows, len(examples.y)) > _NEW_ROWS_FACTOR * len(fitter.rows.y):
            self.fitter = TableFitter(sample_rows(examples, n_rows), fitter.encodings)
        leads = sorted((self.fitter.fit(tree, FULL_FIT_ITERATIONS) for tree in leads), key=lambda tree: tree.score)
        best = self.fitter.fit(self.best, _REFIT_ROUNDS)
        is_led = leads[-1].score > best.score
        # Soft tables are a sign that the data was not made by sums, and then the other starts keep their chance.
        firsts = (
            leads[::-1] * len(self._team.searches)
            if is_led and leads[-1].is_deterministic
            else [leads[-1] if is_led else best]
        )
        self._team.restart_from(firsts)
        return is_led

    def _round(self, work: float, may_restart: bool, monitor: Monitor) -> None:
        start = self._restarts.build_restart_tree if may_restart else None
        self._team.run_round(lambda climber: TableNeighborhood(self.fitter, climber, start), work, monitor)
        self.best = self._team.best

    def _move_cuts(self) -> None:
        codings = refit_cuts(self.best, self.fitter, 0.0)
        if any(
            not np.array_equal(new.codes, old.codes) for new, old in zip(codings, self.fitter.encodings, strict=True)
        ):
            self.fitter = TableFitter(self.fitter.columns, codings)

    def _is_safer(self, published: Tree) -> bool:
        """Where the rows cover much of their space, a search can save a few rules by a shortcut through the gaps.

        The paper's method is reliable there, so its hierarchy stands if it is exact and about as small.
        """
        rows = self.fitter.rows
        is_dense = np.log(rows.sizes).sum() < math.log(_DENSE_SPACE * len(rows.y)) and len(rows.y) == len(
            self._examples.y
        )
        is_exact = published.log_likelihood > -_EXACT_LOSS and not any(
            coding.is_ordered for coding in self.fitter.encodings
        )
        return bool(is_dense and is_exact and published.n_rules < _SIZE_MARGIN * self.best.n_rules)

    def _expected_loss(self, tree: Tree) -> float:
        return tree.description_length + estimate_cut_optimism(tree, self.fitter.encodings)

    def _is_out_of_reach(self, bar: float, last_score: float) -> bool:
        """Whether the tree, at the pace of its last round, would not soon be clearly better than the bar."""
        gap = self._expected_loss(self.best) - _CLEARLY_BETTER * bar * self.fitter.total_weight
        return gap > _ROUNDS_TO_COME * max(0.0, self.best.score - last_score)

    def _is_settled(self) -> bool:
        """Whether the climbs keep ending at the same height."""
        peaks = (peak for climber in self._team.searches for peak in climber.local_optimum_scores)
        repeats = sum(peak > self.best.score - _SAME_SCORE for peak in peaks)
        return repeats >= (1 if is_exact(self.best, self.fitter) else _REPEATS * self._options.effort)
