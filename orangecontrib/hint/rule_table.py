"""A concept's rules or points as an Orange table."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table, TimeVariable
from Orange.data.util import get_unique_names

from .engine.interpretation.sums.formatting import describe_total, get_rule_labels, get_score_names
from .engine.interpretation.sums.notation import Notation, get_notation
from .engine.model.hierarchy import Concept, Hierarchy
from .engine.runtime.arrays import Floats


def rule_table(hierarchy: Hierarchy, concept: Concept, support: Floats | None = None) -> Table:
    """Return the rules of `concept` as an Orange table.

    Parameters
    ----------
    hierarchy : Hierarchy
        The hierarchy that contains `concept`.
    concept : Concept
        A lookup table or a sum, such as `hierarchy["name"]` or `hierarchy.root`.
    support : ndarray of shape (n_rules,), default=None
        Row weights by rule, for the "Rows" meta. None uses the stored training weights.

    Returns
    -------
    Orange.data.Table
        For a lookup table, a row for each rule: the attributes are the inputs, and the target is the output, which is
        missing in an open rule. For a sum, a row for each value or knot of each input, with its points or its factor;
        `attributes["Start"]` is the intercept, and `attributes["Total"]` describes what the total means.

    Examples
    --------
    >>> from orangecontrib.hint.rule_table import rule_table
    >>> from orangecontrib.hint.samples import load_housing_model
    >>> hierarchy = load_housing_model().hierarchy
    >>> rules = rule_table(hierarchy, hierarchy["present"])
    >>> rules.X.shape, rules.domain.class_var.name
    ((15, 2), 'present')
    """
    rules = (_build_points_table if concept.kind == "sum" else _build_rules_table)(hierarchy, concept, support)
    rules.name = concept.name
    return rules


def _build_points_table(hierarchy: Hierarchy, concept: Concept, support: Floats | None) -> Table:
    """Return the points of a sum. The intercept and the description of the total are in the table's `attributes`."""
    table, labels = concept.sum, []
    knots = np.full(table.n_rules, np.nan)
    for name, term, start in zip(concept.inputs, table.terms, table.rule_offsets, strict=False):
        labels += get_rule_labels(hierarchy[name], term)
        if term.knots is not None:
            knots[start : start + len(term.knots)] = term.knots
    notation = Notation() if table.is_index else get_notation(hierarchy)
    unit = "Power" if table.link == "product" else "Coefficient" if table.is_index else notation.unit_label.capitalize()
    titles = [f"{unit} ({score})" if score else unit for score in get_score_names(hierarchy, concept)]
    domain = Domain(
        [DiscreteVariable("Input", concept.inputs), *map(ContinuousVariable, ["Knot", *titles])],
        metas=[StringVariable("Value"), ContinuousVariable("Rows")],
    )
    inputs = np.repeat(np.arange(len(table.terms)), np.diff(table.rule_offsets))
    metas = np.column_stack([np.array(labels, object), table.support if support is None else support])
    start = np.exp(table.intercept) if notation.is_multiplicative else table.intercept
    table_attributes = {"Total": describe_total(hierarchy, concept), "Start": start.tolist()}
    return Table.from_numpy(
        domain,
        np.column_stack([inputs, knots, notation.to_display_units(table.points)]),
        metas=metas,
        attributes=table_attributes,
    )


def _build_rules_table(hierarchy: Hierarchy, concept: Concept, support: Floats | None) -> Table:
    """Return the rules of a lookup table. The metas are the support and, for a root, the class probabilities."""
    table = concept.lookup
    *inputs, target = (DiscreteVariable(name, hierarchy[name].values) for name in (*concept.inputs, concept.name))
    support = table.support if support is None else support
    meta_columns = {} if support is None else {"Rows": support}
    outputs = np.where(table.is_open, np.nan, table.outputs)
    if table.target_values is not None:
        time_variable = TimeVariable(
            concept.name, have_date=True, have_time=get_notation(hierarchy).time_unit != "days"
        )
        target = time_variable if hierarchy.has_date_target else ContinuousVariable(concept.name)
        outputs = table.target_values[table.outputs]
    elif table.distributions is not None:
        meta_columns |= {
            f"P({label})": probabilities
            for label, probabilities in zip(concept.values, table.distributions.T, strict=True)
        }
    metas = [ContinuousVariable(get_unique_names([*concept.inputs, concept.name], name)) for name in meta_columns]
    meta_values = np.array(list(meta_columns.values()), float).reshape(len(meta_columns), table.n_rules).T.copy()
    return Table.from_numpy(Domain(inputs, target, metas), table.get_combinations().astype(float), outputs, meta_values)
