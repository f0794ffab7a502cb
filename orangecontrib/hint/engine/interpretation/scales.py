"""Inference of the order of a node's values, which is often arbitrary in the data."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..data.correspondence import compute_first_axis, compute_scatter_matrix
from ..data.feature import Feature
from ..model.hierarchy import Concept, Hierarchy
from ..model.lookup import Lookup
from ..runtime.arrays import Floats, Ints, compute_offsets

type Node = Feature | Concept

# English only. Other labels are ordered by the user or by their effect in the model.
_ORDINAL_SCALES = (
    "no n false f absent|yes y true t present",
    "none|lowest verylow|lo low small|med medium mid middle|hi high big large|highest veryhigh",
    "unacceptable|bad poor|acceptable fair|good|verygood|excellent",
)
_WORD_RANKS = [
    {word: rank for rank, words in enumerate(scale.split("|")) for word in words.split()} for scale in _ORDINAL_SCALES
]
# Minimum increase in the explained fraction of output variance for seriation to replace the listed order.
_MIN_SERIATION_GAIN = 0.03
_MAX_SERIATED_VALUES = 32
_MAX_SAMPLED_RULES = 4096


@lru_cache(maxsize=1024)
def get_natural_ranks(labels: tuple[str, ...]) -> tuple[int, ...] | None:
    """Return the rank of each label if all are numbers or words of one ordinal scale (low, high), or else None."""
    words = ["".join(filter(str.isalnum, label.lower())) for label in labels]
    keys: Sequence[float] | None = next(
        ([r[w] for w in words] for r in _WORD_RANKS if all(w in r for w in words)), None
    )
    try:
        keys = keys or [float(label) for label in labels]
    except ValueError:
        return None
    return tuple(compute_ranks(keys).tolist())


def get_display_order(node: Node) -> list[int]:
    """Return the codes of `node` in listed order, or by natural rank if the labels are only sorted alphabetically."""
    ranks = None if _has_explicit_order(node) else get_natural_ranks(node.values)
    return list(range(len(node.values))) if ranks is None else sorted(range(len(ranks)), key=ranks.__getitem__)


def is_ordered(node: Node) -> bool:
    """Return True if `get_display_order` is meaningful for `node`, and not merely alphabetical."""
    if isinstance(node, Concept) or node.cuts is not None:
        return True
    return get_natural_ranks(node.values) is not None or _has_explicit_order(node)


def get_input_value_order(concept: Concept, slot: int, node: Node) -> list[int]:
    """Return the display order of `node`, which is input `slot` of `concept`. Unordered values are sorted by effect."""
    if is_ordered(node) or len(node.values) < 3:
        return get_display_order(node)
    rows, outputs = sample_rules(concept.lookup)
    return list(
        np.argsort(
            compute_input_ranks(len(node.values), rows[:, slot], compute_output_ranks(concept)[outputs])
        ).tolist()
    )


def compute_value_ranks(node: Node) -> Ints | None:
    """Return each value's rank, from the labels, the user's order or the model; None for unordered classes."""
    if label_ranks := get_natural_ranks(node.values):
        return np.array(label_ranks)
    if not isinstance(node, Concept) or not node.table.is_root or len(node.values) < 3 or _has_explicit_order(node):
        return np.arange(len(node.values))
    if node.kind == "table":
        return compute_output_ranks(node)
    order = [*node.sum.classes, *range(len(node.values))]
    return compute_ranks([order.index(value) for value in range(len(node.values))]) if node.sum.thresholds else None


def _has_explicit_order(node: Node) -> bool:
    """Return True if the labels are unsorted. Orange sorts them unless the file or Edit Domain gives an order."""
    labels = list(node.known_values if isinstance(node, Feature) else node.values)
    return labels != sorted(labels)


def compute_ranks(keys: object) -> Ints:
    return np.argsort(np.argsort(np.asarray(keys), kind="stable"))


def compute_output_ranks(concept: Concept) -> Ints:
    """Return the rank of each value of `concept`, from its labels if they are ordinal, or else by seriation."""
    if label_ranks := get_natural_ranks(concept.values):
        return np.array(label_ranks)
    rows, outputs = sample_rules(concept.lookup)
    return compute_seriation_ranks(rows, concept.lookup.shape, outputs, np.ones(len(rows)), len(concept.values))


def compute_seriation_ranks(rows: Ints, shape: tuple[int, ...], outputs: Ints, weights: Floats, n_outputs: int) -> Ints:
    """Rank the outputs along the first axis of correspondence analysis, so those with similar inputs are adjacent.

    The listed order is kept unless the explained variance increases by more than `_MIN_SERIATION_GAIN`.
    """
    default_ranks = np.arange(n_outputs)
    if not 2 < n_outputs <= _MAX_SERIATED_VALUES or not shape:
        return default_ranks
    cells = (rows + compute_offsets(shape)[:-1]) * n_outputs + outputs[:, None]
    counts = np.bincount(cells.ravel(), weights.repeat(len(shape)), sum(shape) * n_outputs).reshape(-1, n_outputs)
    mass = counts.sum(0)
    if not mass.all():
        return default_ranks
    scatter_matrix = compute_scatter_matrix(counts)

    def compute_explained_variance(ranks: Ints) -> float:
        centred = ranks - ranks @ mass / mass.sum()
        return float(len(shape) * (centred @ scatter_matrix @ centred) / (centred**2 @ mass))

    axis_ranks = compute_ranks(compute_first_axis(counts).round(9))
    if (axis_ranks - axis_ranks.mean()) @ default_ranks < 0:
        axis_ranks = n_outputs - 1 - axis_ranks
    return (
        axis_ranks
        if compute_explained_variance(axis_ranks) > compute_explained_variance(default_ranks) + _MIN_SERIATION_GAIN
        else default_ranks
    )


def compute_input_ranks(n_values: int, codes: Ints, output_levels: Ints, keep_order: bool = False) -> Ints:
    """Rank the values of an input by the mean of `output_levels` over the rules that have each code.

    With `keep_order`, return the listed order or its reverse, whichever follows that trend.
    """
    default_ranks = np.arange(n_values)
    means = compute_group_means(codes, output_levels, np.ones(len(codes)), n_values).round(9)
    oriented_ranks = default_ranks if (means - means.mean()) @ default_ranks >= 0 else default_ranks[::-1]
    return oriented_ranks if keep_order else np.argsort(np.lexsort((oriented_ranks, means)))


def get_first_leaf_index(hierarchy: Hierarchy, name: str) -> int:
    """Return the lowest index of a feature below node `name`, as a key to sort nodes in column order."""
    return min(map(hierarchy.positions.__getitem__, hierarchy[name].leaves), default=0)


def compute_group_means(groups: Ints, numbers: Floats, weights: Floats, n_groups: int) -> Floats:
    totals = np.bincount(groups, numbers * weights, n_groups)
    return totals / np.maximum(np.bincount(groups, weights, n_groups), 1e-300)


def sample_rules(table: Lookup) -> tuple[Ints, Ints]:
    """Return the input codes and outputs of all rules, or of a seeded sample if there are over `_MAX_SAMPLED_RULES`."""
    if table.n_rules <= _MAX_SAMPLED_RULES:
        return table.get_combinations(), table.outputs
    indices = np.random.default_rng(0).integers(table.n_rules, size=_MAX_SAMPLED_RULES)
    rows = np.column_stack(np.unravel_index(indices, table.shape)) if table.rows is None else table.rows[indices]
    return rows, table.outputs[indices]
