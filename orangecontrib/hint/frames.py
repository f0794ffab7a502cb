"""Conversion of DataFrames, arrays and sparse matrices to the engine's columns and arrays."""

from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from pandas.api import types
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from .conversion.labels import can_be_numeric, find_non_numeric_labels, get_format_warning, get_unparsed_cells_warning
from .conversion.sklearn_versions import ALLOW_NON_FINITE
from .engine.data.matching import emit_input_warning, match_labels
from .engine.dataset import Column
from .engine.errors import InputError
from .engine.options import validate_choice
from .engine.runtime.arrays import Floats, Ints
from .engine.runtime.limits import validate_size

#: A DataFrame, or a dense or sparse numeric matrix.
type Frame = Any

_NUMERIC_DTYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_UNORDERED_MESSAGE = (
    "A direction needs an order, and {} is plain text. Make it a categorical that lists its values in order."
)
_DATE_DTYPES = ("datetime64", "datetime", "date")


class _ParsedColumn(NamedTuple):
    """A parsed Series. If `labels` is not None, `numbers` has indices into it, with -1 for a missing value."""

    numbers: Floats | Ints
    labels: list[str] | None = None
    are_dates: bool = False


def validate_table(x: Any) -> Frame:
    """Validate a scikit-learn input `x`, and return it as a `Frame`, without a copy where possible."""
    if not isinstance(x, pd.DataFrame):
        if isinstance(x, list | tuple):
            x = np.array(x, object)  # Without the object dtype, one string would convert all the numbers to strings.
        x = check_array(x, accept_sparse=["csr", "csc"], dtype=None, **ALLOW_NON_FINITE)
        if x.dtype.kind not in "iuf" and not scipy.sparse.issparse(x):
            x = pd.DataFrame(x, copy=False)
    if 0 in x.shape:
        raise InputError(f"The data has no {'features' if x.shape[0] else 'rows'}.")
    return x


def convert_training_data(rows: Frame, names: Sequence[str]) -> tuple[tuple[Column, ...], Floats]:
    """Infer the column types, and return the columns with the encoded matrix, of shape (n_rows, n_columns).

    Numbers, dates and mostly numeric text become numeric columns. All others become categorical.
    """
    validate_size(*rows.shape)
    if _is_numeric_matrix(rows):
        return tuple(map(Column, names)), _to_float_matrix(rows)
    is_nominal = [isinstance(dtype, pd.CategoricalDtype | pd.StringDtype) for dtype in rows.dtypes]
    columns, x = [], np.empty(rows.shape, np.float32 if all(is_nominal) else float, order="F")
    for index, (name, (_, series)) in enumerate(zip(names, rows.items(), strict=True)):
        parsed = _parse_series(name, series)
        if parsed.labels is None:
            columns.append(Column(name, show=show_date) if parsed.are_dates else Column(name))
        elif (
            not _is_ordered(series)
            and (non_numeric_labels := _find_non_numeric_labels(parsed.labels, parsed.numbers)) is not None
        ):
            columns.append(Column(name, words=non_numeric_labels))
            x = x.astype(float, copy=False)
        else:
            labels = parsed.labels if isinstance(series.dtype, pd.CategoricalDtype) else sorted(parsed.labels)
            columns.append(Column(name, tuple(dict.fromkeys(labels))))
        x[:, index] = _convert_column(columns[-1], parsed)
    return tuple(columns), x


def require_ordered_columns(rows: Frame, names: Sequence[str], monotone_names: Collection[str]) -> None:
    """Raise `InputError` if a column in `monotone_names` is text, whose alphabetical order puts high before low."""
    if not monotone_names or _is_numeric_matrix(rows):
        return
    for name, (_, series) in zip(names, rows.items(), strict=True):
        if name in monotone_names and not isinstance(series.dtype, pd.CategoricalDtype):
            labels, codes = (parsed := _parse_series(name, series)).labels or (), parsed.numbers
            if (
                labels
                and not types.is_bool_dtype(series.dropna().infer_objects())
                and _find_non_numeric_labels(labels, codes) is None
            ):
                raise InputError(_UNORDERED_MESSAGE.format(f"'{name}'"))


def emit_format_warnings(columns: Sequence[Column], n_rows: int) -> dict[str, str]:
    """Warn about each column with unparsed numbers or dates, and return the messages by column name."""
    messages = {}
    for column in columns:
        message = get_format_warning(
            column.name, column.values or (), n_rows, "were read as categories", in_orange=False
        )
        if message := message or get_unparsed_cells_warning(column.name, column.words or ()):
            messages[column.name] = message
            emit_input_warning(message)
    return messages


def convert_new_data(
    rows: Frame, columns: Sequence[Column], required_names: Collection[str]
) -> tuple[Sequence[Column], Floats]:
    """Encode `rows` as the training `columns`, at least `required_names`. Return those columns and the matrix."""
    source_indices = [index for index, column in enumerate(columns) if column.name in required_names]
    required_columns = [columns[index] for index in source_indices]
    if _is_numeric_matrix(rows) and all(column.values is None for column in required_columns):
        return (
            (required_columns, _to_float_matrix(rows[:, source_indices]))
            if scipy.sparse.issparse(rows)
            else (columns, _to_float_matrix(rows))
        )
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(_to_float_matrix(rows), copy=False)
    x = np.empty((len(frame), len(required_columns)), order="F")
    for index, (source_index, column) in enumerate(zip(source_indices, required_columns, strict=True)):
        x[:, index] = _convert_column(column, _parse_series(column.name, frame.iloc[:, source_index]))
    return required_columns, x


def show_date(seconds: float) -> str:
    """Format a Unix timestamp in UTC. Pickles reference this function by module path, so it must not move."""
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00").replace("T", " ")


