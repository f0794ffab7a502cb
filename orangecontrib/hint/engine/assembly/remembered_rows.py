"""Memorization of heavily duplicated rows, which do not count as evidence for a concept."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from ..data.examples import Examples, find_uninformative_features
from ..data.targets import CategoricalTarget
from ..model.evaluation import build_remembered_cells, encode_rows, evaluate_hierarchy
from ..model.extras import RememberedRows, compute_row_keys
from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Floats, Ints

_MIN_DUPLICATES = 3  # occurrences of a row in excess of those explained by chance
_MIN_GAIN = 4.0  # log-likelihood gain per remembered row, in nats; a lower value remembers more rows
_MAX_ROWS = 2000  # more remembered rows suggest survey weights, whose rows do not recur in new data
_MAX_CONTINUOUS_ROWS = 200  # the same safeguard, on the distinct rows of data with a continuous feature
_MAX_CELLS = 20_000_000  # distinct rows × features; bounds time and memory
_PRIOR_WEIGHT = 0.5  # pseudo-count that shrinks a remembered class distribution towards the model's prediction


def with_remembered_rows(hierarchy: Hierarchy, examples: Examples) -> Hierarchy:
    """Return `hierarchy` with stored predictions for the duplicated rows that it predicts poorly, if there are any."""
    if examples.duplicates is None or examples.x.size > _MAX_CELLS or hierarchy.monotone:
        return hierarchy
    ignored_columns = find_uninformative_features(examples, missing_is_value=True)
    features = [feature for column, feature in enumerate(examples.features) if column not in ignored_columns]
    # A feature is continuous if it has more cuts than half the distinct rows, or than _MAX_CONTINUOUS_ROWS.
    has_continuous_feature = any(
        feature.cuts and len(feature.cuts) > min(len(examples.y) / 2, _MAX_CONTINUOUS_ROWS) for feature in features
    )
    is_duplicated = examples.duplicates.excess_counts >= _MIN_DUPLICATES
    if not features or not is_duplicated.any() or (has_continuous_feature and len(examples.y) > _MAX_CONTINUOUS_ROWS):
        return hierarchy
    names = tuple(feature.name for feature in features)
    # A numeric feature that no concept reads needs no intervals.
    extra_features = [
        replace(f, values=("any",), proportions=(1.0,), cuts=()) if f.cuts else f
        for f in features
        if f.name not in hierarchy.positions
    ]
    dropped = tuple(name for name in hierarchy.dropped if name not in names)
    placeholder = RememberedRows(names, np.full((1, len(names)), np.inf), np.zeros((1, 1)), np.zeros(1))
    extended = replace(
        hierarchy, features=(*hierarchy.features, *extra_features), dropped=dropped, remembered_rows=placeholder
    )
    x = np.column_stack([examples.get_raw_column(column) for column in range(len(examples.features))])
    cells = build_remembered_cells(extended, names, *encode_rows(extended, examples.columns, x))
    _, first_rows, group_ids = np.unique(compute_row_keys(cells), return_index=True, return_inverse=True)
    evaluation = evaluate_hierarchy(hierarchy, *encode_rows(hierarchy, examples.columns, x[first_rows]))
    weights = examples.weights * (examples.duplicates.counts / examples.weights).mean()
    predictions, gains = (
        _fit_class_predictions(examples, group_ids, weights, evaluation.probabilities)
        if examples.target_values is None
        else _fit_regression_predictions(examples.target_values, group_ids, weights, evaluation.target_values)
    )
    selected_groups = np.flatnonzero((gains > _MIN_GAIN) & (np.bincount(group_ids, is_duplicated) > 0))
    if not 0 < len(selected_groups) <= _MAX_ROWS:
        return hierarchy
    support = np.bincount(group_ids, examples.weights)[selected_groups]
    order = np.argsort(-support, kind="stable")
    rows = RememberedRows(
        names, cells[first_rows[selected_groups[order]]], predictions[selected_groups[order]], support[order]
    )
    note = f"It remembers {len(selected_groups):,} row{'s' * (len(selected_groups) > 1)} that came many times."
    return replace(extended, remembered_rows=rows, notes=(*hierarchy.notes, note))


def _fit_class_predictions(
    examples: Examples, group_ids: Ints, weights: Floats, expected: Floats
) -> tuple[Floats, Floats]:
    """Return each group's smoothed class distribution, and its log-likelihood gain over `expected`."""
    target = CategoricalTarget(len(examples.classes))
    counts = target.compute_statistics(group_ids, len(expected), examples.y, weights)[:-1]
    gains = -xlogy(counts, expected + 1e-12).sum(1) - target.compute_loss(counts)
    return target.predict_cells(counts + _PRIOR_WEIGHT * expected, 0), gains


def _fit_regression_predictions(
    target_values: Floats, group_ids: Ints, weights: Floats, expected: Floats
) -> tuple[Floats, Floats]:
    """Return each group's mean target value, and its Gaussian log-likelihood gain over `expected`."""
    counts = np.bincount(group_ids, weights)
    means = np.bincount(group_ids, target_values * weights) / counts
    noise_variance = (
        np.average((target_values - means[group_ids]) ** 2, weights=weights) + 1e-4 * target_values.var() + 1e-300
    )
    return means[:, None], counts * (means - expected) ** 2 / (2 * noise_variance)
