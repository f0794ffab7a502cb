"""The search among trees of sums, which goes first and shows the search among tables where to start."""

import numpy as np

from ...options import Options
from ...runtime.monitor import Monitor
from ..objective.structure import Groups, Tree
from ..sums.fitter import SumFitter
from ..sums.skeletons import fit_grouped_tree
from ..sums.structure import SumTree
from ..sums.to_tables import to_table_tree
from .multi_start import MultiStartSearch, spawn_rngs
from .neighborhoods import SumNeighborhood

# The work of a climber in a round, in about nanoseconds. It goes by the square of the inputs, above a floor.
_SUM_WORK, _USUAL_SUM_INPUTS, _LEAST_SUM_WORK = 30e6, 14, 17e6
_MOST_SUM_ROUNDS, _SUM_PATIENCE = 36, 4  # and the idle ones that end the search: more miss fewer concepts
_DIRECTED_PATIENCE = 10  # with directions, fewer wrong trees fit by chance, so a longer search still pays
_SUM_LAG = 0.03  # share of the best score, at which a climber joins the best
_MAX_SUM_CELLS = 300  # of a table that is made from a sum

# When there is little or no search. Looser bounds save time, and risk a hierarchy.
_MOST_CLASSES = 9  # more are seldom steps on one scale, unless they are known to be
_SUM_OPTIMISM, _FIRST_SLACK = 2.0, 0.1  # times its penalties that a tree loses on new rows; and leeway in one round
_GLANCE_SHARE = 0.3  # of the usual work, in that round: the first concepts of a hierarchy show at once
_NO_EFFECTS = 0.9  # share of the loss without inputs that one flat sum leaves
_NOISY_SHARE, _FLAT_SHARE = 0.55, 0.92  # of that loss which the best tree leaves, and of the flat sum's score
_CLEAR_LOSS, _CLEAR_SCORE = (
    1 / 3,
    0.1,
)  # the best tree's loss over its score, and its score over the loss without inputs


def trees_of_sums(
    fitter: SumFitter, groups: Groups, options: Options, may_climb: bool, bar: float, monitor: Monitor
) -> list[Tree]:
    """The best tree of each climber, or else one flat sum, as soft tables.

    There is none if the rows show no sums, or if they soon seem to lose more than `bar` nats for each new row.
    """
    rows, totals = fitter.rows, np.bincount(fitter.rows.y, fitter.rows.weights)
    most_classes = rows.n_classes if fitter.has_ordered_classes else _MOST_CLASSES
    if not len(rows.x) or not 1 < np.count_nonzero(totals) <= most_classes:
        return []
    flat, chance = fit_grouped_tree(fitter, groups, options.random_state), float(rows.target.compute_loss(totals))
    if not flat or not -(flat.score + flat.log_likelihood) / 2 < _NO_EFFECTS * chance:
        return []
    if not may_climb:
        return (
            [to_table_tree(flat, rows.n_classes)] if max(map(flat.count_cells, flat.children)) <= _MAX_SUM_CELLS else []
        )
    streams = spawn_rngs(options)
    team = MultiStartSearch([flat] * len(streams), streams, options)
    terrains = {climber: SumNeighborhood(fitter, climber) for climber in team.searches}
    n_rounds = team.scale_round_count(_MOST_SUM_ROUNDS)
    for number in range(n_rounds):
        team.reset_lagging_searches(team.best, _SUM_LAG)
        work = max(_LEAST_SUM_WORK, _SUM_WORK * (len(set(team.best.features.values())) / _USUAL_SUM_INPUTS) ** 2)
        work *= _GLANCE_SHARE if number == 0 and np.isfinite(bar) else 1
        team.run_round(
            terrains.__getitem__, work, monitor.create_submonitor(number / n_rounds, (number + 1) / n_rounds)
        )
        if not _expected_loss(team.best) < bar * fitter.total_weight * (1 + _FIRST_SLACK * (number == 0)):
            return []
        if monitor.is_stop_requested() or team.is_stalled(_patience(team.best, flat, chance, bool(fitter.directions))):
            break
    found = [terrain.split_wide_sums(climber.best, _MAX_SUM_CELLS) for climber, terrain in terrains.items()]
    # This search favours narrow sums, so a wide one such as "three of these seven" gets its chance too.
    read = set(team.best.features.values())
    if team.best.get_inner_concepts() and not groups and rows.sizes[list(read)].prod(dtype=float) <= _MAX_SUM_CELLS:
        found.append(fitter.fit_flat_tree(read))
    return [to_table_tree(tree, rows.n_classes) for tree in found if tree]


def _expected_loss(tree: SumTree) -> float:
    return -tree.log_likelihood + _SUM_OPTIMISM * (tree.log_likelihood - tree.score)


def _patience(best: SumTree, flat: SumTree, chance: float, has_directions: bool) -> int:
    """A half-found hierarchy gets more than noisy data that only adds up, or than a hierarchy that is plain to see."""
    only_adds_up = -best.log_likelihood > _NOISY_SHARE * chance and best.score < _FLAT_SHARE * flat.score
    is_clear = best.log_likelihood > _CLEAR_LOSS * best.score and -best.score < _CLEAR_SCORE * chance
    return 1 if only_adds_up or is_clear else _DIRECTED_PATIENCE if has_directions else _SUM_PATIENCE
