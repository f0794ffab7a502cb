"""Encoded and deduplicated training rows, the input of every learning method."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..dataset import Column, Dataset, get_validated_weights
from ..runtime.arrays import CODE, Codes, Floats, Ints, compute_offsets
from ..runtime.jit import bare_kernel
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.workers import make_row_slices, map_threads
from .deduplication import deduplicate_rows
from .effective_sample_size import DuplicateStatistics, compute_duplicate_statistics
from .encoding import encode_features, to_kernel_array
from .feature import Feature
from .intervals import MAX_CODES, compute_fine_cuts, compute_quantile_cuts, format_interval_labels, round_date_cuts
from .target_bins import compute_target_cuts

#: A categorical column with more observed values than this is treated as an identifier and ignored.
MAX_VALUES = 32000
_CELLS_PER_PROGRESS_UPDATE = 4_000_000
_MAX_RUN_ROWS = 200_000  # with more rows, searching for single-class runs is slow and quantile cuts suffice
_UNSEEN_WEIGHT = 1e-6  # rows: negligible in any average
_MIN_IDENTIFIER_VALUES = 20  # distinct values: with fewer, a small dataset may have one row per value by chance
_IDENTIFIER_FRACTION = 0.9  # distinct values per row: below 1, since identifiers such as names have a few duplicates


@dataclass(frozen=True)
class Examples:
    """Distinct weighted rows in a canonical pseudo-random order, so that any prefix is a random sample.

    Each column has one feature, with the values seen in training. A feature with fewer than two values is constant.
    """

    columns: tuple[Column, ...]
    features: tuple[Feature, ...]
    target: Column
    x: Codes  # (rows, features)
    y: Codes  # (rows,)
    weights: Floats  # (rows,), positive
    raw_columns: tuple[Floats, ...] = ()  # views of the dataset's columns, if `keep_raw_columns` was set
    source_rows: Ints | None = None  # (rows,): index of each row in `raw_columns` and `raw_target`
    raw_target: Floats | None = None  # column of a numeric target; `y` then holds bin indices
    target_bin_labels: tuple[str, ...] = ()
    duplicates: DuplicateStatistics | None = None  # None if the effective weights equal `weights`

    @property
    def sizes(self) -> Ints:
        return np.array([len(feature.values) for feature in self.features], np.int64)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.values or self.target_bin_labels

    @property
    def directions(self) -> list[int]:
        return [column.direction for column in self.columns]

    @property
    def target_values(self) -> Floats | None:
        """The (rows,) values of a numeric target, or None for a categorical one."""
        return None if self.raw_target is None else self.raw_target[self.source_rows]

    @property
    def effective_weights(self) -> Floats:
        """The row weights, scaled to the effective sample size."""
        return self.duplicates.effective_weights if self.duplicates else self.weights

    @property
    def n_draws(self) -> Floats:
        """The number of independent observations merged into each row."""
        return self.duplicates.counts - self.duplicates.excess_counts if self.duplicates else np.ones(len(self.y))

    def take_first(self, n_rows: int) -> Examples:
        return self.take_rows(slice(n_rows))

    def take_rows(self, rows: slice | Ints) -> Examples:
        source_rows = None if self.source_rows is None else self.source_rows[rows]
        duplicates = self.duplicates and DuplicateStatistics._make(array[rows] for array in self.duplicates)
        return replace(
            self,
            x=self.x[rows],
            y=self.y[rows],
            weights=self.weights[rows],
            source_rows=source_rows,
            duplicates=duplicates,
        )

    def get_raw_column(self, column: int) -> Floats:
        """Return the unbinned values of the numeric `column` for these rows."""
        return np.asarray(self.raw_columns[column][self.source_rows], float)

    @property
    def class_weights(self) -> Floats:
        return np.bincount(self.y, self.weights, len(self.classes)).astype(float)


def prepare_examples(
    dataset: Dataset,
    n_bins: int,
    n_jobs: int | None = None,
    monitor: Monitor = NULL_MONITOR,
    keep_raw_columns: bool = False,
) -> Examples:
    """Drop rows with a missing target or zero weight, bin numeric columns into `n_bins` intervals, merge duplicates.

    With `keep_raw_columns`, the binning is finer (see `compute_fine_cuts`), rows that differ within an interval are
    not merged, and duplicate statistics are computed. `monitor` is polled for cancellation but does not advance.
    """
    weights, y, target_bin_labels = get_validated_weights(dataset), dataset.y, tuple[str, ...]()
    is_regression = dataset.target.values is None
    if is_regression:
        cuts = compute_target_cuts(*_count_distinct_values(y[weights > 0], weights[weights > 0]))
        y, target_bin_labels = np.searchsorted(cuts, y, "right"), format_interval_labels(cuts, dataset.target.show)
    y = np.nan_to_num(y).astype(CODE)
    features = _build_features(dataset, y if keep_raw_columns else None, weights, n_bins, n_jobs, monitor)
    x = encode_features(features, dataset.columns, dataset.x, n_jobs)
    monitor.report_progress(0)
    raw_columns = tuple(dataset.x.T) if keep_raw_columns else ()
    # A column with at most n_bins / 2 cuts has one interval per distinct value, so its codes lose nothing.
    binned_columns = [
        column_values
        for column_values, feature in zip(raw_columns, features, strict=False)
        if len(feature.cuts or ()) > n_bins // 2
    ]
    x, y, weight_sums, source_rows, inverse_indices = deduplicate_rows(
        x, y, weights, binned_columns + [dataset.y] * is_regression
    )
    raw_target = dataset.y if is_regression else None
    examples = Examples(
        dataset.columns,
        features,
        dataset.target,
        x,
        y,
        weight_sums,
        raw_columns,
        source_rows,
        raw_target,
        target_bin_labels,
    )
    if keep_raw_columns and not (weight_sums == 1).all():
        examples = replace(
            examples, duplicates=compute_duplicate_statistics(x, y, examples.sizes, weights, inverse_indices)
        )
    return examples


def is_identifier_column(n_values: int, n_rows: float) -> bool:
    """Return True if a categorical column has nearly as many distinct values as rows."""
    return n_values > max(_MIN_IDENTIFIER_VALUES, _IDENTIFIER_FRACTION * n_rows)


def find_uninformative_features(examples: Examples, missing_is_value: bool = False) -> dict[int, str]:
    """Map the index of each constant or identifier feature to the reason for ignoring it.

    With `missing_is_value`, a feature with one value and some missing entries is not constant.
    """
    reasons, n_rows = {}, examples.effective_weights.sum()
    for index, (column, feature) in enumerate(zip(examples.columns, examples.features, strict=True)):
        if len(feature.values) < 2:
            if missing_is_value and np.ptp(examples.x[:, index]):
                continue
            is_unsupported = feature.values == ("any",) and column.values != feature.values and feature.cuts is None
            reasons[index] = "It has no values, or too many to read." if is_unsupported else "It does not vary."
        elif column.values is not None and not column.direction and is_identifier_column(len(feature.values), n_rows):
            reasons[index] = "It names the rows: nearly each has a value of its own."
    return reasons


def _build_features(
    dataset: Dataset, y: Codes | None, weights: Floats, n_bins: int, n_jobs: int | None, monitor: Monitor
) -> tuple[Feature, ...]:
    value_weights = _count_nominal_values(dataset, weights)

    def build_feature(index: int) -> Feature:
        column = dataset.columns[index]
        if column.values is None:
            return _build_numeric_feature(column, dataset.x[:, index], y, weights, n_bins)
        if column.direction:  # keep unobserved values, since the monotonic constraint orders them too
            value_weights[index] += _UNSEEN_WEIGHT
        observed_values = np.flatnonzero(value_weights[index])
        if not 0 < len(observed_values) <= MAX_VALUES:
            return Feature(column.name, ("any",), (1.0,))
        return Feature(
            column.name,
            tuple(column.values[value] for value in observed_values),
            _to_proportions(value_weights[index][observed_values]),
        )

    use_threads = len(weights) > 20000 and any(column.values is None for column in dataset.columns)
    features, indices = [], range(len(dataset.columns))
    for block in make_row_slices(len(indices), max(2, _CELLS_PER_PROGRESS_UPDATE // len(weights))):
        features += map_threads(build_feature, indices[block], n_jobs if use_threads else 1)
        monitor.report_progress(0)
    return tuple(features)


def _build_numeric_feature(column: Column, values: Floats, y: Codes | None, weights: Floats, n_bins: int) -> Feature:
    """Bin `values` by `compute_fine_cuts` if the classes `y` are given, and otherwise at quantiles."""
    is_known = (weights > 0) & ~np.isnan(values)
    if not is_known.any():
        return Feature(column.name, ("any",), (1.0,), ())
    values, weights = values[is_known], weights[is_known]
    distinct_values, value_weights = _count_distinct_values(values, weights)
    if y is None:
        cuts = compute_quantile_cuts(distinct_values, value_weights, n_bins)
    else:
        mean_classes = None
        if n_bins < len(distinct_values) and len(values) < _MAX_RUN_ROWS:
            mean_classes = (
                np.bincount(np.unique(values, return_inverse=True)[1], y[is_known] * weights) / value_weights
            ).round(9)
        cuts = compute_fine_cuts(distinct_values, value_weights, n_bins, mean_classes)
    if column.is_datetime:
        cuts = round_date_cuts(cuts, distinct_values)
    is_integer_coded = len(distinct_values) <= MAX_CODES and all(float(value).is_integer() for value in distinct_values)
    labels = tuple(map(column.show, distinct_values.tolist())) if is_integer_coded else ()
    if len(set(labels)) != len(distinct_values):
        labels = format_interval_labels(cuts, column.show)
    return Feature(
        column.name,
        labels,
        _to_proportions(np.bincount(np.searchsorted(cuts, distinct_values, "right"), value_weights)),
        cuts,
    )


def _count_distinct_values(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the sorted distinct `values` and the total weight of each."""
    distinct_values, counts = np.unique(values, return_counts=True)
    return distinct_values, counts if (weights == 1).all() else np.bincount(
        np.searchsorted(distinct_values, values), weights
    )


def _count_nominal_values(dataset: Dataset, weights: Floats) -> list[Floats]:
    """Return the total weight of each value, per column. The array of a numeric column is empty."""
    column_offsets = compute_offsets([len(column.values or ()) for column in dataset.columns])
    value_weights = np.zeros(column_offsets[-1])
    for block in make_row_slices(len(weights)):
        _accumulate_value_weights(to_kernel_array(dataset.x[block]), weights[block], column_offsets, value_weights)
    return np.split(value_weights, column_offsets[1:-1])


@bare_kernel
def _accumulate_value_weights(x: Floats, weights: Floats, column_offsets: Ints, value_weights: Floats) -> None:
    for row in range(len(x)):
        for column in range(x.shape[1]):
            if 0 <= x[row, column] < column_offsets[column + 1] - column_offsets[column]:
                value_weights[column_offsets[column] + int(x[row, column])] += weights[row]


def _to_proportions(value_weights: Floats) -> tuple[float, ...]:
    return tuple((value_weights / value_weights.sum()).tolist())