def format_label(value: Any) -> str:
    """Return `value` as a string. An integral float has no decimals, so that 1.0 matches 1."""
    is_integer = isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()
    return str(int(value) if is_integer else value)


def _is_ordered(values: Any) -> bool:
    return bool(getattr(getattr(values, "dtype", None), "ordered", False))


def _is_numeric_matrix(rows: Frame) -> bool:
    return not isinstance(rows, pd.DataFrame) or all(dtype == np.float64 for dtype in rows.dtypes)


def _to_float_matrix(rows: Frame) -> Floats:
    if scipy.sparse.issparse(rows):
        validate_size(*rows.shape)
        return rows.astype(float, copy=False).toarray()
    return np.asarray(rows, float)


def _parse_series(name: str, series: pd.Series) -> _ParsedColumn:
    inferred_dtype = types.infer_dtype(series)
    if inferred_dtype == "complex":
        raise InputError(f"Complex data not supported: '{name}' holds complex numbers.")
    if inferred_dtype in _NUMERIC_DTYPES:
        return _ParsedColumn(series.to_numpy(float, na_value=np.nan))
    if inferred_dtype in _DATE_DTYPES:
        return _ParsedColumn(
            _to_epoch_seconds(pd.to_datetime(series, utc=True).dt.tz_localize(None).to_numpy()), are_dates=True
        )
    if inferred_dtype in ("timedelta64", "timedelta"):
        return _ParsedColumn(pd.to_timedelta(series).to_numpy() / np.timedelta64(1, "s"))
    if inferred_dtype.startswith("mixed"):  # The cells may be unhashable.
        series = series.map(format_label, na_action="ignore")
    if _is_ordered(series):
        return _ParsedColumn(series.cat.codes.to_numpy(int), list(map(format_label, series.cat.categories)))
    codes, distinct = pd.factorize(series, sort=inferred_dtype == "categorical")
    return _ParsedColumn(codes, list(map(format_label, distinct)))


def _find_non_numeric_labels(labels: Sequence[str], codes: Ints) -> tuple[str, ...] | None:
    return find_non_numeric_labels(labels, np.bincount(codes + 1)[1:]) if can_be_numeric(labels) else None


def _convert_column(column: Column, parsed: _ParsedColumn) -> Floats:
    """Return the cells of `parsed` as numbers or value indices of `column`, with NaN for missing values."""
    numbers, labels, are_dates = parsed
    expects_dates, were_numbers = column.is_datetime, labels is None and not are_dates
    if labels is None:
        if column.values is None:
            if are_dates != expects_dates and not np.isnan(numbers).all():
                expected_type, actual_type = ("dates", "numbers") if expects_dates else ("numbers", "dates")
                raise InputError(f"'{column.name}' held {expected_type} in training, but here it holds {actual_type}.")
            return numbers
        numbers, distinct = pd.factorize(numbers)
        labels = list(map(show_date if are_dates else format_label, distinct))
    parse = _parse_date if expects_dates else float
    return np.append(match_labels(column, labels, parse, were_numbers), np.nan)[numbers]


def _to_epoch_seconds(dates: Any) -> Any:
    return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _parse_date(text: str) -> float:
    """Parse `text` to a Unix timestamp. Only ISO 8601 is accepted, because 01/02/2024 is ambiguous."""
    return pd.to_datetime(text, format="ISO8601", utc=True).timestamp()


def convert_target(y: Any, kind: str, needs_order: bool = False) -> tuple[Column, Any, Floats]:
    """Return the target's column, its sorted classes (None if numeric), and each row's class index or number.

    A missing target is NaN. With `kind="auto"`, the target is numeric only if scikit-learn infers it as continuous.
    The column keeps the category order of an ordered categorical, or with `needs_order`, of any categorical.
    """
    validate_choice("target", kind, ("auto", "classes", "amounts"))
    values = (
        y
        if isinstance(y, pd.Series)
        else column_or_1d(np.array(y, object) if _is_list_with_missing(y) else y, warn=True)
    )
    name = y.name if isinstance(y, pd.Series) and isinstance(y.name, str) and y.name else None
    if kind != "amounts":
        codes, distinct = pd.factorize(values)
        classes = np.asarray(distinct)
        if classes.dtype == object:
            classes = pd.Series(classes).infer_objects().to_numpy()
        target_type = type_of_target(classes, "y") if len(classes) else None
        if target_type == "unknown":
            raise InputError("Unknown label type: the classes must be all text or all numbers.")
        if target_type != "continuous":
            order = np.argsort(classes)
            if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype) and (needs_order or _is_ordered(y)):
                order = np.argsort(y.dtype.categories.get_indexer(classes))
            elif needs_order and len(classes) > 2 and isinstance(classes[0], str):
                raise InputError(_UNORDERED_MESSAGE.format("the target"))
            column = Column(name or "class", tuple(map(format_label, classes[order])))
            return column, np.sort(classes), np.append(np.argsort(order), np.nan)[codes]
        if kind == "classes":
            raise InputError("Unknown label type: continuous. For a numeric target, use HINTRegressor.")
    series = pd.Series(values)
    numbers, labels, are_dates = _parse_series("y", series.astype(float) if types.is_bool_dtype(series) else series)
    if labels is not None:
        raise InputError(f"The target holds labels such as '{labels[0]}', not numbers. Use HINTClassifier.")
    return Column(name or "target", show=show_date) if are_dates else Column(name or "target"), None, numbers


def _is_list_with_missing(y: Any) -> bool:
    """Return True if `y` is a list or tuple with a missing value. Among strings, NumPy would make it "nan"."""
    return isinstance(y, list | tuple) and bool(pd.isna(np.array(y, object)).any())
