"""Detection of columns that duplicate another column."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from ...data.examples import Examples
from ...dataset import Dataset, get_validated_weights
from ...inputs.feature_encoding import MAX_LABELS
from ...runtime.arrays import Floats, Ints
from ...runtime.monitor import Monitor

# Rows hashed at each stage; None is all. Most columns differ in their first rows, so few are read in full.
_STAGE_ROW_COUNTS = (100, 3000, None)
_ROWS_PER_CODE = 4


def find_duplicate_columns(
    dataset: Dataset, examples: Examples, columns: Iterable[int], monitor: Monitor
) -> dict[int, int]:
    """Map each duplicate among `columns` to the column that is retained.

    Duplicates may have relabelled values or rescaled numbers. The retained column is the first numeric one, which
    also has an order, or else the first.
    """
    rows = np.flatnonzero(get_validated_weights(dataset))
    # Any two columns of distinct numbers are relabellings of each other, so high-cardinality ones must agree in order.
    max_codes = min(MAX_LABELS, len(examples.y) / _ROWS_PER_CODE)
    is_numeric = [column.values is None for column in dataset.columns]
    is_ordered = (examples.sizes > max_codes) & np.array(is_numeric, bool)
    groups = [sorted(columns, key=lambda column: not is_numeric[column])]
    for n_rows in _STAGE_ROW_COUNTS:
        groups_by_hash = defaultdict(list)
        for group_index, group in enumerate(groups):
            for column in group:
                monitor.report_progress(0)
                digest = hash_row_partition(dataset.x[rows[:n_rows], column], is_ordered[column])
                groups_by_hash[group_index, digest].append(column)
        groups = [group for group in groups_by_hash.values() if len(group) > 1]
    return {duplicate: original for original, *duplicates in groups for duplicate in duplicates}


def hash_row_partition(values: Floats | Ints, is_ordered: bool = False) -> bytes:
    """Return a digest that is equal for columns that partition the rows identically.

    If `is_ordered`, the columns must also rank the rows in the same or the reverse order.
    """
    _, first, ranks = np.unique(values, return_index=True, return_inverse=True)
    is_known = ~np.isnan(values)
    canonical_forms = (ranks, ranks.max(initial=0, where=is_known) - ranks) if is_ordered else (first[ranks],)
    return min(
        blake2b(np.where(is_known, canonical_form, -1).tobytes(), salt=b"o" * int(is_ordered)).digest()
        for canonical_form in canonical_forms
    )
