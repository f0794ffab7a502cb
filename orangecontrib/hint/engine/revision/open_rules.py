"""Priors for open rules, estimated with the default method's EM fit of soft tables and its Gibbs sampler."""

from collections.abc import Mapping

import numpy as np

from ..data.targets import CategoricalTarget
from ..inputs.feature_encoding import FeatureEncoding
from ..inputs.rows import Rows
from ..model.hierarchy import Concept, Hierarchy
from ..options import Options
from ..runtime.arrays import CODE, MISSING, Floats
from ..runtime.monitor import Monitor
from ..tree.fitting.fitter import TableFitter
from ..tree.objective.structure import ROOT, SoftConcept, Tree
from ..tree.objective.table_prior import THRESHOLD_GAP
from ..tree.sampling.chain import MIN_CHAINS, create_chains, select_sampling_rows
from ..tree.sampling.posterior import sample_consensus
from ..tree.sums.fitter import SumFitter
from ..tree.sums.skeletons import fit_skeleton
from .rule_evaluator import RuleEvaluator
from .training_rows import ImputedRows
from .trends import infer_node_directions, infer_trends

_SHARPNESS_SCHEDULE = (0.0,) * 6 + (0.1, 0.1, 0.25, 0.25, 0.5, 0.9)  # one EM iteration each
_PRIOR_STD = 0.6  # in output codes: the prior deviation of a rule from an additive function of its inputs
_RIDGE_PENALTY = 1.0  # in pseudo-rules: the shrinkage towards equal input weights
_MIN_PROBABILITY = 1e-3


def estimate_open_rule_priors(
    start: Hierarchy,
    imputed_rows: ImputedRows,
    initial_tables: Mapping[str, Floats],
    options: Options,
    monitor: Monitor,
) -> list[Floats]:
    """Return a (rules, values) array of log priors for each concept of `start`. Only the open rules use them.

    `initial_tables` maps concept names to the probabilities from which EM starts. If it is not empty, the fit of sums
    and the consensus sampling are skipped.
    """
    if all(concept.lookup.choices is None for concept in start.concepts):
        return [np.zeros((concept.lookup.n_rules, len(concept.values))) for concept in start.concepts]
    evaluator = RuleEvaluator(start, imputed_rows)
    soft_model = _SoftModel(start, evaluator)
    initial_probabilities = {
        concept.name: _estimate_additive_prior(start, concept) for concept in start.concepts
    } | dict(initial_tables)
    tree = soft_model.build_tree(initial_probabilities)
    sum_trees = [] if initial_tables else soft_model.fit_sum_trees(tree, monitor.create_submonitor(0, 0.4))
    tree = sum_trees[0] if sum_trees else tree
    for step, sharpness in enumerate(_SHARPNESS_SCHEDULE):
        monitor.create_submonitor(0.4, 0.5).report_progress(step / len(_SHARPNESS_SCHEDULE))
        tree = soft_model.tie_shared_tables(soft_model.fitter.fit(tree, 1, sharpness=sharpness))
    consensus_tree = (
        None
        if initial_tables
        else soft_model.sample_consensus_tree([tree, *sum_trees[1:]], options, monitor.create_submonitor(0.5, 1))
    )
    tree = consensus_tree or tree
    log_priors = []
    for concept in start.concepts:
        fitted_tables = [
            soft_model.orient_table(concept.name, tree.concepts[key].table)
            for key in soft_model.keys_by_name.get(concept.name, ())
        ]
        probabilities = (
            fitted_tables[0].reshape(initial_probabilities[concept.name].shape)
            if fitted_tables
            else initial_probabilities[concept.name]
        )
        # EM sees defined rules only through their rows. The additive prior also generalizes them to their neighbours.
        defined_fraction = 0 if consensus_tree else 1 - concept.lookup.is_open.mean()
        log_priors.append(
            (1 - defined_fraction) * np.log(probabilities + _MIN_PROBABILITY)
            + defined_fraction * np.log(initial_probabilities[concept.name] + 1e-9)
        )
    return log_priors


