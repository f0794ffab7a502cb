"""Conversion of a table to another table's variables, as for test data that is read from a separate file.

Orange's domain conversion treats a column of a different type as absent, and silently fills absent columns with NaN.
"""

from collections.abc import Collection, Sequence

import numpy as np
from Orange.data import Domain, Table, TimeVariable, Variable
from Orange.preprocess.transformation import Transformation

from ..engine.data.matching import format_quoted_list
from ..engine.errors import InputError
from ..engine.runtime.arrays import Floats
from .sources import convert_column, find_sources
from .tables import to_columns, to_dense


def convert_to_domain(data: Table, domain: Domain, required_names: Collection[str]) -> Table:
    """Convert `data` to `domain`, matching the attributes in `required_names` by name and their values by label.

    Absent attributes are NaN (see `require_variables`), as are the other attributes that Orange cannot convert.
    """
    convertible_indices = [
        index
        for index, attribute in enumerate(domain.attributes)
        if _can_orange_convert(attribute, data.domain, attribute.name in required_names)
    ]
    if len(convertible_indices) == len(domain.attributes):
        return data if data.domain == domain else data.transform(domain)
    sources = find_sources(domain.attributes, data.domain)
    converted = data.transform(
        Domain([domain.attributes[index] for index in convertible_indices], domain.class_vars, domain.metas)
    )
    x = np.full((len(data), len(domain.attributes)), np.nan)
    # Fill X after construction, because `Table.from_numpy` replaces infinities with NaN.
    table = Table.from_numpy(domain, x, converted.Y, converted.metas, converted.W, ids=data.ids)
    with table.unlocked(table.X):
        table.X[:, convertible_indices] = to_dense(converted.X)
        for index, variable in enumerate(domain.attributes):
            if variable.name in required_names and variable.name in sources and variable not in converted.domain:
                # `TimeVariable.parse` mutates its variable, so use a new one.
                parse = TimeVariable(variable.name).parse if variable.is_time else float
                table.X[:, index] = convert_column(data, sources[variable.name], to_columns([variable])[0], parse)
    return table


def get_target_values(data: Table, target: Variable) -> Floats:
    """Return the values of `target` in `data`: numbers, or class indices matched by label.

    A missing value is NaN, and a class that `target` lacks is -1.
    """
    source = find_sources([target], data.domain).get(target.name)
    if source is None or not target.is_discrete:
        return to_dense(data.transform(Domain([target])).X).ravel()
    cells, classes = data.get_column(source), convert_column(data, source, to_columns([target])[0])
    return np.where(np.isnan(classes) & (cells != "" if source.is_string else ~np.isnan(cells)), -1, classes)


def require_variables(variables: Sequence[Variable], domain: Domain) -> None:
    """Raise `InputError` if `domain` lacks a column that `variables` depend on.

    A warning would go unseen: the Predictions and Test and Score widgets display none.
    """
    if missing_names := find_missing_names(variables, domain):
        raise InputError(
            f"The data lacks these features, which the model reads: {format_quoted_list(missing_names)}. "
            "If one has another name, rename it in Edit Domain. To predict without one, add it as an empty column."
        )


def find_missing_names(variables: Sequence[Variable], domain: Domain) -> list[str]:
    """Return the names of the raw columns that `variables` are known to depend on and that `domain` lacks."""
    sources, missing_names = find_sources(variables, domain), []
    for variable in variables:
        if variable.name in sources:
            continue
        if variable.compute_value is None:
            missing_names.append(variable.name)
        else:
            missing_names += find_missing_names(_get_input_variables(variable), domain)
    return list(dict.fromkeys(missing_names))


def find_source_names(variables: Sequence[Variable], domain: Domain) -> set[str]:
    """Return the names in `domain` that `variables` depend on, or all its attributes if the inputs are unknown."""
    names = set()
    for variable in variables:
        if variable in domain:
            names.add(domain[variable].name)
        elif inputs := _get_input_variables(variable):
            names |= find_source_names(inputs, domain)
        else:
            return {attribute.name for attribute in domain.attributes}
    return names


def has_unknown_inputs(variable: Variable) -> bool:
    """Return True if `variable` has a `compute_value` that does not expose its inputs."""
    return variable.compute_value is not None and not _get_input_variables(variable)


def _get_input_variables(variable: Variable) -> Sequence[Variable]:
    """Return the inputs of a `compute_value`: `variable` in Orange's transformations, `variables` in this package."""
    compute_value = variable.compute_value
    return (
        (compute_value.variable,)
        if isinstance(compute_value, Transformation)
        else getattr(compute_value, "variables", ())
    )


def _can_orange_convert(variable: Variable, domain: Domain, is_required: bool) -> bool:
    """Return True if `Table.transform` should compute `variable` from a table in `domain`."""
    if variable not in domain:
        # This package's computed columns can raise `InputError`, so compute them only if required.
        may_raise = hasattr(variable.compute_value, "variables")
        return variable.compute_value is not None and (is_required or not may_raise)
    return not variable.is_discrete or domain[variable].values == variable.values
