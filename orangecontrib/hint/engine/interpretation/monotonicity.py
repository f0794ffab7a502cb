"""Detection of rules that violate the monotonicity of their table."""

import numpy as np

from ..data.feature import Feature
from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Ints
from .scales import Node, compute_input_ranks, compute_output_ranks

# Smaller tables have no reliable trend. The upper limit bounds the quadratic comparison of rules.
_MIN_RULES, _MAX_RULES = 8, 2048
_MAX_VIOLATION_FRACTION = 0.125


def find_displayed_violations(hierarchy: Hierarchy, concept: Concept) -> dict[int, int]:
    """Return the violations of dense tables only, since a sparse table has too few comparable rules."""
    return (
        find_monotonicity_violations(hierarchy, concept) if concept.kind == "table" and concept.lookup.is_dense else {}
    )


def find_monotonicity_violations(hierarchy: Hierarchy, concept: Concept) -> dict[int, int]:
    """Map each rule in a small set whose removal makes the table monotone to the nearest rule that it contradicts.

    The result is empty if the table is monotone or far from monotone. If either of two rules could be the violation,
    both are included, unless exactly one was corrected by the user or has no support.
    """
    table = concept.lookup
    if not _MIN_RULES <= table.n_rules <= _MAX_RULES or len(concept.inputs) < 2 or table.choices is not None:
        return {}
    output_levels = (
        table.outputs if _has_known_order(hierarchy, concept) else compute_output_ranks(concept)[table.outputs]
    )
    columns = zip(map(hierarchy.__getitem__, concept.inputs), table.get_combinations().T, strict=True)
    ranks = [
        compute_input_ranks(len(n.values), c, output_levels, _has_known_order(hierarchy, n))[c] for n, c in columns
    ]
    rank_matrix = np.array(ranks, np.int16)
    conflict_matrix = output_levels[:, None] > output_levels
    for input_levels in rank_matrix:
        conflict_matrix &= input_levels[:, None] <= input_levels
    conflict_matrix |= conflict_matrix.T
    tie_breakers = 0.5 * table.get_flags("corrected") + (0.0 if table.support is None else 0.25 * (table.support == 0))
    conflict_counts = conflict_matrix.sum(1)
    violations: dict[int, int] = {}
    n_violations = 0
    while conflict_counts.any():
        if (n_violations := n_violations + 1) > _MAX_VIOLATION_FRACTION * table.n_rules:
            return {}
        rule = int((conflict_counts + tie_breakers).argmax())
        violations[rule] = other = _find_nearest_rule(rank_matrix, rule, np.flatnonzero(conflict_matrix[rule]))
        if conflict_counts[rule] == 1 and tie_breakers[other] == tie_breakers[rule]:
            violations[other] = rule
        conflict_counts -= conflict_matrix[rule]
        conflict_counts[rule] = conflict_matrix[rule] = conflict_matrix[:, rule] = False
    return violations


def _has_known_order(hierarchy: Hierarchy, node: Node) -> bool:
    """Return True if the values of `node` are intervals or an ordered DEXi scale, so their order is not inferred."""
    if isinstance(node, Feature) and node.cuts is not None:
        return not node.missing_is_value
    return hierarchy.get_scale_direction(node.name) != 0


def _find_nearest_rule(rank_matrix: Ints, rule: int, candidates: Ints) -> int:
    return int(candidates[np.abs(rank_matrix[:, candidates] - rank_matrix[:, [rule]]).sum(0).argmin()])
