"""Search for an exact description of one class as a disjunction of conjunctive rules (DNF).

Such rules share inputs freely, so no single move brings a tree closer to them. They need a separate search.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint, milp

from ...runtime.arrays import MISSING, Flags, Floats
from ..fitting.fitter import TableFitter
from ..objective.structure import ROOT, SoftConcept, Tree

_MAX_RULES, _MAX_CONDITIONS = 10, 4  # the root is exponential in the rules, and a rule's table in its conditions
_MAX_RULE_CELLS = 300
# Higher limits miss fewer covers, and are slower.
_MAX_SEARCH_ROWS, _BEAM_WIDTH, _MAX_POOL_SIZE, _SOLVER_NODE_LIMIT = 1000, 1000, 200, 50
_MIN_EVIDENCE_FRACTION = 0.5  # fraction of a rule's description length that its covered rows must provide as evidence
_NEGATION_PENALTY = 0.5  # nats, so that a cover with "is" conditions wins a tie with "is not"
_MAX_LENGTH_RATIO = 0.6  # of the rules' description length to that of the labels: longer covers may fit by chance


class RuleCover(NamedTuple):
    tree: Tree  # deterministic
    description_length: float  # of the rules, in nats


class _Condition(NamedTuple):
    feature: int
    value_mask: Flags  # the feature's values that satisfy the condition
    extra_length: float


def find_exact_cover(fitter: TableFitter, max_length: float) -> RuleCover | None:
    """Return the shortest rule set found that separates one of two classes without error, or None.

    Its description length must be below `max_length` (nats), and short enough to rule out a chance fit.
    """
    rows, labels = fitter.rows, np.unique(fitter.rows.y)
    if len(labels) != 2 or fitter.directions or not (conditions := _enumerate_conditions(fitter)):
        return None
    row_masks = np.array([condition.value_mask[rows.x[condition.feature]] for condition in conditions])
    length_limit = min(
        max_length, _MAX_LENGTH_RATIO * float(rows.target.compute_loss(np.bincount(rows.y, rows.weights)))
    )
    best_cover = None
    for label, other_label in (labels, labels[::-1]):
        rules = _find_shortest_cover(
            row_masks, rows.y == label, np.array([condition.extra_length for condition in conditions])
        )
        length = sum(_compute_rule_length(rule, len(row_masks)) for rule in rules) - math.lgamma(len(rules) + 1)
        if 1 < len(rules) <= _MAX_RULES and length < length_limit:
            tables = [_build_rule_table([conditions[index] for index in rule]) for rule in rules]
            if all(table.mass.size <= _MAX_RULE_CELLS for table in tables):
                tree = _build_disjunction_tree(tables, np.eye(rows.n_classes)[[other_label, label]])
                length_limit, best_cover = length, RuleCover(tree, length)
    return best_cover


def _enumerate_conditions(fitter: TableFitter) -> list[_Condition]:
    """Return a condition and its negation for each value or cut of every feature that has no missing values."""
    conditions = []
    for feature, encoding in enumerate(fitter.encodings):
        if (fitter.rows.x[feature] != MISSING).all():
            is_cut = encoding.is_ordered or encoding.size == 2
            value_masks = (
                np.tri(encoding.size - 1, encoding.size, dtype=bool) if is_cut else np.eye(encoding.size, dtype=bool)
            )
            conditions += [_Condition(feature, value_mask, 0.0) for value_mask in value_masks]
            conditions += [
                _Condition(feature, ~value_mask, 0.0 if is_cut else _NEGATION_PENALTY) for value_mask in value_masks
            ]
    return conditions


def _compute_rule_length(rule: tuple[int, ...], n_conditions: int) -> float:
    return math.log(math.comb(n_conditions, len(rule)))


def _find_pure_rules(row_masks: Flags, is_positive: Flags) -> list[tuple[int, ...]]:
    """Return conjunctions that cover many positive rows and no negative row, best first, by beam search.

    `row_masks` is (conditions, rows), and a conjunction is a sorted tuple of condition indices.
    """
    positive_fraction = is_positive.mean()
    if not 0 < positive_fraction < 1:
        return []
    positive_masks = row_masks[:, is_positive].astype(np.float32)
    negative_masks = row_masks[:, ~is_positive].astype(np.float32)
    beam, rule_scores = [tuple[int, ...]()], dict[tuple[int, ...], float]()
    covered_positives = np.ones((1, positive_masks.shape[1]), np.float32)
    covered_negatives = np.ones((1, negative_masks.shape[1]), np.float32)
    for size in range(1, _MAX_CONDITIONS + 1):
        true_positives, false_positives = covered_positives @ positive_masks.T, covered_negatives @ negative_masks.T
        length = math.log(max(1, math.comb(len(row_masks), size)))
        gains = true_positives * np.log(
            (true_positives + 1e-9) / (true_positives + false_positives + 1e-9) / positive_fraction + 1e-30
        )
        gains *= (true_positives * -math.log(positive_fraction) > _MIN_EVIDENCE_FRACTION * length) & (
            false_positives < covered_negatives.sum(1, keepdims=True)
        )
        for rule, index in _select_best_extensions(beam, gains * (false_positives == 0)).items():
            rule_scores[rule] = gains[index] - length
        extensions = _select_best_extensions(beam, gains * (false_positives > 0) * (size < _MAX_CONDITIONS))
        beam = list(extensions)
        beam_indices, condition_indices = np.array(list(extensions.values()), int).reshape(-1, 2).T
        covered_positives = covered_positives[beam_indices] * positive_masks[condition_indices]
        covered_negatives = covered_negatives[beam_indices] * negative_masks[condition_indices]
    return sorted(rule_scores, key=lambda rule: -rule_scores[rule])


def _select_best_extensions(beam: list[tuple[int, ...]], gains: Floats) -> dict[tuple[int, ...], tuple[int, int]]:
    """Map the best one-condition extensions of the rules in `beam` to their (rule, condition) indices in `gains`."""
    flat_indices = np.flatnonzero(gains > 0)
    best_indices = (
        divmod(index, gains.shape[1])
        for index in flat_indices[np.argsort(-gains.flat[flat_indices])[:_BEAM_WIDTH]].tolist()
    )
    return {
        tuple(sorted((*beam[beam_index], condition_index))): (beam_index, condition_index)
        for beam_index, condition_index in best_indices
    }


def _find_shortest_cover(row_masks: Flags, is_positive: Flags, extra_lengths: Floats) -> list[tuple[int, ...]]:
    """Return pure rules that cover all positive rows, by weighted set cover (MILP), or [] if none is found.

    `extra_lengths` holds each condition's additional description length in nats.
    """
    pool: dict[tuple[int, ...], Flags] = {}
    for rule in _find_pure_rules(row_masks[:, :_MAX_SEARCH_ROWS], is_positive[:_MAX_SEARCH_ROWS]):
        is_specialization = any(rule[:index] + rule[index + 1 :] in pool for index in range(len(rule)))
        if (
            len(pool) < _MAX_POOL_SIZE
            and not is_specialization
            and not (is_covered := np.logical_and.reduce(row_masks[list(rule)]))[~is_positive].any()
        ):
            pool[rule] = is_covered[is_positive]
    if not pool or not np.any(list(pool.values()), 0).all():
        return []
    lengths = [_compute_rule_length(rule, len(row_masks)) + extra_lengths[list(rule)].sum() for rule in pool]
    coverage_constraint = LinearConstraint(np.unique(np.transpose(list(pool.values())), axis=0).astype(float), lb=1)
    solution = milp(
        lengths, constraints=coverage_constraint, integrality=1, options={"node_limit": _SOLVER_NODE_LIMIT}
    ).x
    return [] if solution is None else [rule for rule, indicator in zip(pool, solution, strict=True) if indicator > 0.5]


def _build_rule_table(conditions: list[_Condition]) -> SoftConcept:
    feature_masks: dict[int, Flags] = {}
    for feature, value_mask, _ in conditions:
        feature_masks[feature] = value_mask & feature_masks.get(feature, True)
    is_satisfied = np.ones((), bool)
    for value_mask in feature_masks.values():
        is_satisfied = np.logical_and.outer(is_satisfied, value_mask)
    return SoftConcept(tuple(feature_masks), np.eye(2)[is_satisfied.astype(int)], np.ones(is_satisfied.shape))


def _build_disjunction_tree(rules: list[SoftConcept], class_distributions: Floats) -> Tree:
    """Return the OR of `rules`. `class_distributions` has a row for no rule holding, then one for any rule holding."""
    tree, shape = Tree({}), (2,) * len(rules)
    inputs = tuple(map(tree.add_concept, rules))
    tree.concepts[ROOT] = SoftConcept(inputs, class_distributions[np.indices(shape).max(0)], np.ones(shape))
    return tree
