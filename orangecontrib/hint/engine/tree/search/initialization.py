"""Initial trees for the search. No single kind of initialization is best on all datasets."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...assembly.nodes import ConceptSpec
from ...inputs.interactions import compute_interaction_scores
from ...inputs.main_effects import fit_main_effects
from ...inputs.rows import Rows, combine_codes, lookup_outputs
from ...runtime.arrays import CODE, Codes, Floats
from ..objective.structure import ROOT, SoftConcept, Tree

# A larger initial tree contains more of the relevant inputs, but takes longer to prune.
_MIN_CLUSTERS, _MAX_CLUSTERS, _ROWS_PER_CLUSTER = 6, 40, 15
_MAX_Z_THRESHOLD = 2.5  # a feature's z-score must exceed a threshold drawn uniformly from 0 up to this
_VALUE_COUNT_CHOICES = (3, 3, 4)  # one is drawn for all concepts of the tree

# Selection of the next two clusters to merge.
_MIN_INTERACTION_Z_SCORE = 0.5  # floor on the z-score: below it, effect size and depth decide
_DEPTH_FACTOR = 0.7  # multiplies the affinity per level, since a deep chain trains slowly
_AFFINITY_JITTER = 0.3  # standard deviation of the log affinity: higher diversifies the restarts

# The initial table of a new concept.
_INTERACTION_PRIOR_ROWS = 5  # shrinks the interaction: higher keeps the table closer to additive
_OUTER_QUANTILES = (0.05, 0.95)  # of the effects, for the extreme values: wider leaves those values few rows
_SHARPNESS, _PROBABILITY_FLOOR = 2, 0.02  # a softer table is easier for EM to change, but less informative


class _Cluster(NamedTuple):
    """A feature or a subtree that has no parent yet."""

    codes: Codes
    effects: Floats  # effect of each value on the class rank
    effect_std: float
    depth: int


def predict_node_codes(tree: Tree, node: int, rows: Rows) -> Codes:
    """Return the value of `node` in each row, using the most probable value of every cell."""
    if node >= 0:
        return rows.x[node]
    concept = tree.concepts[node]
    cells = combine_codes(
        [predict_node_codes(tree, child, rows) for child in concept.inputs], concept.mass.shape, len(rows.y)
    )
    return lookup_outputs(concept.table.argmax(-1), cells)


def build_flat_tree(rows: Rows, inputs: Mapping[int, Codes], tree: Tree) -> Tree:
    """Set the root of `tree` to the smoothed class frequencies over `inputs` (node to row codes), and return `tree`."""
    shape = tuple(int(rows.sizes[node]) if node >= 0 else tree.concepts[node].size for node in inputs)
    counts = rows.count_classes(combine_codes(list(inputs.values()), shape, len(rows.y)), int(np.prod(shape)))[:-1]
    counts = counts.reshape(*shape, -1)
    mass = np.asarray((counts + 1 / rows.n_classes).sum(-1))
    tree.concepts[ROOT] = SoftConcept(tuple(inputs), rows.target.predict_cells(counts, prior_rows=1), mass)
    return tree


def build_tree_from_nodes(nodes: Sequence[ConceptSpec], n_features: int) -> Tree:
    """Convert a hierarchy from the paper's method to a tree. Its tables must be dense."""
    keys = {n_features + index: index - len(nodes) for index in range(len(nodes))}
    concepts = {}
    for key, node in zip(keys.values(), nodes, strict=True):
        table, inputs = node.lookup, tuple(keys.get(child, child) for child in node.inputs)
        one_hot_table = np.eye(table.n_values)[table.outputs].reshape(*table.shape, -1)
        concepts[key] = SoftConcept(inputs, one_hot_table, np.ones(table.shape), node.name)
    return Tree(concepts)