class _SoftModel:
    """The start model as a tree of soft tables.

    A concept with no open rule in its subtree becomes an input column, and a shared concept is duplicated.
    """

    def __init__(self, start: Hierarchy, evaluator: RuleEvaluator) -> None:
        self.start, self.keys_by_name = start, dict[str, list[int]]()
        self.open_concepts: dict[str, Concept] = {}
        for concept in start.concepts:
            if concept.lookup.choices is not None or not self.open_concepts.keys().isdisjoint(concept.inputs):
                self.open_concepts[concept.name] = concept
        scale_directions = {
            f.name: start.get_scale_direction(f.name) * start.get_scale_direction(start.outputs[0])
            for f in start.features
        }
        feature_directions = {
            name: direction for name, direction in (scale_directions | dict(start.monotone)).items() if direction
        }
        self.directions = infer_node_directions(start, feature_directions)
        # A value that differs among a row's imputations is marked missing, so that the fit marginalizes over it.
        imputed_rows, values = evaluator.imputed_rows, np.array(evaluator.values, CODE)
        row_starts = np.flatnonzero(np.diff(imputed_rows.rows, prepend=-1))
        low, high = (extreme.reduceat(values, row_starts, 1) for extreme in (np.minimum, np.maximum))
        x = np.where(low == high, low, CODE(MISSING))
        rows = Rows(
            x, np.array(evaluator.sizes), imputed_rows.y, imputed_rows.weights, CategoricalTarget(evaluator.sizes[-1])
        )
        encodings = [
            FeatureEncoding(
                n, np.r_[:size, MISSING].astype(CODE), size, False, direction=self.directions.get(node.name, 0)
            )
            for n, (node, size) in enumerate(zip(start.nodes, evaluator.sizes, strict=True))
        ]
        self.fitter = TableFitter(rows, encodings)

    def orient_table(self, name: str, table: Floats) -> Floats:
        """Flip the axes of `table` that belong to open concepts with direction -1. This is its own inverse.

        The fitter expects the values of a concept to increase with the class.
        """
        concept = self.open_concepts[name]
        axes = [
            n
            for n, axis_name in enumerate((*concept.inputs, name))
            if axis_name in self.open_concepts and self.directions.get(axis_name) == -1
        ]
        return np.flip(table.reshape(*concept.lookup.shape, -1), tuple(axes))

    def build_tree(self, probabilities: dict[str, Floats]) -> Tree:
        """Return the soft tree with the initial tables `probabilities`, and fill `keys_by_name`."""
        tree = Tree({})

        def add_node(name: str) -> int:
            if name not in self.open_concepts:
                return self.start.positions[name]
            table = self.open_concepts[name].lookup
            thresholds = THRESHOLD_GAP * (np.arange(table.n_values - 1) - (table.n_values - 2) / 2)
            prior = np.r_[: table.n_values, thresholds, np.zeros(sum(table.shape))]  # preserves the value order
            inputs = tuple(map(add_node, self.open_concepts[name].inputs))
            grid = self.orient_table(name, probabilities[name])
            concept = SoftConcept(inputs, grid, np.ones(table.shape), None, prior)
            key = ROOT if table.is_root else tree.add_concept(concept)
            tree.concepts[key] = concept
            self.keys_by_name.setdefault(name, []).append(key)
            return key

        add_node(self.start.concepts[-1].name)
        return self.tie_shared_tables(tree)

    def fit_sum_trees(self, tree: Tree, monitor: Monitor) -> list[Tree]:
        """Return fitted trees of sums, best first, or [] unless all rules are undefined and the classes ordered."""
        for concept in self.open_concepts.values():
            if not concept.lookup.allowed_values.all() or min(*concept.lookup.shape, len(concept.values)) < 2:
                return []
        fitter = SumFitter(self.fitter.rows, self.fitter.directions, has_ordered_classes=True)
        if not self.directions or tree.n_edges >= fitter.max_nodes:
            return []
        return [self.tie_shared_tables(fitted_tree) for fitted_tree in fit_skeleton(tree, fitter, monitor)]

    def sample_consensus_tree(self, initial_trees: list[Tree], options: Options, monitor: Monitor) -> Tree | None:
        """Return the consensus of posterior samples, as a tree of hard tables.

        Return None if the rows are unsuitable for sampling, the classes are unordered, or an open concept is shared.
        """
        rows = select_sampling_rows(initial_trees[0], self.fitter.rows)
        keys = {name: concept_keys[0] for name, concept_keys in self.keys_by_name.items()}
        if rows is None or not self.directions or len(keys) < len(initial_trees[0].concepts):
            return None
        allowed = {
            key: self.orient_table(name, self.open_concepts[name].lookup.allowed_values) for name, key in keys.items()
        }
        # The values of a concept without a direction can be ordered by their effect without loss of generality.
        directions = {**self.fitter.directions, **dict.fromkeys(keys.values(), 1)}
        chains = create_chains(initial_trees[:MIN_CHAINS], rows, lambda _: directions, allowed, options.random_state)
        return sample_consensus(chains, options.n_jobs, monitor).tree

    def tie_shared_tables(self, tree: Tree) -> Tree:
        """Set the duplicates of each concept to their mass-weighted mean table, and suppress disallowed values."""
        for name, keys in self.keys_by_name.items():
            duplicates = [tree.concepts[key] for key in keys]
            masses = np.array([duplicate.mass[..., None] for duplicate in duplicates])
            table = (np.array([duplicate.table for duplicate in duplicates]) * masses).sum(0) / masses.sum(0)
            table = (table + 1e-6) * (self.orient_table(name, self.open_concepts[name].lookup.allowed_values) + 1e-4)
            for key, duplicate in zip(keys, duplicates, strict=True):
                tree.concepts[key] = duplicate._replace(table=table / table.sum(-1, keepdims=True))
        return tree


def _estimate_additive_prior(start: Hierarchy, concept: Concept) -> Floats:
    """Return (rules, values) probabilities from a discretized Gaussian around an additive function of the inputs.

    The function starts with equal input weights, and is fitted to the defined rules by ridge regression.
    """
    table, directions = concept.lookup, infer_trends(start, concept)
    combinations, total = table.get_combinations(), np.zeros(table.n_rules)
    for codes, size, direction in zip(combinations.T, table.shape, directions, strict=True):
        total += direction * (codes - (size - 1) / 2) / size
    mean = (table.n_values - 1) / 2 + total / (total.std() + 1e-9) * np.arange(table.n_values).std()
    if not table.is_open.all():
        is_defined = ~table.is_open
        design_matrix = np.hstack(
            [np.eye(size)[codes] for codes, size in zip(combinations.T, table.shape, strict=True)]
        )
        defined_design, residuals = design_matrix[is_defined], (table.outputs - mean)[is_defined]
        mean += design_matrix @ np.linalg.solve(
            defined_design.T @ defined_design + _RIDGE_PENALTY * np.eye(design_matrix.shape[1]),
            defined_design.T @ residuals,
        )
    probabilities = np.exp(
        -0.5 * ((np.arange(table.n_values) - mean.clip(-0.5, table.n_values - 0.5)[:, None]) / _PRIOR_STD) ** 2
    )
    probabilities = (probabilities + _MIN_PROBABILITY) * table.allowed_values
    return np.asarray(probabilities / probabilities.sum(1, keepdims=True))
