"""The evaluator of hierarchies, shared by prediction, transformation and the viewer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.encoding import encode_features
from ..dataset import Column
from ..runtime.arrays import CODE, MISSING, Codes, Flags, Floats, Ints, compute_offsets, concatenate_flat
from ..runtime.workers import make_row_slices, map_threads
from .costs import TIE_TOLERANCE, predict_classes
from .evaluation_kernels import FlatHierarchy, look_up_rows, marginalize_rows
from .hierarchy import Concept, Hierarchy
from .sums import Term


class Evaluation(NamedTuple):
    values: Codes  # (rows, nodes); MISSING if the known inputs do not determine the value, and for a numeric concept
    rules: Ints  # (rows, tables): the rule that fired; MISSING if no single listed rule did
    probabilities: Floats  # (rows, classes); no columns without a root
    totals: dict[str, Floats]  # (rows, scores) for each sum; NaN for an index with a missing input
    points: dict[str, Floats]  # (rows, terms, scores) for each sum; empty unless `with_points`
    target_values: Floats  # (rows,) for a numeric target; otherwise empty
    remembered_row_indices: Ints  # (rows,): the matching remembered row or MISSING; empty if the hierarchy has none


def encode_rows(
    hierarchy: Hierarchy, columns: Sequence[Column], x: Floats, n_jobs: int | None = None
) -> tuple[Codes, Floats]:
    """Convert the raw cells `x` to the `codes` and `numbers` of `evaluate_hierarchy`."""
    column_indices = {column.name: index for index, column in enumerate(columns)}
    codes = encode_features(hierarchy.features, columns, x, n_jobs)
    return codes, np.asarray(x[:, [column_indices[feature.name] for feature in hierarchy.continuous_features]], float)


def evaluate_hierarchy(
    hierarchy: Hierarchy,
    codes: Codes,
    numbers: Floats | None = None,
    n_jobs: int | None = None,
    with_points: bool = False,
) -> Evaluation:
    """Evaluate every node of `hierarchy` on each row.

    `codes` has a column for each of `hierarchy.features`, and `numbers` for each of `hierarchy.continuous_features`.
    Tables marginalize missing features over their training proportions. Sums give them their mean points, unless a
    curve has a missing-value rule. A class root's value is never MISSING: it is the most probable class, or with costs
    the class of minimum expected cost.
    """
    n_rows, n_features = codes.shape
    numbers = np.empty((n_rows, 0)) if numbers is None else numbers
    if (n_features, numbers.shape[1]) != (len(hierarchy.features), len(hierarchy.continuous_features)):
        raise ValueError(
            f"codes and numbers must have {len(hierarchy.features)} and {len(hierarchy.continuous_features)} columns, "
            f"not {n_features} and {numbers.shape[1]}."
        )
    sum_inputs = {name for concept in hierarchy.sums for name in concept.inputs}
    scored_tables = [concept for concept in hierarchy.tables if concept.name in sum_inputs]
    program, root = _flatten_hierarchy(hierarchy, scored_tables), hierarchy.root
    values = np.full((n_rows, len(hierarchy.nodes)), MISSING, CODE)
    values[:, :n_features] = codes
    sums = {concept.name: concept.sum for concept in hierarchy.sums}
    result = Evaluation(
        values,
        np.empty((n_rows, len(hierarchy.tables)), np.int32),
        np.empty((n_rows, len(root.values) if root else 0)),
        {name: np.empty((n_rows, sum_table.n_scores)) for name, sum_table in sums.items()},
        {
            name: np.empty((n_rows, len(sum_table.terms), sum_table.n_scores))
            for name, sum_table in sums.items()
            if with_points
        },
        np.empty(n_rows * hierarchy.gives_amounts),
        np.empty(n_rows * bool(hierarchy.remembered_rows), int),
    )

    def evaluate_block(block: slice) -> None:
        beliefs = np.empty((3, program.value_start[-1]))
        counters = np.empty((3, len(program.sizes) + len(program.inputs)), CODE)
        scored_probabilities = np.empty((len(values[block]), len(program.scored_values)))
        arrays = values[block], result.rules[block], result.probabilities[block]
        is_open = np.empty(len(scored_probabilities), bool)
        look_up_rows(program, *arrays, is_open)
        if is_open.any():
            marginalize_rows(program, np.flatnonzero(is_open), *arrays, scored_probabilities, beliefs, counters)
        ends = compute_offsets([len(concept.values) for concept in scored_tables])[1:]
        open_distributions = dict(
            zip((concept.name for concept in scored_tables), np.split(scored_probabilities, ends, 1), strict=False)
        )
        _evaluate_sums(hierarchy, numbers[block], open_distributions, block, result)
        if root and root.kind == "table" and root.lookup.target_values is not None:
            result.target_values[block] = result.probabilities[block] @ root.lookup.target_values
        elif root and root.kind == "table":
            _resolve_ties(block, result)
        if hierarchy.remembered_rows:
            _apply_remembered_rows(hierarchy, numbers[block], block, result)
        if hierarchy.costs is not None:
            values[block, -1] = predict_classes(result.probabilities[block], hierarchy.costs)

    map_threads(evaluate_block, make_row_slices(n_rows), n_jobs)
    return result


def _resolve_ties(block: slice, result: Evaluation) -> None:
    """Equalize marginalized probabilities that tie within `TIE_TOLERANCE`, so the first class wins, as in exports."""
    rows = block.start + np.flatnonzero(result.rules[block, -1] == MISSING)
    probabilities = result.probabilities[rows]
    max_probabilities = probabilities.max(1, keepdims=True)
    result.probabilities[rows] = probabilities = np.where(
        probabilities >= max_probabilities - TIE_TOLERANCE, max_probabilities, probabilities
    )
    result.values[rows, -1] = probabilities.argmax(1)


def _evaluate_sums(
    hierarchy: Hierarchy, numbers: Floats, open_distributions: dict[str, Floats], block: slice, result: Evaluation
) -> None:
    """Write the results of all sums into the rows `block` of `result`.

    `open_distributions` holds the value probabilities of each table that a sum reads. They are valid only in the rows
    where that table's value is MISSING.
    """
    values = result.values[block]
    numeric_values = {feature.name: numbers[:, [index]] for index, feature in enumerate(hierarchy.continuous_features)}

    def compute_term_points(name: str, term: Term, is_product: bool) -> Floats:
        if term.form == "subtotal":
            return numeric_values[name]
        if term.form == "curve":
            return term.interpolate_points(numeric_values[name][:, 0])
        if term.form == "coefficient":
            return numeric_values[name] ** term.points if is_product else numeric_values[name] * term.points
        codes = values[:, hierarchy.positions[name]]
        points = np.vstack([term.points, term.mean_points])[codes]
        if name in open_distributions:
            points[codes == MISSING] = open_distributions[name][codes == MISSING] @ term.points
        return points

    for concept in hierarchy.sums:
        table = concept.sum
        with np.errstate(all="ignore"):  # division by zero gives inf or NaN, and curves handle both
            points = [
                compute_term_points(*pair, table.link == "product")
                for pair in zip(concept.inputs, table.terms, strict=True)
            ]
            numeric_values[concept.name] = result.totals[concept.name][block] = table.compute_totals(
                points, len(values)
            )
        for index, term_points in enumerate(points if result.points else ()):
            result.points[concept.name][block, index] = term_points
        if concept.values:
            probabilities = table.compute_probabilities(numeric_values[concept.name])
            values[:, hierarchy.positions[concept.name]] = probabilities.argmax(1)
            if table.is_root:
                result.probabilities[block] = probabilities
        elif table.is_root:
            result.target_values[block] = numeric_values[concept.name][:, 0]


def build_remembered_cells(hierarchy: Hierarchy, names: Sequence[str], codes: Codes, numbers: Floats) -> Floats:
    """Return the features `names` in the format of `RememberedRows.cells`. Numeric ones must be in `numbers`."""
    continuous_columns = {
        feature.name: cells for feature, cells in zip(hierarchy.continuous_features, numbers.T, strict=True)
    }
    columns = (continuous_columns.get(name, codes[:, hierarchy.positions[name]]) for name in names)
    return np.column_stack(
        [column if column.dtype.kind == "f" else np.where(column == MISSING, np.nan, column) for column in columns]
    )


def _apply_remembered_rows(hierarchy: Hierarchy, numbers: Floats, block: slice, result: Evaluation) -> None:
    remembered_rows = hierarchy.remembered_rows
    assert remembered_rows is not None
    matches = remembered_rows.find_matches(
        build_remembered_cells(hierarchy, remembered_rows.features, result.values[block], numbers)
    )
    result.remembered_row_indices[block], rows = matches, np.flatnonzero(matches != MISSING)
    predictions = remembered_rows.predictions[matches[rows]]
    if hierarchy.gives_amounts:
        result.target_values[block][rows] = predictions[:, 0]
    else:
        result.probabilities[block][rows], result.values[block][rows, -1] = predictions, predictions.argmax(1)


def _flatten_hierarchy(hierarchy: Hierarchy, scored_tables: Sequence[Concept]) -> FlatHierarchy:
    """Pack the tables of `hierarchy` into flat arrays. The kernels output the distributions of `scored_tables`."""
    tables = [concept.lookup for concept in hierarchy.tables]
    sizes = [len(node.values) for node in hierarchy.features + hierarchy.tables]
    value_start = compute_offsets(sizes)
    scored_indices = [hierarchy.positions[concept.name] for concept in scored_tables]
    inputs = [[hierarchy.positions[name] for name in concept.inputs] for concept in hierarchy.tables]
    rows = [() if table.rows is None else table.rows for table in tables]
    fallbacks = [() if table.fallback is None else table.fallback for table in tables]
    choice_probabilities = [() if table.choices is None else table.choice_probabilities for table in tables]
    distributions = tables[-1].distributions if tables else None
    return FlatHierarchy(
        sizes=np.array(sizes, np.int64),
        value_start=value_start,
        priors=concatenate_flat([feature.proportions for feature in hierarchy.features], float),
        is_shared=compute_shared_feature_mask(hierarchy),
        input_start=compute_offsets([len(children) for children in inputs]),
        inputs=concatenate_flat(inputs, np.int64),
        rule_start=compute_offsets([table.n_rules for table in tables]),
        outputs=concatenate_flat([table.outputs for table in tables], CODE),
        row_start=compute_offsets([np.size(array) for array in rows]),
        rows=concatenate_flat(rows, CODE),
        fallback_start=compute_offsets([np.size(array) for array in fallbacks]),
        fallbacks=concatenate_flat(fallbacks, float),
        choice_start=compute_offsets([np.size(array) for array in choice_probabilities]),
        choice_probabilities=concatenate_flat(choice_probabilities, float),
        distributions=np.empty((0, 0)) if distributions is None else distributions.copy(),
        scored_values=concatenate_flat(
            [np.arange(*value_start[index : index + 2]) for index in scored_indices], np.int64
        ),
    )


def compute_shared_feature_mask(hierarchy: Hierarchy) -> Flags:
    """Return a mask of the features that reach some table by more than one path."""
    n_features = len(hierarchy.features)
    node_leaves = [{feature} for feature in range(n_features)]
    is_shared = np.zeros(n_features, bool)
    for concept in hierarchy.tables:
        leaves: set[int] = set()
        for child in map(hierarchy.positions.__getitem__, concept.inputs):
            is_shared[list(leaves & node_leaves[child])] = True
            leaves |= node_leaves[child]
        node_leaves.append(leaves)
    return is_shared
