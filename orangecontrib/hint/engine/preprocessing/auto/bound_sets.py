"""Proposal of small bound sets as candidate features, and construction of their lookup tables."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...assembly.nodes import ConceptSpec, get_used_features
from ...data.examples import Examples
from ...data.intervals import with_merged_intervals
from ...errors import InputError
from ...inputs.clustering import cluster_columns
from ...inputs.feature_encoding import fit_encoding
from ...inputs.interactions import compute_interaction_scores
from ...inputs.main_effects import compute_class_ranks
from ...inputs.rows import Rows
from ...model.lookup import Lookup, enumerate_combinations
from ...paper.function import BoundSet
from ...runtime.arrays import CODE, MISSING, Codes, Floats
from ...tree.search.user_groups import MAX_GROUP_CELLS
from .reference import ReferenceModel

_MAX_RANKED_CELLS = 256
_MAX_PAIRED_COLUMNS, _MAX_RESIDUAL_PAIRS = 11, 6
_MAX_CONTEXT_ROWS, _MAX_EVALUATIONS = 48, 40_000
_OBSERVED_WEIGHT, _PRIOR_WEIGHT = 0.5, 8
_PENALTY_PER_VALUE = 0.04  # the fraction of the total squared error that each additional value must remove
_MAX_CLUSTERS = 8


def merge_numeric_intervals(examples: Examples, reference: ReferenceModel, columns: Iterable[int]) -> Examples:
    """Return the reference's examples with coarse intervals for the numeric `columns` that no table reads."""
    features, x = list(reference.examples.features), reference.examples.x
    tables = [node for node in reference.nodes if node.table.kind == "table"]
    for column in set(columns).difference(get_used_features(tables, len(features))):
        feature = features[column] = examples.features[column]
        codes = np.arange(len(feature.values))
        if feature.cuts:
            codes = fit_encoding(examples, reference.rows, column).codes[:-1]
            features[column] = with_merged_intervals(feature, codes, examples.columns[column].show)
        if column in reference.used_columns and not feature.cuts:
            # Keep the reference's encoding: a scorecard may have points for the missing value.
            features[column] = reference.examples.features[column]
        elif features[column] != reference.examples.features[column]:
            x = x.copy() if x is reference.examples.x else x
            x[:, column] = np.append(codes, MISSING)[examples.x[:, column]]
    return replace(reference.examples, features=tuple(features), x=x)


def propose_bound_sets(reference: ReferenceModel, rows: Rows, ranked_columns: list[int]) -> list[BoundSet]:
    """Return pairs of the first `ranked_columns`, the leaves of tree concepts, and pairs that explain residuals."""
    tree, fitter = reference.comparison.tree, reference.comparison.fitter
    assert tree and fitter
    bounds = [tuple(sorted(pair)) for pair in combinations(ranked_columns[:_MAX_PAIRED_COLUMNS], 2)]
    bounds += [
        tuple(sorted({fitter.encodings[feature_index].column for feature_index in tree.get_features(key)}))
        for key in tree.concepts
    ]
    narrow_columns = [column for column in ranked_columns if rows.sizes[column] <= math.isqrt(_MAX_RANKED_CELLS)]
    x, sizes, ranks = rows.x[narrow_columns], rows.sizes[narrow_columns], compute_class_ranks(fitter.rows)
    expected = reference.predict_probabilities(rows.x[reference.used_columns].T) @ ranks
    residuals = ((ranks[rows.y] - expected) * np.sqrt(rows.weights)).astype(np.float32)
    strengths = {
        (min(narrow_columns[i], narrow_columns[j]), max(narrow_columns[i], narrow_columns[j])): strength
        for i in range(1, len(narrow_columns))
        for j, strength in enumerate(compute_interaction_scores(x[i], sizes[i], x[:i], sizes[:i], residuals).tolist())
    }
    bounds += sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MAX_RESIDUAL_PAIRS]
    return [
        bound
        for bound in dict.fromkeys(bounds)
        if len(bound) > 1 and math.prod(rows.sizes[list(bound)].tolist()) <= _MAX_RANKED_CELLS
    ]