def build_agglomerative_tree(
    rows: Rows,
    ranks: Floats,
    tree: Tree,
    subtrees: Mapping[int, Codes],
    preferred_features: Collection[int],
    rng: np.random.Generator,
) -> Tree:
    """Build a large tree by merging `subtrees` and the relevant features pairwise, strongest interaction first.

    Each new concept starts as a quantized sum of its inputs' effects. The search is expected to prune the result.
    """
    used_features = {feature for key in subtrees for feature in tree.get_features(key)}
    nodes = [*subtrees, *(feature for feature in range(len(rows.x)) if feature not in used_features)]
    codes = np.array([subtrees[node] if node < 0 else rows.x[node] for node in nodes], CODE).reshape(-1, len(rows.y))
    sizes = np.array([tree.concepts[node].size if node < 0 else rows.sizes[node] for node in nodes], np.int64)
    effects, z_scores, residuals = fit_main_effects(rows._replace(x=codes, sizes=sizes), ranks)
    z_scores += 1e6 * np.array([node < 0 or node in preferred_features for node in nodes])
    z_threshold = rng.uniform(0, _MAX_Z_THRESHOLD)
    max_clusters = max(
        len(subtrees),
        min(len(preferred_features), _MAX_CLUSTERS),
        int(np.clip(rows.weights.sum() / _ROWS_PER_CLUSTER, _MIN_CLUSTERS, _MAX_CLUSTERS)),
    )
    clusters = {
        nodes[index]: _Cluster(codes[index], effects[index], effects[index][codes[index]].std(), 0)
        for index in np.argsort(-z_scores)[:max_clusters]
        if z_scores[index] > z_threshold
    }
    n_values = int(rng.choice(_VALUE_COUNT_CHOICES))
    while len(clusters) > 2:
        pair = _select_pair_to_merge(clusters, residuals, rng)
        concept, cluster = _merge_clusters(pair, clusters.pop(pair[0]), clusters.pop(pair[1]), residuals, n_values)
        clusters[tree.add_concept(concept)] = cluster
    return build_flat_tree(rows, {node: cluster.codes for node, cluster in clusters.items()}, tree)


def _select_pair_to_merge(
    clusters: dict[int, _Cluster], residuals: Floats, rng: np.random.Generator
) -> tuple[int, int]:
    nodes, codes = list(clusters), np.array([cluster.codes for cluster in clusters.values()])
    sizes = np.array([len(cluster.effects) for cluster in clusters.values()])
    z_scores = np.full((len(nodes), len(nodes)), -np.inf)
    for index in range(1, len(nodes)):
        z_scores[index, :index] = compute_interaction_scores(
            codes[index], sizes[index], codes[:index], sizes[:index], residuals
        )
    effect_stds = np.array([cluster.effect_std for cluster in clusters.values()]) + 1e-3
    depths = np.array([cluster.depth for cluster in clusters.values()])
    # Normalize by effect size, since any two strong inputs appear to interact.
    affinity = np.maximum(z_scores, _MIN_INTERACTION_Z_SCORE) / np.sqrt(np.outer(effect_stds, effect_stds))
    affinity *= _DEPTH_FACTOR ** np.maximum.outer(depths, depths)
    affinity *= np.isfinite(z_scores) * rng.lognormal(0, _AFFINITY_JITTER, affinity.shape)
    first, second = np.unravel_index(affinity.argmax(), affinity.shape)
    return nodes[first], nodes[second]


def _merge_clusters(
    inputs: tuple[int, int], first: _Cluster, second: _Cluster, residuals: Floats, n_values: int
) -> tuple[SoftConcept, _Cluster]:
    """Return a concept over `inputs` and its cluster, and subtract the fitted interaction from `residuals` in place."""
    shape = len(first.effects), len(second.effects)
    cells = combine_codes([first.codes, second.codes], shape, len(residuals)) + 1
    counts = np.bincount(cells, minlength=shape[0] * shape[1] + 1)
    interaction = np.bincount(cells, residuals, len(counts)) / (counts + _INTERACTION_PRIOR_ROWS)
    residuals -= interaction[cells].astype(np.float32)
    effects = np.add.outer(first.effects, second.effects).ravel() + interaction[1:]
    row_effects = np.append(0.0, effects)[cells]
    low, high = np.quantile(row_effects, _OUTER_QUANTILES)
    levels = np.linspace(low, high + 1e-6, min(n_values, len(effects) - 1))
    distances = (np.clip(effects, low, high)[:, None] - levels) / (levels[1] - levels[0])
    table = np.exp(-_SHARPNESS * distances**2) + _PROBABILITY_FLOOR
    table /= table.sum(1, keepdims=True)
    codes = lookup_outputs(table.argmax(1), cells - 1)
    concept = SoftConcept(inputs, table.reshape(*shape, -1), counts[1:].reshape(shape) + 1e-3)
    return concept, _Cluster(codes, levels, row_effects.std(), max(first.depth, second.depth) + 1)
