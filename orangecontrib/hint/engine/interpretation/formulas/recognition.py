"""Recognition of the exact formula of a table, for any order and labelling of its values."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...data.feature import Feature
from ...model.hierarchy import Concept, Hierarchy
from ...runtime.arrays import Codes
from ..scales import compute_group_means, compute_output_ranks, compute_ranks, get_first_leaf_index, get_natural_ranks
from .counts import minimize_negations, recognize_count
from .forms import Constant, Count, Extremum, Form, Grouping, Match, ValueGroups

#: Larger tables are not examined, which bounds the time that naming adds to a fit.
MAX_CELLS = 4096


def find_exact_forms(hierarchy: Hierarchy) -> dict[str, Form]:
    """Return the exact form of each concept that has one. Thresholded sums are left to `approximation`."""
    forms: dict[str, Form] = {}
    for concept in hierarchy.concepts:
        if can_recognize(concept) and (form := _recognize_form(hierarchy, concept, forms)):
            forms[concept.name] = form
    _align_nested_counts(forms)
    return forms


def can_recognize(concept: Concept) -> bool:
    is_complete = concept.kind == "table" and concept.lookup.is_dense and concept.lookup.choices is None
    return is_complete and concept.lookup.n_rules <= MAX_CELLS


def find_equal_label_pairs(hierarchy: Hierarchy, inputs: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """Return the code pairs of the labels that the two `inputs` have in common."""
    first, second = (hierarchy[name].values for name in inputs)
    return tuple((code, second.index(label)) for code, label in enumerate(first) if label in second)


def _recognize_form(hierarchy: Hierarchy, concept: Concept, known_forms: Mapping[str, Form]) -> Form | None:
    grid = concept.lookup.outputs.reshape(concept.lookup.shape)
    all_groups = {name: _group_equivalent_values(grid, axis) for axis, name in enumerate(concept.inputs)}
    groups = {name: value_groups for name, value_groups in all_groups.items() if len(value_groups) > 1}
    if not groups:
        return Constant(int(grid.flat[0]))
    reduced_grid = grid[tuple(slice(None) if name in groups else 0 for name in concept.inputs)]
    inputs = tuple(sorted(groups, key=lambda name: get_first_leaf_index(hierarchy, name)))
    reduced_grid = reduced_grid.transpose([list(groups).index(name) for name in inputs])
    match = _recognize_match(inputs, reduced_grid, groups)
    if match and _should_use_equality(hierarchy, concept, match):
        return match
    if count := recognize_count(concept, grid, groups, known_forms):
        return minimize_negations(count, hierarchy, known_forms)
    if reduced_grid.ndim == 1:
        return Grouping(inputs[0], tuple(reduced_grid.tolist()))
    if match and min(map(len, groups.values())) > 2:
        return match
    return _recognize_extremum(hierarchy, concept, inputs, reduced_grid)


def _group_equivalent_values(grid: Codes, axis: int) -> ValueGroups:
    """Partition the codes along `axis` into groups with identical slices of `grid`."""
    groups: dict[bytes, list[int]] = {}
    for value, grid_slice in enumerate(grid.swapaxes(0, axis)):
        groups.setdefault(grid_slice.tobytes(), []).append(value)
    return tuple(map(tuple, groups.values()))


def _align_nested_counts(forms: dict[str, Form]) -> None:
    """Negate nested counts in place, so that each has the same polarity as its parent."""
    visited = set()
    for name in reversed(list(forms)):
        form = forms[name]
        for input_name, is_negated in form.nested_inputs if isinstance(form, Count) else ():
            input_form = forms[input_name]
            if is_negated and input_name not in visited and isinstance(input_form, Count):
                forms[input_name] = input_form.to_negation()
            visited.add(input_name)


def _recognize_match(inputs: tuple[str, ...], reduced_grid: Codes, groups: Mapping[str, ValueGroups]) -> Match | None:
    """Return a `Match` if one of exactly two outputs pairs the value groups of two inputs one-to-one, or else None."""
    outputs = sorted(set(reduced_grid.ravel().tolist()), reverse=True)
    if reduced_grid.ndim != 2 or len(outputs) != 2:
        return None
    row_values, column_values = ([group[0] for group in groups[name]] for name in inputs)
    for true_output, false_output in (outputs, outputs[::-1]):
        is_true = reduced_grid[row_values][:, column_values] == true_output
        if is_true.sum() > 1 and is_true.sum(0).max() == is_true.sum(1).max() == 1:
            pairs = tuple((row, column) for row, column in np.argwhere(reduced_grid == true_output).tolist())
            return Match(inputs, pairs, true_output, false_output)
    return None


def _should_use_equality(hierarchy: Hierarchy, concept: Concept, match: Match) -> bool:
    """Return True if `match` pairs equal labels of two features. Below the root, Boolean inputs use xor instead."""
    first, second = (hierarchy[name] for name in match.inputs)
    if isinstance(first, Concept) or isinstance(second, Concept):
        return False
    is_boolean = len(first.values) == 2 and get_natural_ranks(first.values) and concept is not hierarchy.root
    return not is_boolean and match.pairs == find_equal_label_pairs(hierarchy, match.inputs)


def _recognize_extremum(
    hierarchy: Hierarchy, concept: Concept, inputs: tuple[str, ...], reduced_grid: Codes
) -> Extremum | None:
    """Return the table as a min or max, or None. A min is a max in reverse order, so the labels decide between them."""
    used_outputs = sorted(set(reduced_grid.ravel().tolist()))
    if len(used_outputs) < 3 or not _find_dominance_order(reduced_grid, used_outputs):
        return None
    ranks = _infer_output_ranks(hierarchy, concept)
    sorted_outputs = sorted(used_outputs, key=ranks.__getitem__)
    candidates = [
        (False, _find_dominance_order(reduced_grid, sorted_outputs)),
        (True, _find_dominance_order(reduced_grid, sorted_outputs[::-1])[::-1]),
    ]
    is_max, outputs = max(candidates, key=lambda candidate: sum(i * ranks[out] for i, out in enumerate(candidate[1])))
    level_by_output = np.zeros(len(concept.values), int)
    level_by_output[outputs] = range(len(outputs))
    levels = compute_extremum_levels(level_by_output[reduced_grid], is_max)
    if max(len(set(input_levels)) for input_levels in levels) < len(outputs):
        return None  # a priority table: no input spans the whole scale
    return Extremum(is_max, dict(zip(inputs, levels, strict=True)), tuple(outputs))


def compute_extremum_levels(output_levels: Codes, is_max: bool) -> list[tuple[int, ...]]:
    """Return the level of each value of each input, assuming that `output_levels` is a min or a max."""
    unfoldings = [output_levels.swapaxes(0, axis).reshape(size, -1) for axis, size in enumerate(output_levels.shape)]
    return [tuple((unfolding.min(1) if is_max else unfolding.max(1)).tolist()) for unfolding in unfoldings]


def _find_dominance_order(reduced_grid: Codes, preferred_order: Sequence[int]) -> list[int]:
    """Return the outputs from most to least dominant, as from lowest to highest in a min; empty if there is no order.

    An output dominates if it fills whole slices of the grid and occurs nowhere else. Those slices are then removed and
    the test is repeated. Ties follow `preferred_order`.
    """
    remaining_outputs, order = list(preferred_order), []
    while len(remaining_outputs) > 1:
        unfoldings = [
            reduced_grid.swapaxes(0, axis).reshape(size, -1).tolist() for axis, size in enumerate(reduced_grid.shape)
        ]
        constant_outputs = [
            [row[0] if row.count(row[0]) == len(row) else None for row in unfolding] for unfolding in unfoldings
        ]
        for output in remaining_outputs:
            if any(output in axis_outputs for axis_outputs in constant_outputs):
                remaining_codes = (
                    [code for code, value in enumerate(axis_outputs) if value != output]
                    for axis_outputs in constant_outputs
                )
                remaining_grid = reduced_grid[np.ix_(*remaining_codes)]
                if output not in remaining_grid:
                    break
        else:
            return []
        reduced_grid = remaining_grid
        remaining_outputs.remove(output)
        order.append(output)
    return order + remaining_outputs


def _infer_output_ranks(hierarchy: Hierarchy, concept: Concept) -> list[int]:
    """Rank the values of `concept` by an input feature with ordinal labels, since generated labels have no order."""
    table = concept.lookup
    if concept is not hierarchy.root or not get_natural_ranks(concept.values):
        for name, codes in zip(concept.inputs, table.get_combinations().T, strict=True):
            node = hierarchy[name]
            if isinstance(node, Feature) and len(node.values) > 2 and (label_ranks := get_natural_ranks(node.values)):
                means = compute_group_means(
                    table.outputs, np.array(label_ranks)[codes], np.ones(table.n_rules), table.n_values
                )
                if len(set(means.round(9).tolist())) == table.n_values:
                    return compute_ranks(means).tolist()
    return compute_output_ranks(concept).tolist()
