"""Selection and encoding of the columns that the default method searches."""

import numpy as np

from ..data.examples import Examples
from ..data.groups import resolve_groups
from ..options import Options
from ..runtime.arrays import CODE, MISSING
from ..runtime.monitor import Monitor
from .feature_encoding import FeatureEncoding, apply_encodings, fit_encoding
from .interactions import compute_interaction_scores
from .main_effects import compute_class_ranks, fit_main_effects
from .rows import Rows, sample_rows
from .screening import MAX_FEATURES, screen_columns

_SCREENING_ROWS = 4000  # more rows screen more accurately, but the cost is paid for every pair of columns
# Thresholds for giving missing entries their own code. Lower ones admit uninformative missingness.
_MIN_MISSING_ROWS, _MIN_INTERACTION_Z_SCORE = 10, 8


def select_encodings(examples: Examples, all_rows: Rows, options: Options, monitor: Monitor) -> list[FeatureEncoding]:
    """Return an encoding for each non-constant column. Above MAX_FEATURES columns, screen them first."""
    selected_columns = [column for column, size in enumerate(examples.sizes) if size > 1 or np.ptp(all_rows.x[column])]
    if len(selected_columns) > MAX_FEATURES:
        sample = sample_rows(examples, _SCREENING_ROWS)
        sample = sample._replace(x=sample.x[selected_columns], sizes=sample.sizes[selected_columns])
        is_ordered = [examples.features[column].cuts is not None for column in selected_columns]
        screened_columns = {
            selected_columns[index] for index in screen_columns(sample, is_ordered, monitor, options.n_jobs)
        }
        screened_columns.update(member for group in resolve_groups(options.groups, examples) for member in group.inputs)
        selected_columns = [column for column in selected_columns if column in screened_columns]
    encodings = []
    for column in selected_columns:
        monitor.report_progress(1)
        encodings.append(fit_encoding(examples, all_rows, column))
    return _encode_informative_missing([encoding for encoding in encodings if encoding.size > 1], all_rows)


def _encode_informative_missing(encodings: list[FeatureEncoding], all_rows: Rows) -> list[FeatureEncoding]:
    """Give missing entries their own code in each encoding whose missingness interacts with another feature."""
    # Deduplication often merges rows with missing values. The test is unweighted, so resample the rows by weight.
    cumulative_weights = all_rows.weights.cumsum()
    sample_indices = cumulative_weights.searchsorted(
        np.arange(0.5, min(cumulative_weights[-1], _SCREENING_ROWS)) * max(1, cumulative_weights[-1] / _SCREENING_ROWS)
    )
    sample_indices = (
        np.arange(min(len(cumulative_weights), _SCREENING_ROWS)) if all_rows.weights.max() <= 1 else sample_indices
    )
    rows = apply_encodings(
        all_rows._replace(
            x=all_rows.x[:, sample_indices],
            y=all_rows.y[sample_indices],
            weights=np.ones(len(sample_indices), all_rows.weights.dtype),
        ),
        encodings,
    )
    incomplete_features = np.flatnonzero(
        (rows.x == MISSING).sum(1)
        >= np.where([feature_encoding.direction for feature_encoding in encodings], np.inf, _MIN_MISSING_ROWS)
    )
    if len(incomplete_features) and len(encodings) > 1:
        residuals = fit_main_effects(rows, compute_class_ranks(rows)).residuals
        for feature in incomplete_features:
            is_missing = (rows.x[feature] == MISSING).astype(CODE)
            if (
                np.delete(compute_interaction_scores(is_missing, 2, rows.x, rows.sizes, residuals), feature).max()
                > _MIN_INTERACTION_Z_SCORE
            ):
                encoding = encodings[feature]
                encodings[feature] = encoding._replace(
                    codes=np.append(encoding.codes[:-1], encoding.size).astype(CODE), size=encoding.size + 1
                )
    return encodings
