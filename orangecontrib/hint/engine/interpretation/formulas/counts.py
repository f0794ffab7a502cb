"""Recognition of tables that count conditions, directly or through nested counts."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice, product

from ...model.hierarchy import Concept, Hierarchy
from ...runtime.arrays import Codes
from ..scales import get_first_leaf_index, get_natural_ranks
from .forms import Condition, Count, Form, ValueGroups, get_true_output

_MAX_POLARITIES = 16


def recognize_count(
    concept: Concept, grid: Codes, groups: Mapping[str, ValueGroups], known_forms: Mapping[str, Form]
) -> Count | None:
    """Return the table as a `Count`, or None. `groups` holds the equivalent values of each relevant input.

    An input with two groups is a condition. Any other must be a `Count` in `known_forms`, whose conditions are inlined.
    """
    nested_counts = {
        name: form for name in groups if len(groups[name]) > 2 and isinstance(form := known_forms.get(name), Count)
    }
    pairs = [Condition(name, *values) for name, values in groups.items() if len(values) == 2]
    if len(nested_counts) + len(pairs) < len(groups):
        return None
    conditions = _align_conditions(pairs, grid, {name: concept.inputs.index(name) for name in groups})
    for negations in islice(product((False, True), repeat=len(nested_counts)), _MAX_POLARITIES):
        nested_inputs = tuple(zip(nested_counts, negations, strict=True))
        counts = {
            name: nested_counts[name].to_negation() if is_negated else nested_counts[name]
            for name, is_negated in nested_inputs
        }
        totals, all_conditions = [1], list[Condition]()
        for name, size in zip(concept.inputs, grid.shape, strict=True):
            values = (
                _get_nested_totals(counts[name], size)
                if name in counts
                else _get_condition_totals(conditions, name, size)
            )
            totals = [_add_total_sets(total, input_totals) for total in totals for input_totals in values]
            all_conditions += counts[name].conditions if name in counts else [c for c in conditions if c.node == name]
        if outputs := _map_totals_to_outputs(totals, grid.ravel().tolist(), len(all_conditions)):
            return Count(tuple(all_conditions), outputs, nested_inputs)
    return None


def minimize_negations(count: Count, hierarchy: Hierarchy, known_forms: Mapping[str, Form]) -> Count:
    """Return the equivalent of `count` with the fewest negations: "a or b", not "not (not a and not b)"."""

    def compute_cost(condition: Condition) -> float:
        if (true_output := get_true_output(known_forms.get(condition.node))) is not None:
            return float(true_output not in condition.values)
        if len(condition.values) != len(condition.false_values):
            return float(len(condition.values) > len(condition.false_values))
        ranks = get_natural_ranks(hierarchy[condition.node].values)
        return 0.25 * (ranks is not None and ranks[condition.values[0]] < ranks[condition.false_values[0]])

    def compute_total_cost(form: Count) -> float:
        return sum(map(compute_cost, form.conditions)) + 0.3 * (form.outputs[0] > form.outputs[-1])

    count = count._replace(
        conditions=tuple(sorted(count.conditions, key=lambda c: get_first_leaf_index(hierarchy, c.node)))
    )
    if len(count.conditions) > 1 and is_parity(count) and not count.nested_inputs:
        conditions = [min(condition, condition.to_negation(), key=compute_cost) for condition in count.conditions]
        n_negated = sum(new != old for new, old in zip(conditions, count.conditions, strict=True))
        outputs = tuple(count.outputs[(total + n_negated) % 2] for total in range(len(count.outputs)))
        return Count(tuple(conditions), outputs)
    return min(count, count.to_negation(), key=compute_total_cost)


def is_parity(count: Count) -> bool:
    return count.true_output is not None and all(
        out == count.outputs[total % 2] for total, out in enumerate(count.outputs)
    )


def _align_conditions(conditions: Sequence[Condition], grid: Codes, axes: Mapping[str, int]) -> list[Condition]:
    """Negate conditions where needed to make each one interchangeable with the first in `grid`."""

    def get_slice_bytes(true_condition: Condition, false_condition: Condition) -> bytes:
        cell: list[int | slice] = [slice(None)] * grid.ndim
        cell[axes[true_condition.node]] = true_condition.values[0]
        cell[axes[false_condition.node]] = false_condition.false_values[0]
        return grid[tuple(cell)].tobytes()

    return [
        other
        if other is first or get_slice_bytes(first, other) == get_slice_bytes(other, first)
        else other.to_negation()
        for first in conditions[:1]
        for other in conditions
    ]


# The functions below represent a set of totals as an integer bitmask.


def _get_condition_totals(conditions: Sequence[Condition], name: str, size: int) -> list[int]:
    true_values = {value for condition in conditions if condition.node == name for value in condition.values}
    return [1 << (value in true_values) for value in range(size)]


def _get_nested_totals(count: Count, n_values: int) -> list[int]:
    totals = [0] * n_values
    for total, output in enumerate(count.outputs):
        totals[output] |= 1 << total
    return totals


@lru_cache(maxsize=4096)
def _add_total_sets(totals: int, other_totals: int) -> int:
    """Return the bitmask of all pairwise sums of two sets of totals."""
    sums = 0
    for other_total in range(other_totals.bit_length()):
        sums |= (totals << other_total) * (other_totals >> other_total & 1)
    return sums


def _map_totals_to_outputs(totals: Sequence[int], outputs: Sequence[int], n_conditions: int) -> tuple[int, ...] | None:
    """Return the output for each total from 0 to `n_conditions`, or None if a total has conflicting outputs."""
    output_by_total: dict[int, int] = {}
    for total_bits, output in set(zip(totals, outputs, strict=True)):
        for total in range(total_bits.bit_length()):
            if total_bits >> total & 1 and output_by_total.setdefault(total, output) != output:
                return None
    return tuple(output_by_total[total] for total in range(n_conditions + 1))
