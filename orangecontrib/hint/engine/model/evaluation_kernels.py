"""Kernels that evaluate tables row by row: direct lookup if all values are known, and marginalization otherwise."""

import math
from typing import NamedTuple

from ..runtime.arrays import MISSING, Codes, Flags, Floats, Ints
from ..runtime.jit import bare_kernel, inlined_subkernel, subkernel

# Missing features that reach a table by several paths are enumerated jointly, up to this many combinations.
# The occurrences of any further ones are treated as independent.
MAX_JOINT_COMBINATIONS = 128


class FlatHierarchy(NamedTuple):
    """The tables of a hierarchy as flat arrays. Each `*_start` holds per-node or per-concept offsets into one."""

    sizes: Ints
    value_start: Ints
    priors: Floats
    is_shared: Flags
    input_start: Ints
    inputs: Ints
    rule_start: Ints
    outputs: Codes
    row_start: Ints
    rows: Codes
    fallback_start: Ints
    fallbacks: Floats
    choice_start: Ints
    choice_probabilities: Floats  # flattened (rules, values), only for tables with open rules
    distributions: Floats
    scored_values: Ints  # indices into a belief vector of the values whose probabilities a sum reads


@bare_kernel
def look_up_rows(flat: FlatHierarchy, values: Codes, rules: Ints, probabilities: Floats, is_open: Flags) -> None:
    """Fill `values`, `rules` and `probabilities` for fully determined rows, and flag the other rows in `is_open`."""
    for row in range(len(values)):
        is_open[row] = not _look_up_row(flat, values[row], rules[row])
        for label in range(0 if is_open[row] else flat.distributions.shape[1]):
            probabilities[row, label] = flat.distributions[rules[row, rules.shape[1] - 1], label]


@bare_kernel
def marginalize_rows(
    flat: FlatHierarchy,
    rows: Ints,
    values: Codes,
    rules: Ints,
    probabilities: Floats,
    scored_probabilities: Floats,
    beliefs: Floats,
    counters: Codes,
) -> None:
    """Fill the same arrays and `scored_probabilities` for the undetermined `rows`, by marginalization.

    `beliefs` and `counters` are scratch buffers. This kernel is separate because it is slow to compile, and fully
    determined rows never need it.
    """
    n_features, n_concepts, n_classes = len(flat.is_shared), rules.shape[1], flat.distributions.shape[1]
    for row in rows:
        _compute_marginals(flat, values[row], beliefs, counters)
        for index in range(len(flat.scored_values)):
            scored_probabilities[row, index] = beliefs[0, flat.scored_values[index]]
        for concept in range(n_concepts):
            node = n_features + concept
            belief = beliefs[0, flat.value_start[node] : flat.value_start[node + 1]]
            best_value = _find_argmax(belief)
            if n_classes > 0 and concept == n_concepts - 1:
                for label in range(n_classes):
                    probabilities[row, label] = belief[label]
            elif _count_nonzero(belief) > 1:
                best_value = MISSING
            values[row, node] = best_value
            rules[row, concept] = _find_rule(flat, concept, values[row])


@subkernel
def _look_up_row(flat: FlatHierarchy, values: Codes, rules: Ints) -> bool:
    """Evaluate the tables on one row. Return False at a missing input, an unlisted combination or an open rule."""
    for concept in range(len(rules)):
        rule = _find_rule(flat, concept, values)
        if rule == MISSING:
            return False
        node, value = len(flat.is_shared) + concept, flat.outputs[flat.rule_start[concept] + rule]
        start = flat.choice_start[concept]
        if (
            start < flat.choice_start[concept + 1]
            and flat.choice_probabilities[start + rule * flat.sizes[node] + value] < 1
        ):
            return False
        rules[concept], values[node] = rule, value
    return True


@subkernel
def _find_rule(flat: FlatHierarchy, concept: int, values: Codes) -> int:
    """Return the rule for the input codes in `values`, or MISSING. Sparse tables use binary search."""
    first, end = flat.input_start[concept], flat.input_start[concept + 1]
    cell = 0
    for slot in range(first, end):
        child = flat.inputs[slot]
        if values[child] == MISSING:
            return MISSING
        cell = cell * flat.sizes[child] + values[child]
    if flat.fallback_start[concept] == flat.fallback_start[concept + 1]:
        return cell
    low, high = 0, flat.rule_start[concept + 1] - flat.rule_start[concept]
    while low < high:
        middle, difference = (low + high) // 2, 0
        row_offset = flat.row_start[concept] + middle * (end - first) - first
        for slot in range(first, end):
            difference = flat.rows[row_offset + slot] - values[flat.inputs[slot]]
            if difference != 0:
                break
        if difference == 0:
            return middle
        low, high = (middle + 1, high) if difference < 0 else (low, middle)
    return MISSING


@inlined_subkernel
def _compute_marginals(flat: FlatHierarchy, values: Codes, beliefs: Floats, counters: Codes) -> None:
    """Write each node's marginal distribution to `beliefs[0]`."""
    n_features, n_combinations = len(flat.is_shared), 1
    total, belief, codes, is_joint = beliefs[0], beliefs[1], counters[0], counters[1]
    for feature in range(n_features):
        n_extended = n_combinations * flat.sizes[feature]
        is_joint[feature] = (
            values[feature] == MISSING and flat.is_shared[feature] and n_extended <= MAX_JOINT_COMBINATIONS
        )
        if is_joint[feature]:
            n_combinations = n_extended
    for value in range(len(total)):
        total[value] = 0.0
    for combination in range(n_combinations):
        weight, remainder = 1.0, combination
        for feature in range(n_features):
            start, code = flat.value_start[feature], int(values[feature])
            if is_joint[feature]:
                remainder, code = remainder // flat.sizes[feature], remainder % flat.sizes[feature]
                weight *= flat.priors[start + code]
            codes[feature] = code
            for value in range(flat.sizes[feature]):
                belief[start + value] = flat.priors[start + value] if code == MISSING else 1.0 * (value == code)
        for concept in range(len(flat.sizes) - n_features):
            _infer_distribution(flat, concept, belief, codes, beliefs[2], counters[2])
        for value in range(len(total)):
            total[value] += weight * belief[value]


