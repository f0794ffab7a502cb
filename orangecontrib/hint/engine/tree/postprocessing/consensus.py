"""Posterior consensus among the many trees that fit a small sample under monotonic constraints."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ...inputs.rows import Rows
from ...options import Options
from ...runtime.monitor import Monitor
from ..fitting.fitter import TableFitter
from ..objective.structure import Tree
from ..sampling.chain import GibbsChain, create_chains, select_sampling_rows
from ..sampling.posterior import Consensus, estimate_inverse_temperature, sample_consensus
from ..sampling.value_moves import resize_concepts
from ..search.splitting import split_tables
from ..search.warm_start import trees_of_sums
from ..sums.fitter import SumFitter
from ..sums.penalty import CONSERVATIVE_PENALTIES, EXPLORATORY_PENALTIES, PenaltyWeights
from .discretization import finalize_sampled_tree

_MIN_DIRECTED_FRACTION = 0.7  # of the tree's inputs: with fewer, the sampler's ordinal prior may not hold
_MIN_SAMPLED_FRACTION = 0.9  # of the rows: the sampler must use this many, or it discards evidence that the search had
# The tree may misclassify this fraction or this number of rows, whichever is larger. Above it, sampling fits noise.
_MAX_ERROR_FRACTION, _MAX_ERROR_COUNT = 0.06, 40
_MIN_DISAGREEMENT = 0.003  # among the posterior samples: below it, no alternative trees are searched for
_MAX_SEARCH_INPUTS = 20  # with more, that search takes many seconds and usually finds the same tree
_SEARCHES_PER_PENALTY = 2  # more find the true tree more often, at about a second each
# nats, plus a fraction of the best score, within which a tree is sampled
_SCORE_WINDOW, _SCORE_WINDOW_FRACTION = 6.0, 0.05


def find_consensus_tree(tree: Tree, fitter: TableFitter, options: Options, monitor: Monitor) -> Tree:
    """Return the tree that agrees best with the posterior samples, or `tree` if the sampler does not apply to it.

    The inner tables of `tree` must be deterministic, as are those of the result.
    """
    rows, used_features = select_sampling_rows(tree, fitter.rows), set(tree.get_features())
    if rows is None or len(rows.y) < _MIN_SAMPLED_FRACTION * len(fitter.rows.y) or monitor.is_stop_requested():
        return tree

    def create_chain(start: Tree) -> GibbsChain:
        return GibbsChain(
            start, rows, start.propagate_directions(fitter.directions), {}, np.random.default_rng(options.random_state)
        )

    is_directed = len(used_features.intersection(fitter.directions)) >= _MIN_DIRECTED_FRACTION * len(used_features)
    if not is_directed or create_chain(tree).loss > max(_MAX_ERROR_FRACTION * rows.weights.sum(), _MAX_ERROR_COUNT):
        return tree

    def get_consensus(trees: Sequence[Tree], submonitor: Monitor) -> Consensus:
        chains = create_chains(
            trees, rows, lambda candidate: candidate.propagate_directions(fitter.directions), {}, options.random_state
        )
        return sample_consensus(chains, options.n_jobs, submonitor)

    consensus = get_consensus([tree], monitor.create_submonitor(0, 0.1))
    chain = create_chain(split_tables(consensus.tree, fitter, options, monitor.create_submonitor(0.1, 0.2)))
    trees = [
        resize_concepts(chain, estimate_inverse_temperature(chain), monitor.create_submonitor(0.2, 0.25)).to_tree()
    ]
    if consensus.disagreement > _MIN_DISAGREEMENT and len(used_features) <= _MAX_SEARCH_INPUTS:
        trees += _search_candidate_trees(rows, fitter, tree, options, monitor.create_submonitor(0.25, 0.85))
    has_new_structure = [candidate.hash_structure() for candidate in trees] != [tree.hash_structure()]
    if has_new_structure and not monitor.is_stop_requested():
        consensus = get_consensus(trees, monitor.create_submonitor(0.85, 1))
    return finalize_sampled_tree(consensus.tree, fitter)


def _search_candidate_trees(
    rows: Rows, fitter: TableFitter, initial_tree: Tree, options: Options, monitor: Monitor
) -> list[Tree]:
    """Run extra searches over trees of sums, and return the trees near the best score for each penalty setting."""
    trees_by_penalty: dict[PenaltyWeights, list[Tree]] = {EXPLORATORY_PENALTIES: [], CONSERVATIVE_PENALTIES: []}
    n_searches = _SEARCHES_PER_PENALTY * len(trees_by_penalty)
    for search_index, (penalty_weights, _) in enumerate(product(trees_by_penalty, range(_SEARCHES_PER_PENALTY))):
        sum_fitter = SumFitter(rows, fitter.directions, has_ordered_classes=True, penalty_weights=penalty_weights)
        search_options = replace(options, random_state=options.random_state + 1 + search_index)
        submonitor = monitor.create_submonitor(search_index / n_searches, (search_index + 1) / n_searches)
        trees_by_penalty[penalty_weights] += trees_of_sums(
            sum_fitter, initial_tree.get_groups(), search_options, True, np.inf, submonitor
        )
    return [
        tree
        for trees in trees_by_penalty.values()
        for tree in trees
        if tree.score > (1 + _SCORE_WINDOW_FRACTION) * max(other.score for other in trees) - _SCORE_WINDOW
        and _can_sample_all_rows(tree, rows)
    ]


def _can_sample_all_rows(tree: Tree, rows: Rows) -> bool:
    """Return True if the sampler can use all `rows` for `tree`, whose inputs may have missing values."""
    sampled_rows = select_sampling_rows(tree, rows)
    return sampled_rows is not None and len(sampled_rows.y) == len(rows.y)
