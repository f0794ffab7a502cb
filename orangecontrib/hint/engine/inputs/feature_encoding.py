"""Coarse encodings of columns for the search: merged intervals, or groups of categorical labels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ..data.examples import Examples, is_identifier_column
from ..data.intervals import MAX_CODES
from ..data.targets import Target, compute_information_gain
from ..runtime.arrays import CODE, MISSING, Codes, Floats
from .clustering import cluster_columns
from .rows import Rows

# More values make a table more expressive, but leave fewer rows per cell.
MAX_LABELS = 32  # values of a categorical column above which its labels are grouped
MAX_INTERVALS = 16  # per numeric column
_INTERVALS_PER_CLASS = 2  # raises the interval limit when there are many classes
# The limit is raised to this many intervals while each further cut saves this fraction of the loss.
_MAX_SIGNIFICANT_INTERVALS, _MIN_CUT_GAIN_FRACTION = 64, 0.005
_ROWS_PER_LABEL = 20  # a small dataset has a lower limit on labels
_MIN_MISSING_GAIN = 4  # nats, plus one per class, for missing to get its own code: lower admits more noise
_CUT_PENALTY_PER_CLASS, _CUT_PENALTY = 1.5, 2  # nats a cut must gain beyond coding its position: lower cuts on noise
# Intervals that a numeric column gets without evidence, in case it only interacts. Each makes the cells sparser.
_SMALL_SAMPLE_ROWS, _MIN_INTERVALS_SMALL_SAMPLE, _MIN_INTERVALS_LARGE_SAMPLE = 800, 4, 6  # rows, intervals, intervals
_PRIOR_STRENGTHS = np.geomspace(0.1, 1000, 9)  # candidate strengths of the Dirichlet prior on a label's classes
_MIN_GROUPING_LOG_BAYES_FACTOR = 5  # nats of evidence needed to group labels by class: lower groups on noise
_MIN_FREQUENT_LABEL_ROWS, _MIN_FREQUENT_LABEL_FRACTION = 10, 0.01  # without that evidence, rarer labels are pooled
_MIN_LABEL_GROUPS = 6  # even for two classes: fewer would merge distinct levels of risk


class FeatureEncoding(NamedTuple):
    """A mapping from the fine codes of one column of the examples to the `size` codes of a search feature."""

    column: int
    codes: Codes  # the new code for each fine code; the last entry is for a missing value
    size: int
    is_ordered: bool
    cost: float = 0.0  # selection bias in nats per row, if the labels were grouped by class
    direction: int = 0

    @property
    def is_continuous(self) -> bool:
        """Whether the column is numeric and has too many distinct values to be category codes."""
        return self.is_ordered and len(self.codes) > MAX_CODES + 1

    @property
    def n_known(self) -> int:
        """The number of codes, excluding the one for missing values, if any."""
        return self.size - (int(self.codes[-1]) != MISSING)


def fit_encoding(examples: Examples, rows: Rows, column: int) -> FeatureEncoding:
    """Fit the encoding of `column`. `rows` must hold all columns of `examples`, with their fine codes."""
    size, is_ordered = int(rows.sizes[column]), examples.features[column].cuts is not None
    class_counts = rows.count_classes(rows.x[column], size)
    known_counts, cost, direction = class_counts[:-1], 0.0, examples.columns[column].direction
    if size <= (
        MAX_CODES
        if is_ordered
        else max(rows.n_classes, np.clip(len(rows.y) / _ROWS_PER_LABEL, MAX_INTERVALS, MAX_LABELS))
    ):
        codes = np.arange(size)
    elif is_ordered or direction:
        codes = _merge_fine_bins(rows.target, known_counts)
    else:
        codes, cost = _group_labels(rows.target, known_counts)
    size = int(codes.max()) + 1
    is_presence_flag = size == 1 and class_counts[-1].any()
    # A missing value has no position in the order of a monotonic constraint.
    missing_gain = (
        0.0 if direction else compute_information_gain(rows.target, np.array([known_counts.sum(0), class_counts[-1]]))
    )
    if is_presence_flag or missing_gain > _MIN_MISSING_GAIN + rows.n_classes:
        return FeatureEncoding(column, np.append(codes, size).astype(CODE), size + 1, is_ordered, cost)
    return FeatureEncoding(column, np.append(codes, MISSING).astype(CODE), size, is_ordered, cost, direction)


def get_feature_directions(encodings: Sequence[FeatureEncoding]) -> dict[int, int]:
    return {feature: encoding.direction for feature, encoding in enumerate(encodings) if encoding.direction}


def apply_encodings(rows: Rows, encodings: Sequence[FeatureEncoding]) -> Rows:
    """Return `rows` with one recoded feature for each of `encodings`."""
    x = np.empty((len(encodings), len(rows.y)), CODE)
    for feature_codes, encoding in zip(x, encodings, strict=True):
        feature_codes[:] = encoding.codes[rows.x[encoding.column]]
    return rows._replace(x=x, sizes=np.array([encoding.size for encoding in encodings], np.int64))


def _merge_fine_bins(target: Target, class_counts: Floats) -> Codes:
    """Return the interval of each fine bin, given the (bins, classes) `class_counts`.

    Cuts greedily by information gain, then at medians up to a minimum count, since the column may only interact.
    """
    cumulative_counts = np.vstack([np.zeros(class_counts.shape[1]), class_counts.cumsum(0)])
    cumulative_weights, edges = cumulative_counts.sum(1), [0, len(class_counts)]
    penalty = math.log(len(class_counts)) / 2 + _CUT_PENALTY
    min_intervals = (
        _MIN_INTERVALS_SMALL_SAMPLE if cumulative_weights[-1] < _SMALL_SAMPLE_ROWS else _MIN_INTERVALS_LARGE_SAMPLE
    )
    max_intervals = max(MAX_INTERVALS, _INTERVALS_PER_CLASS * class_counts.shape[1])
    while len(edges) <= max(max_intervals, _MAX_SIGNIFICANT_INTERVALS):
        spans = [(low, high) for low, high in pairwise(edges) if high - low > 1]
        if not spans:
            break
        gains = np.zeros(len(class_counts))
        for low, high in spans:
            inner_counts = cumulative_counts[low + 1 : high]
            span_counts = cumulative_counts[high] - cumulative_counts[low]
            split_losses = target.compute_loss(inner_counts - cumulative_counts[low]) + target.compute_loss(
                np.maximum(cumulative_counts[high] - inner_counts, 0)
            )
            gains[low + 1 : high] = (
                target.compute_loss(span_counts)
                - split_losses
                - _CUT_PENALTY_PER_CLASS * max(1, int((span_counts > 1e-9).sum()) - 1)
            )
        if gains.max() > penalty + _MIN_CUT_GAIN_FRACTION * target.compute_loss(cumulative_counts[-1]) * (
            len(edges) > max_intervals
        ):
            edges = sorted([*edges, int(gains.argmax())])
        elif len(edges) <= min_intervals:
            low, high = max(spans, key=lambda span: cumulative_weights[span[1]] - cumulative_weights[span[0]])
            median_offset = np.abs(
                cumulative_weights[low + 1 : high] - (cumulative_weights[low] + cumulative_weights[high]) / 2
            ).argmin()
            edges = sorted([*edges, low + 1 + int(median_offset)])
        else:
            break
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def _group_labels(target: Target, class_counts: Floats) -> tuple[Codes, float]:
    """Return each label's group, and the selection bias of the grouping in nats per row.

    Labels are clustered by class distribution if these differ significantly. Otherwise the frequent labels stay
    separate and the rest are pooled.
    """
    label_weights, pooled_counts = class_counts.sum(1), class_counts.sum(0) + 1e-3
    prior = pooled_counts / pooled_counts.sum()
    log_evidences = [
        (gammaln(class_counts + strength * prior) - gammaln(strength * prior)).sum()
        - (gammaln(label_weights + strength) - gammaln(strength)).sum()
        for strength in _PRIOR_STRENGTHS
    ]
    log_bayes_factor = max(log_evidences) + target.compute_loss(pooled_counts)
    if (
        is_identifier_column(len(class_counts), label_weights.sum())
        or log_bayes_factor < _MIN_GROUPING_LOG_BAYES_FACTOR
    ):
        frequent_labels = np.argsort(-label_weights, kind="stable")[: MAX_INTERVALS - 1]
        groups = np.zeros(len(class_counts), int)
        groups[frequent_labels] = np.arange(1, len(frequent_labels) + 1) * (
            label_weights[frequent_labels]
            >= max(_MIN_FREQUENT_LABEL_ROWS, _MIN_FREQUENT_LABEL_FRACTION * label_weights.sum())
        )
        return np.unique(groups, return_inverse=True)[1], 0.0
    strength = _PRIOR_STRENGTHS[np.argmax(log_evidences)]
    class_probabilities = (class_counts + strength * prior) / (label_weights + strength)[:, None]
    n_groups = max(_MIN_LABEL_GROUPS, len(prior))
    groups = cluster_columns(
        np.sqrt(class_probabilities)[:, None], label_weights[:, None] + 1e-3, n_groups, int(label_weights.argmax())
    )[0]
    groups = np.unique(groups, return_inverse=True)[1]
    group_counts = np.zeros((groups.max() + 1, len(prior)))
    np.add.at(group_counts, groups, class_counts)
    return groups, max(0.0, compute_information_gain(target, group_counts) - log_bayes_factor) / label_weights.sum()
