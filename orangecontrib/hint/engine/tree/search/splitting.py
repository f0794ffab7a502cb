"""A final search for concepts within the wide tables of a nearly exact tree."""

from ...options import Options
from ...runtime.monitor import Monitor
from ..fitting.fitter import TableFitter
from ..objective.structure import Tree
from .multi_start import MultiStartSearch, spawn_rngs
from .neighborhoods import TableNeighborhood

_SPLIT_MOVE_WEIGHTS = {"group": 6.0, "regroup": 1.0}
_ROW_WEIGHT_FACTOR = 4  # multiplies the row weights, so that a split cannot trade accuracy for fewer rules
_N_ROUNDS, _WORK_PER_ROW_AND_RULE = 3, 130  # the work is in nanoseconds per round: enough to try most splits once


def split_tables(tree: Tree, fitter: TableFitter, options: Options, monitor: Monitor) -> Tree:
    """Return the best tree that a short search from `tree` finds with only the group and regroup moves."""
    upweighted_fitter = TableFitter(
        fitter.columns._replace(weights=_ROW_WEIGHT_FACTOR * fitter.columns.weights), fitter.encodings
    )
    rngs = spawn_rngs(options)
    multi_start = MultiStartSearch([tree.copy()] * len(rngs), rngs, options)
    work_budget = _WORK_PER_ROW_AND_RULE * tree.n_rules * len(fitter.rows.y)
    for round_index in range(_N_ROUNDS):
        submonitor = monitor.create_submonitor(round_index / _N_ROUNDS, (round_index + 1) / _N_ROUNDS)
        multi_start.run_round(
            lambda search: TableNeighborhood(upweighted_fitter, search, None, _SPLIT_MOVE_WEIGHTS),
            work_budget,
            submonitor,
        )
    return multi_start.best
