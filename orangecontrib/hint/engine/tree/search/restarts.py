"""Selection of the initial and restart trees of each search."""

import math

import numpy as np

from ...data.examples import Examples
from ...data.feature import Feature
from ...dataset import Column
from ...errors import InputError
from ...inputs.interactions import find_interacting_sets
from ...inputs.main_effects import compute_class_ranks, fit_main_effects
from ...inputs.rows import Rows
from ...options import Options
from ...paper import fit_decomposition
from ...runtime.arrays import MISSING
from ...runtime.monitor import Monitor
from ..fitting.fitter import DEFAULT_SMOOTHING, TableFitter
from ..objective.structure import ROOT, Tree
from .initialization import build_agglomerative_tree, build_flat_tree, build_tree_from_nodes, predict_node_codes
from .user_groups import build_group_concepts

_FULL_RESTART_PROBABILITY = 0.3  # that a restart keeps no subtree: higher explores more and exploits less
_KEEP_SUBTREE_PROBABILITY = 0.5  # for each subtree of the best tree, in the other restarts
_STRONG_EFFECT_Z_SCORE = 6  # a main effect above this reduces the work spent on interacting sets
_N_CANDIDATE_SETS, _MAX_SET_CELLS = 6, 1024  # feature sets tried as initial trees: more are slower, but miss less
_INITIAL_FIT_ITERATIONS = 10  # EM iterations, enough to rank the initial trees
_MAX_PAPER_CELLS = 256  # a larger table in the paper's hierarchy means that the decomposition failed
_JOIN_WORK, _PAIR_ROWS_PER_NANOSECOND, _CELL_WORK = 300_000, 4, 40  # measured work model of building a large tree


class TreeInitializer:
    """Builds initial and restart trees. `paper_trees` holds the fitted result of the paper's method, if any."""

    def __init__(self, examples: Examples, fitter: TableFitter, options: Options, monitor: Monitor) -> None:
        rows = fitter.rows
        self._groups = build_group_concepts(examples, fitter, options)
        self._ranks = compute_class_ranks(rows)
        _, z_scores, residuals = fit_main_effects(rows, self._ranks)
        interacting_sets = find_interacting_sets(
            rows, residuals, bool((z_scores > _STRONG_EFFECT_Z_SCORE).any()), monitor
        )
        self._preferred_features = {
            feature for excess_z_score, features in interacting_sets if excess_z_score > 0 for feature in features
        }
        self._preferred_features.update(fitter.directions)
        feature_sets = [
            (),
            tuple(np.argsort(-z_scores)[:1].tolist()),
            *(features for _, features in interacting_sets[:_N_CANDIDATE_SETS]),
        ]
        trees = [
            build_flat_tree(rows, {feature: rows.x[feature] for feature in features}, Tree({}))
            for features in feature_sets
            if rows.sizes[list(features)].prod() <= _MAX_SET_CELLS
        ]
        paper_trees = [] if options.groups else _build_paper_trees(rows, Column("class", examples.classes), monitor)
        self.paper_trees = [
            fitter.fit(tree, _INITIAL_FIT_ITERATIONS, smoothing=DEFAULT_SMOOTHING) for tree in paper_trees
        ]
        trees = [fitter.fit(tree, _INITIAL_FIT_ITERATIONS, smoothing=DEFAULT_SMOOTHING) for tree in trees]
        self._best_small_tree = max(trees + self.paper_trees, key=lambda tree: tree.score)

    def build_initial_tree(self, fitter: TableFitter, rng: np.random.Generator, search_index: int) -> Tree:
        """Return the best small tree for search 0 if there are no groups or constraints, and otherwise a large tree."""
        if search_index == 0 and not self._groups.concepts and not fitter.directions:
            return self._best_small_tree
        child_keys = {child for _, child in self._groups.iter_edges()}
        return self._build_from_subtrees(
            fitter, self._groups, [key for key in self._groups.concepts if key not in child_keys], rng
        )

    def build_restart_tree(self, fitter: TableFitter, best: Tree, rng: np.random.Generator) -> Tree:
        """Build a large tree that keeps the user's groups and a random selection of the subtrees of `best`."""
        keep_probability = _KEEP_SUBTREE_PROBABILITY * (rng.random() > _FULL_RESTART_PROBABILITY)
        subtree_roots, pending = [], list(best.concepts[ROOT].inputs)
        for node in pending:
            if node < 0 and (best.concepts[node].name or rng.random() < keep_probability):
                subtree_roots.append(node)
            elif node < 0:
                pending.extend(best.concepts[node].inputs)
        return self._build_from_subtrees(fitter, best, subtree_roots, rng)

    def _build_from_subtrees(
        self, fitter: TableFitter, tree: Tree, subtree_roots: list[int], rng: np.random.Generator
    ) -> Tree:
        codes = {key: predict_node_codes(tree, key, fitter.rows) for key in subtree_roots}
        tree = build_agglomerative_tree(
            fitter.rows, self._ranks, tree.extract_subtrees(subtree_roots), codes, self._preferred_features, rng
        )
        n_concepts = len(tree.concepts)
        join_work = _JOIN_WORK + n_concepts**2 * len(fitter.rows.y) / _PAIR_ROWS_PER_NANOSECOND
        fitter.work += n_concepts * join_work + _CELL_WORK * fitter.rows.x.size
        return tree


def _build_paper_trees(rows: Rows, target: Column, monitor: Monitor) -> list[Tree]:
    """Return the hierarchy of the paper's method as a list of one tree, or [] if the method does not apply.

    It finds exact hierarchies in milliseconds when the rows cover the input space densely.
    """
    if not len(rows.x) or np.log(rows.sizes).sum() > 2 * math.log(len(rows.y)) or (rows.x == MISSING).any():
        return []
    features = tuple(
        Feature.create_uniform(str(index), tuple(map(str, range(size)))) for index, size in enumerate(rows.sizes)
    )
    columns = tuple(Column(feature.name) for feature in features)
    examples = Examples(columns, features, target, np.ascontiguousarray(rows.x.T), rows.y, rows.weights)
    try:
        nodes = fit_decomposition(examples, Options("min_complexity", n_jobs=1), monitor)
    except InputError:  # rows with equal inputs have different classes
        return []
    tables = (node.lookup for node in nodes)
    is_usable = all(table.is_dense and table.n_rules <= _MAX_PAPER_CELLS and table.n_values > 1 for table in tables)
    return [build_tree_from_nodes(nodes, len(features))] if is_usable else []
