"""Conversion of categorical features with mostly numeric labels to numeric features.

Pickles reference `LabelNumbers` by module path, so it must not move.
"""

import numpy as np
from Orange.data import ContinuousVariable, Domain, Table, Variable
from Orange.data.util import SharedComputeValue

from ..engine.data.feature import Feature
from ..engine.data.matching import parse_number
from ..engine.dataset import Column
from ..engine.runtime.arrays import Floats
from .labels import can_be_numeric, find_non_numeric_labels
from .sources import convert_column, find_sources


class LabelNumbers:
    """A `compute_value` that parses the labels of a categorical variable as numbers, including unseen labels."""

    def __init__(self, variable: Variable) -> None:
        self.variables = (variable,)
        self.words = tuple(label for label in variable.values if np.isnan(parse_number(label)))

    def __call__(self, data: Table) -> Floats:
        (variable,) = self.variables
        source = find_sources(self.variables, data.domain).get(variable.name, variable)
        if source not in data.domain:
            data = data.transform(Domain([source]))
        return convert_column(data, source, Column(variable.name, words=self.words))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelNumbers) and self.variables == other.variables

    def __hash__(self) -> int:
        return hash(self.variables)


def convert_numeric_labels(data: Table) -> Table:
    """Return `data` in the domain from `build_numeric_domain`."""
    domain = build_numeric_domain(data)
    return data if domain is data.domain else data.transform(domain)


def build_numeric_domain(data: Table) -> Domain:
    """Return `data.domain` with each feature that has numeric labels replaced by a numeric one of the same name."""
    domain = data.domain
    numeric_variables = {
        variable.name: _to_numeric_variable(variable)
        for variable in domain.attributes
        if _has_numeric_labels(data, variable)
    }
    if not numeric_variables:
        return domain
    return Domain(
        [numeric_variables.get(attribute.name, attribute) for attribute in domain.attributes],
        domain.class_vars,
        domain.metas,
    )


def get_feature_variable(variable: Variable, feature: Feature) -> Variable:
    """Return `variable`, or its numeric conversion if it is categorical and `feature` is numeric."""
    return _to_numeric_variable(variable) if variable.is_discrete and feature.cuts is not None else variable


def has_raw_labels(variable: Variable) -> bool:
    """Return True if `variable` is categorical, and its labels do not come from a model, as a concept's do."""
    return variable.is_discrete and not isinstance(variable.compute_value, SharedComputeValue)


def _has_numeric_labels(data: Table, variable: Variable) -> bool:
    if not has_raw_labels(variable) or not can_be_numeric(variable.values):
        return False
    codes = data.get_column(variable)
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(variable.values))
    return find_non_numeric_labels(variable.values, counts) is not None


def _to_numeric_variable(variable: Variable) -> Variable:
    return ContinuousVariable(variable.name, compute_value=LabelNumbers(variable))
