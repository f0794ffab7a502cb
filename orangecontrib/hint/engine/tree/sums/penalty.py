"""Structure penalties of a sum tree, in nats. They only guide this stage; the table score selects the final tree."""

import math
from typing import NamedTuple

from .likelihood import DIRECTION, SIZE
from .structure import ROOT_NODE, SumTree

# Higher penalties give smaller trees, and stop the search before the weaker inputs are added.
_REUSE_PENALTY = 5.0  # per repeated use of a feature
_ORDER_WEIGHT = 0.35  # weight of the nats that encode the order of an unconstrained feature's values
# Expert-written trees are balanced, and their tables have a few dozen rules and about three values.
_DEPTH_PENALTY = 1.2  # per unit of the log of the number of features below a concept
_TYPICAL_N_CELLS, _WIDTH_PENALTY = 36, 2.5  # the penalty is per unit of log(cells / _TYPICAL_N_CELLS), if positive
_TYPICAL_N_VALUES = 3

# While much loss is unexplained, misplaced cuts gain by chance and then block the correct ones.
_OPTIMISM_PER_CONCEPT, _OPTIMISM_PER_CUT = 13.0, 1.5
_HALF_OPTIMISM_LOSS = 250.0  # loss at which half of the optimism is charged, in nats


class PenaltyWeights(NamedTuple):
    weight_cost: float  # weight of the cost of the input weights, which overlaps with the other penalties
    table_cost: float  # weight of the log of the number of tables that a sum can represent
    concept_bonus: float  # nats per concept
    fewer_values: float  # nats per value below _TYPICAL_N_VALUES
    more_values: float  # nats per value above _TYPICAL_N_VALUES


#: Small concepts are cheap, so they can serve as intermediate steps towards the correct ones.
EXPLORATORY_PENALTIES = PenaltyWeights(0.3, 0.2, 2.5, 0.7, 0.7)
#: Closer to the frequencies in expert-written models. The search ends with fewer concepts that have more values.
CONSERVATIVE_PENALTIES = PenaltyWeights(0.7, 0.1, 1.2, 1.5, 0.5)


def compute_size_penalty(tree: SumTree, total_weight: float, penalty_weights: PenaltyWeights) -> float:
    """Return the penalty for the size and shape of `tree`. `total_weight` is the sum of the row weights."""
    sizes, directions = tree.nodes[:, SIZE].tolist(), tree.nodes[:, DIRECTION].tolist()
    penalty = _REUSE_PENALTY * (len(tree.features) - len(set(tree.features.values())))
    penalty += _ORDER_WEIGHT * sum(math.lgamma(sizes[node] + 1) for node in tree.features if not directions[node])
    n_leaves: dict[int, int] = {}
    for concept in filter(tree.children.__contains__, tree.get_topological_order()):
        children = tree.children[concept]
        n_leaves[concept] = sum(n_leaves.get(child, 1) for child in children)
        penalty += _DEPTH_PENALTY * math.log(max(1, n_leaves[concept] - 1)) * (concept != ROOT_NODE)
        input_sizes = [sizes[child] for child in children]
        n_cells, n_parameters = math.prod(input_sizes), max(1, sum(input_sizes) - len(input_sizes) + sizes[concept] - 2)
        n_occupied_cells = 1 / (1 / n_cells + 1 / total_weight)
        penalty += (
            penalty_weights.table_cost * n_parameters * math.log1p(n_occupied_cells / n_parameters)
            - penalty_weights.concept_bonus
        )
        penalty += _WIDTH_PENALTY * max(0.0, math.log(n_cells) - math.log(_TYPICAL_N_CELLS))
        n_extra_values = (sizes[concept] - _TYPICAL_N_VALUES) * (concept != ROOT_NODE)
        penalty += max(penalty_weights.more_values * n_extra_values, -penalty_weights.fewer_values * n_extra_values)
    return penalty


def compute_optimism_penalty(tree: SumTree, n_inner_cuts: int) -> float:
    """Return the expected chance gain of the inner concepts and their `n_inner_cuts`. It grows with the loss."""
    fraction = tree.log_likelihood / (tree.log_likelihood - _HALF_OPTIMISM_LOSS)
    return (_OPTIMISM_PER_CONCEPT * (len(tree.children) - 1) + _OPTIMISM_PER_CUT * n_inner_cuts) * fraction
