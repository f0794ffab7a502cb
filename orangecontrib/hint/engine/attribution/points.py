"""Shapley values in the root's own units: the points of a scorecard, or the output scores of a root table."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..model.evaluation import evaluate_hierarchy
from ..model.extras import compute_row_keys
from ..model.hierarchy import Concept, Hierarchy
from ..model.sums import Sum, Term
from ..runtime.arrays import CODE, MISSING, Codes, Floats
from .background_rows import sample_background_rows
from .sampling import estimate_shapley
from .tables import compute_table_shapley, supports_exact_shapley

_N_BACKGROUND_ROWS = 4096  # gives the base value to about 0.01 where it cannot be computed exactly


def compute_scorecard_shapley(hierarchy: Hierarchy, codes: Codes, numbers: Floats) -> tuple[Floats, Floats]:
    """Return Shapley values in points, of shape (rows, features, scores), and the expected total of each score."""
    root = hierarchy.concepts[-1]
    values = np.zeros((len(codes), len(hierarchy.features), root.sum.n_scores))
    base_points = np.zeros(root.sum.n_scores)
    for name, term in _iter_leaf_terms(hierarchy, root, base_points):
        subgraph = _extract_term_subgraph(hierarchy, name, term)
        indices = [hierarchy.positions[feature.name] for feature in subgraph.features]
        inputs = (
            codes[:, indices],
            numbers[:, [hierarchy.continuous_features.index(feature) for feature in subgraph.continuous_features]],
        )
        mean_points = term.mean_points
        if len(indices) == 1:
            values[:, indices[0]] += _evaluate_subgraph(subgraph, *inputs) - mean_points
        elif indices:
            node = subgraph[name]
            assert isinstance(node, Concept)
            points = node.lookup.choice_probabilities @ term.points if node.kind == "table" else None
            values[:, indices] += adjust_to_totals(
                _compute_shapley(subgraph, points, *inputs), _evaluate_subgraph(subgraph, *inputs) - mean_points
            )
        base_points += mean_points
    return values, base_points


def compute_root_table_shapley(hierarchy: Hierarchy, output_scores: Floats, codes: Codes) -> tuple[Floats, Floats]:
    """Return Shapley values of shape (rows, features, scores), and the base value of each score.

    `output_scores` has shape (values, scores) and holds the scores of each value of the root.
    """
    subgraph = replace(hierarchy, remembered_rows=None).below(hierarchy.outputs)
    indices = [hierarchy.positions[feature.name] for feature in subgraph.features]
    values = np.zeros((len(codes), len(hierarchy.features), output_scores.shape[1]))
    table = subgraph.concepts[-1].lookup
    assert table.distributions is not None
    if indices:
        inputs = codes[:, indices], np.empty((len(codes), 0))
        values[:, indices] = _compute_shapley(subgraph, table.distributions @ output_scores, *inputs, output_scores)
    missing_row = np.full((1, len(indices)), MISSING, CODE), np.empty((1, 0))
    background_rows = (
        missing_row if supports_exact_shapley(subgraph) else sample_background_rows(subgraph, _N_BACKGROUND_ROWS)
    )
    return values, _evaluate_subgraph(subgraph, *background_rows).mean(0) @ output_scores


def adjust_to_totals(values: Floats, totals: Floats) -> Floats:
    """Make `values` sum to `totals` along axis 1, distributing the residual in proportion to their magnitudes."""
    magnitudes = np.abs(values) + 1e-12
    return np.asarray(values + (totals - values.sum(1))[:, None] * magnitudes / magnitudes.sum(1, keepdims=True))


def _iter_leaf_terms(hierarchy: Hierarchy, concept: Concept, intercept: Floats) -> Iterator[tuple[str, Term]]:
    """Yield (input name, term) for a sum and its nested subtotals, adding their intercepts to `intercept` in place."""
    intercept += concept.sum.intercept
    for name, term in zip(concept.inputs, concept.sum.terms, strict=True):
        if term.form == "subtotal" and isinstance(child := hierarchy[name], Concept):
            yield from _iter_leaf_terms(hierarchy, child, intercept)
        else:
            yield name, term


def _extract_term_subgraph(hierarchy: Hierarchy, name: str, term: Term) -> Hierarchy:
    """Return the subgraph below node `name`, topped by a sum whose only term is `term`."""
    subgraph, root_name = hierarchy.below([name]), hierarchy.concepts[-1].name
    term_sum = Concept(root_name, (), (name,), Sum("identity", (term,), np.zeros(term.points.shape[1])))
    return replace(subgraph, concepts=(*subgraph.concepts, term_sum), outputs=(root_name,))


def _evaluate_subgraph(subgraph: Hierarchy, codes: Codes, numbers: Floats) -> Floats:
    evaluation = evaluate_hierarchy(subgraph, codes, numbers)
    return evaluation.totals[subgraph.concepts[-1].name] if subgraph.sums else evaluation.probabilities


def _compute_shapley(
    subgraph: Hierarchy, points: Floats | None, codes: Codes, numbers: Floats, output_scores: Floats | None = None
) -> Floats:
    """Return Shapley values of shape (rows, features, scores), exact if possible, computed once per distinct row.

    `points` holds the scores of each rule of the top table, or is None if the top node is not a table.
    """

    def predict_scores(codes: Codes, numbers: Floats) -> Floats:
        results = _evaluate_subgraph(subgraph, codes, numbers)
        return results if output_scores is None else results @ output_scores

    _, unique_rows, inverse = np.unique(
        compute_row_keys(np.hstack([codes, numbers])), return_index=True, return_inverse=True
    )
    if points is not None and supports_exact_shapley(subgraph):
        return np.asarray(compute_table_shapley(subgraph.without_sums(), points, codes[unique_rows])[inverse])
    return np.asarray(estimate_shapley(subgraph, predict_scores, codes[unique_rows], numbers[unique_rows])[inverse])
