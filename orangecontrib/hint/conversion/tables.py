"""Conversion between Orange tables and the engine's `Dataset`."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, Variable

from ..engine.data.matching import emit_input_warning
from ..engine.dataset import Column, Dataset, format_numeric_target_error
from ..engine.errors import InputError
from ..engine.runtime.arrays import Floats
from ..engine.runtime.limits import get_size_error_message, validate_size
from .diagnostics import collect_input_warnings
from .numbers import convert_numeric_labels


def get_target_error(domain: Domain, classification_method: str = "") -> str | None:
    """Return an error message if `domain` has no usable target, or else None.

    `classification_method` is the name of the method, if it requires a categorical target.
    """
    if not domain.class_vars:
        return "The data has no target. Choose one in Select Columns."
    if len(domain.class_vars) > 1:
        return "The data has several targets. Keep one in Select Columns."
    if classification_method and not domain.class_var.is_discrete:
        return format_numeric_target_error(domain.class_var.name, classification_method)
    return None


def get_training_data_error(data: Table, classification_method: str = "") -> str | None:
    """Return an error message if `data` cannot be used for training, or else None. See `get_target_error`."""
    if error_message := get_target_error(data.domain, classification_method):
        return error_message
    if len(data) == 0:
        return "The data has no rows. Check the File widget, or loosen the conditions in Select Rows."
    if error_message := get_size_error_message(len(data), len(data.domain.attributes)):
        return error_message
    if np.isnan(to_dense(data.Y)).all():
        return f"No row has a value of the target '{data.domain.class_var.name}'. Choose another in Select Columns."
    return None


def to_dataset(data: Table, classification_method: str = "") -> Dataset:
    """Validate `data`, emit its input warnings, and convert it to a `Dataset`."""
    if error_message := get_training_data_error(data, classification_method):
        raise InputError(error_message)
    for message in collect_input_warnings(data):
        emit_input_warning(message)
    data = convert_numeric_labels(data)
    columns, target = to_columns(data.domain.attributes), _to_column(data.domain.class_var)
    weights = get_row_weights(data) if data.has_weights() else None
    return Dataset(columns, to_dense(data.X), target, to_dense(data.Y).ravel(), weights)


def get_row_weights(data: Table) -> Floats:
    return data.W.ravel() if data.has_weights() else np.ones(len(data))


def to_columns(variables: Iterable[Variable]) -> tuple[Column, ...]:
    return tuple(map(_to_column, variables))


def to_dense(matrix: Any) -> Floats:
    if scipy.sparse.issparse(matrix):
        validate_size(*matrix.shape)
        matrix = matrix.toarray()
    return np.asarray(matrix, float)


def _to_column(variable: Variable) -> Column:
    if variable.is_discrete:
        return Column(variable.name, tuple(variable.values))
    return Column(variable.name, show=variable.repr_val) if variable.is_time else Column(variable.name)


def with_dataset_columns(dataset: Dataset, data: Table) -> Table:
    """Return `data` with the column types and values of `dataset`, which was converted from it and then aligned."""

    def to_variable(column: Column, original: Variable) -> Variable:
        if column.values == (tuple(original.values) if original.is_discrete else None):
            return original
        return (
            ContinuousVariable(original.name)
            if column.values is None
            else DiscreteVariable(original.name, column.values)
        )

    variables = list(map(to_variable, (*dataset.columns, dataset.target), data.domain.variables))
    if all(map(operator.is_, variables, data.domain.variables)):
        return data
    domain = Domain(variables[:-1], variables[-1], data.domain.metas)
    return Table.from_numpy(domain, dataset.x, dataset.y, data.metas, data.W, ids=data.ids)
