"""Short labels for the values of a discovered concept."""

import math
from collections.abc import Iterator, Sequence

from ..data.feature import Feature
from ..dataset import Column
from ..interpretation.formulas.formatting import NodeGetter, format_totals
from ..interpretation.formulas.forms import Count, Extremum
from ..interpretation.rule_formatting import format_values
from ..interpretation.scales import Node, get_natural_ranks
from ..model.hierarchy import Concept
from ..runtime.arrays import Floats

MAX_LABEL_LENGTH = 26
_MAX_RULES, _MAX_INPUTS = 256, 3
_ORDINAL_LABELS = {
    1: ("any",),
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("lowest", "low", "high", "highest"),
    5: ("lowest", "low", "medium", "high", "highest"),
}


def get_count_labels(form: Count) -> dict[int, str]:
    """Return the label of each output of `form`, such as "0" or "2+", ordered by count."""
    return {output: format_totals(form, output) for output in dict.fromkeys(form.outputs)}


def get_extremum_labels(form: Extremum, get_node: NodeGetter) -> dict[int, str] | None:
    """Map outputs, lowest level first, to the labels of an input with one value per level; None if none has."""
    for name, levels in form.levels.items():
        if sorted(levels) == list(range(len(form.outputs))):
            return {output: get_node(name).values[levels.index(level)] for level, output in enumerate(form.outputs)}
    return None


def has_conflicting_labels(form: Extremum, get_node: NodeGetter) -> bool:
    """Return True if a feature has ordinal labels that differ from the labels of their levels in `form`."""
    scale = list((get_extremum_labels(form, get_node) or {}).values())
    for name, levels in form.levels.items():
        node = get_node(name)
        has_natural_order = isinstance(node, Feature) and get_natural_ranks(node.values)
        if has_natural_order and (not scale or node.values != tuple(scale[level] for level in levels)):
            return True
    return False


def derive_labels_from_inputs(concept: Concept, get_node: NodeGetter) -> tuple[str, ...]:
    """Label each value of `concept` by its input combinations, if that is short and exact for every value.

    Otherwise, or if one of several inputs covers more than one feature, return ordinal labels such as low and high.
    These assume that the values are sorted by effect.
    """
    inputs, n_values = [get_node(name) for name in concept.inputs], len(concept.values)
    has_simple_inputs = len(inputs) == 1 or all(len(node.leaves) == 1 for node in inputs)
    if (
        has_simple_inputs
        and 0 < len(inputs) <= _MAX_INPUTS
        and concept.lookup.n_rules <= _MAX_RULES
        and concept.lookup.is_dense
    ):
        labels = tuple(_format_box_label(inputs, box) for box in _iter_value_boxes(concept))
        if len(set(labels)) == n_values and max(map(len, labels)) <= MAX_LABEL_LENGTH:
            return labels
    return _ORDINAL_LABELS.get(n_values) or tuple(f"level {value + 1}" for value in range(n_values))


def _iter_value_boxes(concept: Concept) -> Iterator[list[list[int]]]:
    """Yield the codes of each input, for each value whose rules form a Cartesian product of input codes."""
    cells = concept.lookup.get_combinations()
    for value in range(len(concept.values)):
        value_cells = cells[concept.lookup.outputs == value].tolist()
        box = [sorted(set(codes)) for codes in zip(*value_cells, strict=True)]
        if math.prod(map(len, box)) == len(value_cells):
            yield box


def _format_box_label(inputs: Sequence[Node], box: Sequence[Sequence[int]]) -> str:
    pairs = zip(inputs, box, strict=True)
    return " & ".join(
        format_values(node, values, "/") if len(values) < len(node.values) else "any" for node, values in pairs
    )


def format_target_labels(target_values: Floats, target: Column) -> tuple[str, ...]:
    """Format `target_values` with the fewest significant digits, at least three, that keep the labels distinct."""
    for digits in range(17 if target.is_datetime else 3, 18):
        labels = tuple(target.show(float(f"{value:.{digits}g}")) for value in target_values)
        if len(set(labels)) == len(labels):
            return labels
    return tuple(f"{label} ({index + 1})" for index, label in enumerate(labels))
