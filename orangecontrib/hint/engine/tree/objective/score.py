"""The score of a tree, in nats: its log likelihood, less the penalties of its tables and of its structure.

`likelihood` computes the first term, and `table_prior` the parts of the second. doc/method.md has the formula.
"""

import math
from collections.abc import Mapping

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import inlined_subkernel, subkernel
from .likelihood import END_INPUT, FIRST_INPUT, N_CELLS, PRIOR_OFFSET, SIZE, TABLE_OFFSET, EMBuffers
from .packing import COUNTS, NOISY_PROBABILITIES, PRIOR_MEAN, PROBABILITIES
from .structure import ROOT, Tree
from .table_prior import compute_cell_cost, fit_prior, has_direction

# A higher weight or price gives smaller trees, and stops the search before the weaker inputs are in.
PRIOR_WEIGHT = 0.43  # share of the cost of each table's prior that is charged
MONOTONE_PRIOR_WEIGHT = 0.28  # the same where an input has a direction, which leaves less room to fit noise
SELECTION_WEIGHT = 0.3  # share of the nats that it takes to say which features go where
REUSE_WEIGHT = 1.5  # how many times over a second use of a feature pays for naming it
CONCEPT_PENALTY, FIRST_CONCEPT_PENALTY = 0.4, 1.5  # nats a concept; and for having any, where one plain sum might do
RULE_PENALTY, HALF_PENALTY_CELLS = (
    0.08,
    100,
)  # nats a rule; half of it in a table of this size, or a wide sum would be split up
# People write balanced trees, whose concepts have about three values.
DEPTH_PENALTY, VALUE_PENALTY, TYPICAL_N_VALUES = (
    0.8,
    0.5,
    3,
)  # nats for the log of the features below, and a value more or less
DIRECTION_DISCOUNT = 0.5  # on those three if all the features have a direction, which leaves fewer trees to pick from
# Data that a table wrote has no noise at all, which is likelier than any one small rate of it.
NOISE_PENALTY, HALF_PENALTY_LOSS = 12.0, 6.0  # nats for having noise, and the loss at which half of that is charged
ROWS_PER_NOISE_NAT = 30  # a short table pays less, since it is easily learned by heart


def compute_structure_penalty(
    tree: Tree, n_columns: int, n_features: int, selection_bias: float, directions: Mapping[int, int]
) -> float:
    """`n_features` of the `n_columns` are searched. `selection_bias` is that of the codings that the tree reads."""
    feature_uses = tree.get_features()
    n_used_features = len(set(feature_uses))
    selection_cost = math.log(math.comb(n_columns, n_used_features)) + len(feature_uses) * math.log(len(tree.concepts))
    reuse_cost = REUSE_WEIGHT * (len(feature_uses) - n_used_features) * math.log(n_features + 1)
    size_cost = SELECTION_WEIGHT * selection_cost + CONCEPT_PENALTY * len(tree.concepts)
    shape_cost, n_leaves = FIRST_CONCEPT_PENALTY * (len(tree.concepts) > 1), dict[int, int]()
    for key in tree.get_topological_order():
        concept = tree.concepts[key]
        n_leaves[key] = sum(n_leaves.get(child, 1) for child in concept.inputs)
        size_cost += RULE_PENALTY * concept.mass.size / (1 + concept.mass.size / HALF_PENALTY_CELLS)
        if key != ROOT:
            shape_cost += DEPTH_PENALTY * math.log(max(1, n_leaves[key] - 1)) + VALUE_PENALTY * abs(
                concept.size - TYPICAL_N_VALUES
            )
    discount = DIRECTION_DISCOUNT * len(directions.keys() & feature_uses) / max(n_used_features, 1)
    return (1 - discount) * size_cost + SELECTION_WEIGHT * reuse_cost + shape_cost + selection_bias


@inlined_subkernel
def compute_table_penalty(concepts: Ints, inputs: Ints, entries: Floats, priors: Floats, buffers: EMBuffers) -> float:
    """Each table's prior is first refitted to its expected counts."""
    cost = 0.0
    for index in range(len(concepts)):
        concept = concepts[index]
        table_slice = slice(concept[TABLE_OFFSET], concept[TABLE_OFFSET] + concept[N_CELLS] * concept[SIZE])
        prior = priors[
            concept[PRIOR_OFFSET] : concepts[index + 1, PRIOR_OFFSET] if index + 1 < len(concepts) else len(priors)
        ]
        concept_inputs, counts, prior_mean = (
            inputs[concept[FIRST_INPUT] : concept[END_INPUT]],
            entries[COUNTS],
            entries[PRIOR_MEAN],
        )
        cost += (MONOTONE_PRIOR_WEIGHT if has_direction(concept_inputs) else PRIOR_WEIGHT) * fit_prior(
            concept_inputs,
            concept[SIZE],
            counts[table_slice],
            prior,
            prior_mean[table_slice],
            buffers.prior_workspace,
            buffers.weight_indices,
        )
        cost += compute_cell_cost(
            concept[SIZE], counts[table_slice], entries[PROBABILITIES][table_slice], prior_mean[table_slice]
        )
    return cost


@subkernel
def compute_noise_penalty(log_likelihood: float, total_weight: float) -> float:
    """`weight` is that of all the rows."""
    return min(NOISE_PENALTY, total_weight / ROWS_PER_NOISE_NAT) * log_likelihood / (log_likelihood - HALF_PENALTY_LOSS)


@subkernel
def add_label_noise(root: Ints, entries: Floats, noise: float) -> None:
    """One rate of random classes above the root, so that its cells need not each pay for noise."""
    for entry in range(entries.shape[1]):
        probability = entries[PROBABILITIES, entry]
        entries[NOISY_PROBABILITIES, entry] = (
            probability if entry < root[TABLE_OFFSET] else probability + noise * (1 / root[SIZE] - probability)
        )
