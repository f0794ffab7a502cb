"""Feature contributions and importances as Orange tables."""

from collections.abc import Mapping, Sequence

import numpy as np
from Orange.data import ContinuousVariable, Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from ..engine.interpretation.sums.notation import format_number
from ..engine.model.hierarchy import Hierarchy
from ..engine.runtime.arrays import Floats
from .tables import to_dense

_N_TOP_CONTRIBUTIONS = 3
_MIN_RELATIVE_CONTRIBUTION = 0.1  # the fraction of a row's largest contribution that a main reason must reach
_MIN_PROBABILITY_CONTRIBUTION = 0.0005  # A smaller probability would be formatted as 0.0%.


def build_contribution_table(
    hierarchy: Hierarchy,
    data: Table,
    inputs: Table,
    names: Sequence[str],
    contributions: Floats,
    average: float,
    output_name: str,
) -> Table:
    """Return a table with a column of contributions for each of `names`, which is 0 for an unused feature.

    `inputs` has the hierarchy's features for the rows of `data`, and `contributions` has the same shape. `average` is
    the base value. The rows keep their ids and metas, so they can be joined to `data` or to its predictions.
    """
    contributions_by_name = {
        feature.name: column for feature, column in zip(hierarchy.features, contributions.T, strict=True)
    }
    x = np.zeros((len(data), len(names)))
    for index, name in enumerate(names):
        x[:, index] = contributions_by_name.get(name, 0.0)
    numeric_metas = {output_name: contributions.sum(1) + average} | {
        f"{concept.name} (subtotal)": contributions[
            :, sorted(map(hierarchy.positions.__getitem__, concept.leaves))
        ].sum(1)
        for concept in reversed(hierarchy.inner_concepts)
    }
    meta_indices = [index for index, meta in enumerate(data.domain.metas) if meta.name not in names]
    metas = [data.domain.metas[index] for index in meta_indices]
    titles = [
        get_unique_names([*names, *(meta.name for meta in metas)], title) for title in ("Main reasons", *numeric_metas)
    ]
    metas += [StringVariable(titles[0]), *(_make_numeric_variable(title, contributions) for title in titles[1:])]
    original_metas = data.metas if isinstance(data.metas, np.ndarray) else data.metas.toarray()
    texts = _format_top_contributions(inputs, contributions, are_probabilities=not hierarchy.gives_amounts)
    meta_values = np.column_stack([original_metas[:, meta_indices].astype(object), texts, *numeric_metas.values()])
    domain = Domain([_make_numeric_variable(name, contributions) for name in names], metas=metas)
    table = Table.from_numpy(
        domain, x, metas=meta_values, ids=data.ids, attributes={"Explains": output_name, "Average": average}
    )
    table.name = "reasons"
    return table


def build_importance_table(importances: Mapping[str, float]) -> Table:
    """Return a table with a row for each feature, in descending order of importance."""
    names = sorted(importances, key=lambda name: -importances[name])
    domain = Domain([ContinuousVariable("Importance", 3)], metas=[StringVariable("Feature")])
    values = np.array([importances[name] for name in names]).reshape(-1, 1)
    table = Table.from_numpy(domain, values, metas=np.array(names, object).reshape(-1, 1))
    table.name = "importances"
    return table


def _make_numeric_variable(name: str, values: Floats) -> Variable:
    """Return a variable with enough decimals for three significant digits of the largest of `values`."""
    max_magnitude = float(np.abs(values).max(initial=0)) or 1.0
    return ContinuousVariable(name, int(np.clip(2 - np.floor(np.log10(max_magnitude)), 0, 12)))


def _format_top_contributions(inputs: Table, contributions: Floats, are_probabilities: bool) -> Floats:
    """Return each row's largest contributions as text, such as "job is none (+12.0%); age is 61 (−3.5%)"."""
    cells, rows, variables = to_dense(inputs.X), np.arange(len(contributions)), inputs.domain.attributes
    min_magnitudes = np.maximum(
        _MIN_RELATIVE_CONTRIBUTION * np.abs(contributions).max(1, initial=0),
        _MIN_PROBABILITY_CONTRIBUTION if are_probabilities else 1e-12,
    )
    texts = np.full(len(contributions), "", object)
    top_feature_indices = np.argsort(-np.abs(contributions), axis=1, kind="stable").T[:_N_TOP_CONTRIBUTIONS]
    for rank, feature_indices in enumerate(top_feature_indices):
        ranked_contributions = contributions[rows, feature_indices]
        for feature_index, variable in enumerate(variables):
            selected_rows = np.flatnonzero(
                (feature_indices == feature_index) & (np.abs(ranked_contributions) >= min_magnitudes)
            )
            distinct, inverse = np.unique(cells[selected_rows, feature_index], return_inverse=True)
            value_texts = [
                f"{'; ' * bool(rank)}{variable.name} is {_format_cell(variable, cell)}" for cell in distinct.tolist()
            ]
            contribution_texts = [
                _format_contribution(contribution, are_probabilities)
                for contribution in ranked_contributions[selected_rows].tolist()
            ]
            texts[selected_rows] += np.array(value_texts, object)[inverse] + np.array(contribution_texts, object)
    texts[texts == ""] = "close to the average"
    return texts


def _format_cell(variable: Variable, cell: float) -> str:
    if cell != cell:
        return "unknown"
    return str(variable.str_val(cell)) if variable.is_discrete or variable.is_time else format_number(cell)


def _format_contribution(contribution: float, is_probability: bool) -> str:
    magnitude = abs(contribution)
    text = f"{magnitude:.1%}" if is_probability else f"{magnitude:,.0f}" if magnitude >= 100 else f"{magnitude:.3g}"
    return f" ({'+' if contribution > 0 else '−'}{text})"