def tabulate_bound_set(bound: BoundSet, reference: ReferenceModel, rows: Rows, max_values: int) -> ConceptSpec:
    """Return a concept over `bound`, from the paper's single step on a complete, noise-free partition matrix.

    The matrix columns are the combinations of `bound`. Its rows are contexts taken from `rows`, and its entries are
    the predictions of `reference`. An extra row holds the smoothed observed class distributions, which covers
    features that `reference` does not use.
    """
    shape = tuple(rows.sizes[list(bound)].tolist())
    if math.prod(shape) > MAX_GROUP_CELLS:
        raise InputError(
            f"A table of these {len(bound):,} inputs would need over {MAX_GROUP_CELLS:,} rules. Combine fewer inputs."
        )
    cells = enumerate_combinations(shape)
    counts = rows.count_classes(rows.compute_cell_indices(bound), len(cells))[:-1]
    predicted = _predict_in_contexts(bound, cells, reference, rows)
    matrix = np.concatenate([predicted, _smooth_class_counts(counts, shape)[:, None]], axis=1)
    context_weights = np.append(np.ones(predicted.shape[1]) / max(predicted.shape[1], 1), _OBSERVED_WEIGHT)
    cell_weights = counts.sum(1)
    labels = _cluster_matrix_columns(
        matrix,
        np.outer(cell_weights + 0.1 * cell_weights.mean() + 1e-3, context_weights),
        min(max_values, _MAX_CLUSTERS),
    )
    return ConceptSpec(bound, Lookup(shape, labels.max() + 1, labels))


def _predict_in_contexts(bound: BoundSet, cells: Codes, reference: ReferenceModel, rows: Rows) -> Floats:
    """Return (cells, contexts, classes) probabilities, with `bound` set to each of `cells` in the first `rows`.

    There are no contexts for a scorecard, which needs raw numeric values instead of interval codes.
    """
    if reference.is_scorecard:
        return np.empty((len(cells), 0, rows.n_classes))
    n_contexts = min(_MAX_CONTEXT_ROWS, _MAX_EVALUATIONS // len(cells))
    codes = np.repeat(rows.x[reference.used_columns, :n_contexts].T[None], len(cells), axis=0)
    for column, values in zip(bound, cells.T, strict=True):
        if column in reference.used_columns:
            codes[:, :, reference.used_columns.index(column)] = values[:, None]
    flat_codes = codes.reshape(len(cells) * codes.shape[1], len(reference.used_columns))
    return reference.predict_probabilities(flat_codes).reshape(len(cells), -1, rows.n_classes)


def _smooth_class_counts(counts: Floats, shape: tuple[int, ...]) -> Floats:
    """Return each cell's class distribution, shrunk towards the naive Bayes estimate from its input values."""
    prior = (counts.sum(0) + 1e-3) / (counts.sum(0) + 1e-3).sum()
    grid, expected = counts.reshape(*shape, -1), prior
    for axis in range(len(shape)):
        marginal = grid.sum(tuple(set(range(len(shape))) - {axis}), keepdims=True) + _PRIOR_WEIGHT * prior
        expected = expected * marginal / marginal.sum(-1, keepdims=True) / prior
    smoothed = counts + _PRIOR_WEIGHT * (expected / expected.sum(-1, keepdims=True)).reshape(counts.shape)
    return np.asarray(smoothed / smoothed.sum(1, keepdims=True))


def _cluster_matrix_columns(matrix: Floats, weights: Floats, max_values: int) -> Codes:
    """Return k-means labels for the columns of `matrix` (columns, contexts, classes).

    k is between 2 and `max_values`, and minimizes the weighted squared error plus a penalty per cluster.
    """

    def compute_loss(centres: Floats) -> float:
        return float((weights * ((matrix - centres) ** 2).sum(-1)).sum())

    mean = np.average(matrix, 0, weights[:, 0])
    total_loss, seed_column = compute_loss(mean), int((weights * ((matrix - mean) ** 2).sum(-1)).sum(1).argmax())
    best_labels, best_cost = np.zeros(len(matrix), int), math.inf
    for n_values in range(2, min(max_values, len(matrix)) + 1):
        if _PENALTY_PER_VALUE * n_values * total_loss >= best_cost:
            break
        labels, centres = cluster_columns(matrix, weights, n_values, seed_column)
        if (cost := compute_loss(centres[labels]) + _PENALTY_PER_VALUE * n_values * total_loss) < best_cost:
            best_labels, best_cost = labels, cost
    return np.unique(best_labels, return_inverse=True)[1].astype(CODE)