@inlined_subkernel
def _infer_distribution(
    flat: FlatHierarchy, concept: int, belief: Floats, codes: Codes, scores: Floats, cell: Codes
) -> None:
    """Compute the distribution of `concept` in `belief` from those of its inputs, assumed independent."""
    node = len(flat.is_shared) + concept
    result = belief[flat.value_start[node] : flat.value_start[node + 1]]
    for value in range(len(result)):
        result[value] = 0.0
    children = flat.inputs[flat.input_start[concept] : flat.input_start[concept + 1]]
    rule = _find_rule(flat, concept, codes)
    if rule != MISSING:
        _add_rule(flat, concept, rule, 1.0, result)
    elif flat.fallback_start[concept] == flat.fallback_start[concept + 1]:
        _add_dense_rules(flat, concept, children, belief, codes, cell, result)
    else:
        _add_sparse_rules(flat, concept, children, belief, codes, scores[: len(result)], result)
    codes[node] = _find_argmax(result) if _count_nonzero(result) == 1 else MISSING


@subkernel
def _add_dense_rules(
    flat: FlatHierarchy, concept: int, children: Ints, belief: Floats, codes: Codes, cell: Codes, result: Floats
) -> None:
    """Add each rule that matches the known `codes` to `result`, weighted by its probability."""
    for slot in range(len(children)):
        cell[slot] = 0 if codes[children[slot]] == MISSING else codes[children[slot]]
    carry = False
    while not carry:
        rule, weight = 0, 1.0
        for slot in range(len(children)):
            rule = rule * flat.sizes[children[slot]] + cell[slot]
            weight *= belief[flat.value_start[children[slot]] + cell[slot]]
        _add_rule(flat, concept, rule, weight, result)
        carry = True
        for slot in range(len(children)):
            if carry and codes[children[slot]] == MISSING:
                cell[slot] = (cell[slot] + 1) % flat.sizes[children[slot]]
                carry = cell[slot] == 0


@subkernel
def _add_sparse_rules(
    flat: FlatHierarchy, concept: int, children: Ints, belief: Floats, codes: Codes, scores: Floats, result: Floats
) -> None:
    """Add the listed rules to `result` by probability, and assign the remaining mass by the naive Bayes fallback."""
    unlisted_mass, is_open = 1.0, False
    for child in children:
        is_open |= codes[child] == MISSING
    for rule in range(flat.rule_start[concept + 1] - flat.rule_start[concept] if is_open else 0):
        weight, row_offset = 1.0, flat.row_start[concept] + rule * len(children)
        for slot in range(len(children)):
            weight *= belief[flat.value_start[children[slot]] + flat.rows[row_offset + slot]]
            if weight == 0.0:
                break
        if weight > 0.0:
            _add_rule(flat, concept, rule, weight, result)
            unlisted_mass -= weight
    if unlisted_mass < 1e-9:
        return
    _predict_naive_bayes(flat, concept, children, codes, scores)
    if is_open or _is_root(flat, concept):
        for value in range(len(result)):
            result[value] += unlisted_mass * scores[value]
    else:
        result[_find_argmax(scores)] = 1.0


@subkernel
def _predict_naive_bayes(flat: FlatHierarchy, concept: int, children: Ints, codes: Codes, scores: Floats) -> None:
    """Write the fallback's posterior given the known `codes` to `scores`."""
    for value in range(len(scores)):
        start, row_offset = flat.fallback_start[concept] + value, 1
        scores[value] = flat.fallbacks[start]
        for child in children:
            if codes[child] != MISSING:
                scores[value] += flat.fallbacks[start + (row_offset + codes[child]) * len(scores)]
            row_offset += flat.sizes[child]
    max_score, total = scores[_find_argmax(scores)], 0.0
    for value in range(len(scores)):
        scores[value] = math.exp(scores[value] - max_score)
        total += scores[value]
    for value in range(len(scores)):
        scores[value] /= total


@subkernel
def _add_rule(flat: FlatHierarchy, concept: int, rule: int, weight: float, result: Floats) -> None:
    if _is_root(flat, concept):
        for label in range(len(result)):
            result[label] += weight * flat.distributions[rule, label]
    elif flat.choice_start[concept] < flat.choice_start[concept + 1]:
        for value in range(len(result)):
            result[value] += weight * flat.choice_probabilities[flat.choice_start[concept] + rule * len(result) + value]
    else:
        result[flat.outputs[flat.rule_start[concept] + rule]] += weight


@subkernel
def _is_root(flat: FlatHierarchy, concept: int) -> bool:
    return flat.distributions.shape[1] > 0 and concept == len(flat.rule_start) - 2


@subkernel
def _find_argmax(belief: Floats) -> int:
    best_value = 0
    for value in range(len(belief)):
        if belief[value] > belief[best_value]:
            best_value = value
    return best_value


@subkernel
def _count_nonzero(belief: Floats) -> int:
    count = 0
    for probability in belief:
        count += probability > 0.0
    return count
