"""Encoding of raw column values as feature codes."""

import math
from collections.abc import Sequence

import numpy as np

from ..dataset import Column
from ..runtime.arrays import CODE, MISSING, Codes, Flags, Floats, Ints, compute_offsets, concatenate_flat
from ..runtime.jit import bare_kernel
from ..runtime.workers import make_row_slices, map_threads
from .feature import Feature


def encode_features(
    features: Sequence[Feature], columns: Sequence[Column], x: Floats, n_jobs: int | None = None
) -> Codes:
    """Return the (rows, features) codes of `x`. Each feature reads the column of the same name."""
    if x.shape[1] != len(columns):
        raise ValueError(f"The rows have {x.shape[1]} columns, but {len(columns)} are expected.")
    column_indices = {column.name: index for index, column in enumerate(columns)}
    source_columns = np.array([column_indices[feature.name] for feature in features], np.int64)
    tables = [_build_encoding_table(feature, columns[column_indices[feature.name]]) for feature in features]
    table_offsets, flat_tables = compute_offsets([len(table) for table in tables]), concatenate_flat(tables, float)
    is_numeric = np.array([feature.cuts is not None for feature in features], bool)
    missing_codes = np.array(
        [len(feature.values) - 1 if feature.missing_is_value else MISSING for feature in features], CODE
    )
    codes = np.empty((len(x), len(features)), CODE)

    def encode_block(block: slice) -> None:
        _encode_rows(
            to_kernel_array(x[block]),
            source_columns,
            is_numeric,
            table_offsets,
            flat_tables,
            missing_codes,
            codes[block],
        )

    map_threads(encode_block, make_row_slices(len(x)), n_jobs)
    return codes


def to_kernel_array(x: Floats) -> Floats:
    """Return `x` as a read-only, C-contiguous float64 array, so that a kernel is compiled for one signature only."""
    array = np.ascontiguousarray(x, float).view()
    array.flags.writeable = False
    return array


def _build_encoding_table(feature: Feature, column: Column) -> Sequence[float]:
    """Return the cuts of a numeric `feature`, or a categorical one's code for each value of `column`."""
    if feature.cuts is not None:
        return feature.cuts
    label_codes = {label: index for index, label in enumerate(feature.known_values)}
    return [label_codes.get(label, MISSING) for label in column.values or ()]


@bare_kernel
def _encode_rows(
    x: Floats,
    source_columns: Ints,
    is_numeric: Flags,
    table_offsets: Ints,
    tables: Floats,
    missing_codes: Codes,
    codes: Codes,
) -> None:
    for row in range(len(x)):
        for feature in range(len(source_columns)):
            cell, start, end = x[row, source_columns[feature]], table_offsets[feature], table_offsets[feature + 1]
            code = MISSING
            if not is_numeric[feature]:
                if 0 <= cell < end - start:
                    code = int(tables[start + int(cell)])
            elif not math.isnan(cell):
                code, n_remaining = 0, end - start + 1
                while n_remaining > 1:  # branchless binary search
                    half = n_remaining // 2
                    code += half * (cell >= tables[start + code + half - 1])
                    n_remaining -= half
            codes[row, feature] = missing_codes[feature] if code == MISSING else code
