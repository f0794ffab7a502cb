"""Ordering of concept values by their effect on the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..interpretation.scales import compute_group_means, compute_output_ranks, compute_seriation_ranks
from ..model.evaluation import evaluate_hierarchy
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..runtime.arrays import MISSING, Codes, Floats, Ints, compute_offsets
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.sorting import compute_row_order


def order_values(
    hierarchy: Hierarchy, codes: Codes, y: Codes, weights: Floats, monitor: Monitor = NULL_MONITOR
) -> Hierarchy:
    """Sort each table's values, top-down, by the mean output rank or the points that they produce in its parent.

    A concept without a parent is sorted by the mean class rank of the rows in `codes`. Classes without a meaningful
    order are ranked by seriation first. Labels move with their values.
    """
    root = hierarchy.root
    values = None if root else evaluate_hierarchy(hierarchy.without_sums(), codes).values
    parents = {name: concept for concept in hierarchy.concepts for name in concept.inputs}
    ranks = {root.name: compute_output_ranks(root)} if root and root.kind == "table" else {}
    tables = [concept for concept in hierarchy.tables if concept is not root]
    for concept in reversed(tables):
        monitor.report_progress(1)
        n_values = len(concept.values)
        if (parent := parents.get(concept.name)) and parent.kind == "sum":
            points = parent.sum.terms[parent.inputs.index(concept.name)].points
            effect = points[:, -1] - points[:, 0] * (parent.sum.n_scores > 1)
        elif parent:
            input_codes = parent.lookup.get_combinations()[:, parent.inputs.index(concept.name)]
            effect = compute_group_means(
                input_codes, ranks[parent.name][parent.lookup.outputs], np.ones(len(input_codes)), n_values
            )
        else:
            assert values is not None
            effect = _compute_mean_class_ranks(values[:, hierarchy.positions[concept.name]], n_values, y, weights)
        first_rule = np.full(n_values, concept.table.n_rules)
        np.minimum.at(first_rule, concept.lookup.outputs, np.arange(concept.lookup.n_rules))
        ranks[concept.name] = np.argsort(np.lexsort((first_rule, effect.round(9))))
    orders = {concept.name: np.argsort(ranks[concept.name]).tolist() for concept in tables}
    return reorder_values(hierarchy, orders, monitor)


def reorder_values(
    hierarchy: Hierarchy, orders: Mapping[str, Sequence[int]], monitor: Monitor = NULL_MONITOR
) -> Hierarchy:
    """Return an equivalent hierarchy in which value `orders[name][i]` of each named inner concept has code i."""
    permutations = {name: np.array(order) for name, order in orders.items() if list(order) != sorted(order)}
    if not permutations:
        return hierarchy
    return replace(
        hierarchy, concepts=tuple(_reorder_concept(concept, permutations, monitor) for concept in hierarchy.concepts)
    )


def _compute_mean_class_ranks(column: Codes, n_values: int, y: Codes, weights: Floats) -> Floats:
    is_known = column != MISSING
    column, y, weights = column[is_known], y[is_known], weights[is_known]
    ranks = compute_seriation_ranks(column[:, None], (n_values,), y, weights, int(y.max(initial=0)) + 1)
    return compute_group_means(column, ranks[y], weights, n_values)


def _reorder_concept(concept: Concept, orders: Mapping[str, Ints], monitor: Monitor) -> Concept:
    if orders.keys().isdisjoint((concept.name, *concept.inputs)):
        return concept
    if concept.kind == "sum":
        terms = (
            replace(term, points=term.points[orders[name]], support=term.support[orders[name]])
            if name in orders
            else term
            for name, term in zip(concept.inputs, concept.sum.terms, strict=True)
        )
        return replace(concept, table=replace(concept.sum, terms=tuple(terms)))
    table, values = concept.lookup, concept.values
    arrays = _permute_table_inputs(table, [orders.get(name) for name in concept.inputs], monitor)
    if (order := orders.get(concept.name)) is not None:
        values = tuple(values[value] for value in order)
        arrays["outputs"] = np.argsort(order)[arrays["outputs"]]
        if table.fallback is not None:
            arrays["fallback"] = arrays["fallback"][:, order]
    return replace(concept, values=values, table=replace(table, **arrays))  # type: ignore[arg-type]


def _permute_table_inputs(table: Lookup, orders: Sequence[Ints | None], monitor: Monitor) -> dict[str, Ints]:
    """Return the arrays of `table` with each input's values permuted by `orders` (None keeps an input's order)."""
    permutations = [
        np.arange(size) if order is None else order for size, order in zip(table.shape, orders, strict=True)
    ]
    if table.rows is None or table.fallback is None:
        rules, arrays = np.arange(table.n_rules).reshape(table.shape)[np.ix_(*permutations)].ravel(), {}
    else:
        rows = table.rows.copy()
        for slot, order in enumerate(orders):
            if order is not None:
                monitor.report_progress(1)
                rows[:, slot] = np.argsort(order)[rows[:, slot]]
        fallback_rows = np.concatenate(
            [
                [0],
                *(1 + start + order for start, order in zip(compute_offsets(table.shape), permutations, strict=False)),
            ]
        )
        rules = compute_row_order(rows, table.shape, monitor)
        monitor.report_progress(1)
        arrays = {"rows": rows[rules], "fallback": table.fallback[fallback_rows]}
    rule_arrays = {"outputs": table.outputs, "support": table.support, "distributions": table.distributions}
    return arrays | {name: array[rules] for name, array in rule_arrays.items() if array is not None}
