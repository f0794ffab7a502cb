"""Formula fitting by search: thresholded sums, and any form with a few exceptions."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from ...model.hierarchy import Concept, Hierarchy
from ...runtime.arrays import Ints, compute_offsets
from ..scales import compute_group_means, compute_input_ranks, compute_output_ranks
from .counts import minimize_negations
from .forms import Condition, Count, Extremum, Form, Match, ThresholdedSum
from .recognition import compute_extremum_levels, find_equal_label_pairs

MAX_EXCEPTIONS = 8
_RULES_PER_EXCEPTION = 8
# Cost of an exception in a rule without support. A supported one costs 1.
_UNSUPPORTED_EXCEPTION_WEIGHT = 0.3
# Complexity penalties for forms with free parameters, in units of exceptions.
_SUM_PENALTY, _MAPPING_PENALTY = 1.25, 1.0
_MAX_POINTS = 12
_MAX_WEIGHTINGS = 256
_MAX_SEARCH_ROUNDS = 6
_MAX_VALUES = 16


class FormulaFit(NamedTuple):
    form: Form
    predicted: Ints  # the formula's output for each rule
    penalty: float = 0.0


class _RankedTable:
    """A dense table whose outputs are ranked as levels from 0, with the rank and mean level of each input value."""

    def __init__(self, hierarchy: Hierarchy, concept: Concept) -> None:
        table, ranks = concept.lookup, compute_output_ranks(concept)
        self.inputs, self.shape, self.outputs = concept.inputs, table.shape, table.outputs
        self.labels = [hierarchy[name].values for name in concept.inputs]
        self.columns = table.get_combinations().T
        self.sorted_outputs = np.array(sorted(set(table.outputs.tolist()), key=ranks.__getitem__))
        self.scale = [concept.values[output] for output in self.sorted_outputs]
        self.output_levels = np.searchsorted(ranks[self.sorted_outputs], ranks[table.outputs])
        self.ranks, self.effects = [], []
        for codes, size in zip(self.columns, self.shape, strict=True):
            self.ranks.append(compute_input_ranks(size, codes, self.output_levels))
            self.effects.append(compute_group_means(codes, self.output_levels, np.ones(len(codes)), size).round(9))


def fit_best_formula(
    hierarchy: Hierarchy, concept: Concept, known_forms: Mapping[str, Form]
) -> tuple[Form, tuple[int, ...]] | None:
    """Return the lowest-cost form for a dense table and the indices of the rules that it gets wrong.

    For concepts without an exact form in `known_forms`. Return None if no form has few enough exceptions.
    """
    if len(concept.inputs) < 2 or max(*concept.lookup.shape, concept.lookup.n_values) > _MAX_VALUES:
        return None
    table, support = _RankedTable(hierarchy, concept), concept.table.support
    exception_weights = (
        np.ones(len(table.outputs)) if support is None else np.where(support > 0, 1, _UNSUPPORTED_EXCEPTION_WEIGHT)
    )
    candidates, sum_fit = [], _fit_thresholded_sum(table)
    can_fit_mapping = bool((sum_fit.predicted != table.outputs).any())  # no mapping can beat an exact sum
    for form, predicted, penalty in [
        *_iter_equality_fits(hierarchy, table),
        *_iter_count_fits(table),
        *_iter_extremum_fits(table, can_fit_mapping),
        sum_fit,
    ]:
        mismatches = np.flatnonzero(predicted != table.outputs)
        cost = exception_weights[mismatches].sum()
        is_close = len(mismatches) <= MAX_EXCEPTIONS and cost * (1 + penalty) * _RULES_PER_EXCEPTION <= len(predicted)
        if is_close and len(set(predicted.tolist())) == len(table.sorted_outputs):
            candidates.append((cost + penalty, form, tuple(mismatches.tolist())))
    if not candidates:
        return None
    _, form, exceptions = min(candidates, key=lambda candidate: candidate[0])
    return minimize_negations(form, hierarchy, known_forms) if isinstance(form, Count) else form, exceptions


def _compute_group_modes(groups: Ints, outputs: Ints) -> Ints:
    counts = np.zeros((groups.max() + 1, outputs.max() + 1), int)
    np.add.at(counts, (groups, outputs), 1)
    return counts.argmax(1)


def _iter_equality_fits(hierarchy: Hierarchy, table: _RankedTable) -> Iterator[FormulaFit]:
    if len(table.inputs) == 2 and len(pairs := find_equal_label_pairs(hierarchy, table.inputs)) > 2:
        is_equal = np.zeros(table.shape, int)
        is_equal[tuple(zip(*pairs, strict=True))] = 1
        outputs = _compute_group_modes(is_equal.ravel(), table.outputs)
        yield FormulaFit(Match(table.inputs, pairs, int(outputs[1]), int(outputs[0])), outputs[is_equal.ravel()])


def _iter_count_fits(table: _RankedTable) -> Iterator[FormulaFit]:
    """Yield counts that split each input at the largest gap in its effects, or by code if they cancel, as in xor."""
    splits = []
    for effects in table.effects:
        sorted_effects = np.sort(effects)
        is_flat = sorted_effects[0] == sorted_effects[-1]
        splits.append(
            np.arange(len(effects)) > 0 if is_flat else effects > sorted_effects[np.diff(sorted_effects).argmax()]
        )
    for masks in (splits, [np.arange(2) > 0] * len(splits)) if set(table.shape) == {2} else (splits,):
        conditions = tuple(
            Condition(name, tuple(np.flatnonzero(mask).tolist()), tuple(np.flatnonzero(~mask).tolist()))
            for name, mask in zip(table.inputs, masks, strict=True)
        )
        if all(condition.values for condition in conditions):
            totals = np.sum([mask[codes] for mask, codes in zip(masks, table.columns, strict=True)], axis=0)
            outputs = _compute_group_modes(totals, table.outputs)
            yield FormulaFit(
                Count(conditions, tuple(outputs.tolist())), outputs[totals], _MAPPING_PENALTY * (max(table.shape) > 2)
            )


def _iter_extremum_fits(table: _RankedTable, can_fit_mapping: bool) -> Iterator[FormulaFit]:
    """Yield min and max fits, whose input levels are fitted if `can_fit_mapping`, or matched by label."""
    level_by_label = {label: level for level, label in enumerate(table.scale)}
    for is_max in (False, True) if len(level_by_label) > 2 else ():
        candidates = [(_fit_levels(table, is_max), _MAPPING_PENALTY)] if can_fit_mapping else []
        if all(label in level_by_label for labels in table.labels for label in labels):
            candidates.append(([np.array([level_by_label[label] for label in labels]) for labels in table.labels], 0.0))
        for levels, penalty in candidates:
            sizes = [len(set(input_levels)) for input_levels in levels]
            if min(sizes) > 1 and max(sizes) == len(level_by_label):
                rule_levels = np.array(
                    [input_levels[codes] for input_levels, codes in zip(levels, table.columns, strict=True)]
                )
                levels_by_input = {
                    name: tuple(input_levels.tolist()) for name, input_levels in zip(table.inputs, levels, strict=True)
                }
                form = Extremum(is_max, levels_by_input, tuple(table.sorted_outputs.tolist()))
                yield FormulaFit(
                    form, table.sorted_outputs[rule_levels.max(0) if is_max else rule_levels.min(0)], penalty
                )


def _fit_levels(table: _RankedTable, is_max: bool) -> list[Ints]:
    """Fit each input value's level by coordinate ascent, starting from the levels of an exact min or max."""
    n_levels = len(table.sorted_outputs)
    combine, neutral = (np.maximum, 0) if is_max else (np.minimum, n_levels - 1)
    levels = [
        np.array(input_levels)
        for input_levels in compute_extremum_levels(table.output_levels.reshape(table.shape), is_max)
    ]
    for slot in [*range(len(levels))] * 2:
        rule_levels = np.array([input_levels[codes] for input_levels, codes in zip(levels, table.columns, strict=True)])
        rule_levels[slot] = neutral
        hits = combine(combine.reduce(rule_levels), np.arange(n_levels)[:, None]) == table.output_levels
        scores = hits.astype(int) @ np.eye(table.shape[slot])[table.columns[slot]]
        scores[levels[slot], np.arange(table.shape[slot])] += 0.5
        levels[slot] = scores.argmax(0)
    return levels


def _fit_thresholded_sum(table: _RankedTable) -> FormulaFit:
    """Try small integer multiples of the values' ranks and rounded effects, then hill-climb by single points."""
    starts = compute_offsets(table.shape)
    value_indices = table.columns + starts[:-1, None]
    input_indices = np.repeat(np.arange(len(table.shape)), table.shape)
    effects = np.concatenate([input_values - input_values.min() for input_values in table.effects])
    steps = np.concatenate([np.unique(input_values, return_inverse=True)[1] for input_values in table.effects])
    input_weightings = np.array(list(islice(product(range(1, 5), repeat=len(table.shape)), _MAX_WEIGHTINGS)))
    weightings = input_weightings[:, input_indices]
    scales = np.arange(1, _MAX_POINTS + 1)[:, None] / max(effects.max(), 1e-9)
    candidates = np.vstack([weightings * np.concatenate(table.ranks), weightings * steps, np.rint(scales * effects)])
    moves = np.vstack([np.zeros(len(input_indices)), np.eye(len(input_indices)), -np.eye(len(input_indices))])
    candidates, max_hits = candidates[np.argsort(candidates.sum(1), kind="stable")], -1.0
    for _ in range(_MAX_SEARCH_ROUNDS):
        totals = candidates.astype(np.int16)[:, value_indices].sum(1)
        best_hits, cumulative_hits = _compute_max_hits(totals, table.output_levels, len(table.sorted_outputs))
        best_index = int(best_hits[-1, :, -1].argmax())
        if best_hits[-1, best_index, -1] <= max_hits:
            break
        points = candidates[best_index].astype(int)
        cuts = _find_cuts(best_hits[:, best_index], cumulative_hits[:, best_index])
        max_hits = best_hits[-1, best_index, -1]
        if not 0 < len(table.output_levels) - max_hits <= 2 * MAX_EXCEPTIONS:
            break
        candidates = np.maximum(points + moves, 0)
    points_by_input = {
        name: tuple(input_values.tolist())
        for name, input_values in zip(table.inputs, np.split(points, starts[1:-1]), strict=True)
    }
    output_levels = np.searchsorted(cuts, points[value_indices].sum(0), side="right")
    return FormulaFit(
        ThresholdedSum(points_by_input, cuts, tuple(table.sorted_outputs.tolist())),
        table.sorted_outputs[output_levels],
        _SUM_PENALTY,
    )


def _compute_max_hits(totals: Ints, output_levels: Ints, n_levels: int) -> tuple[Ints, Ints]:
    """Maximize the number of correct rules over all thresholds on `totals`, by dynamic programming.

    Both results have shape (levels, candidates, t). `best_hits[h, c, t]` is the maximum for rules with totals below t
    and levels up to h. `cumulative_hits[h, c, t]` counts the rules of level h with totals below t.
    """
    n_candidates, n_totals = len(totals), int(totals.max()) + 2
    cells = (output_levels * n_candidates + np.arange(n_candidates)[:, None]) * n_totals + totals + 1
    counts = np.bincount(cells.ravel(), minlength=n_levels * n_candidates * n_totals)
    cumulative_hits = counts.reshape(n_levels, n_candidates, n_totals).cumsum(2)
    best_hits = cumulative_hits.copy()
    for level in range(1, n_levels):
        best_hits[level] += np.maximum.accumulate(best_hits[level - 1] - cumulative_hits[level], axis=1)
    return best_hits, cumulative_hits


def _find_cuts(best_hits: Ints, cumulative_hits: Ints) -> tuple[int, ...]:
    """Backtrack through one candidate's arrays from `_compute_max_hits` to recover the optimal thresholds."""
    cuts = [best_hits.shape[1] - 1]
    for level in range(len(best_hits) - 1, 0, -1):
        gains = (best_hits[level - 1] - cumulative_hits[level])[: cuts[0] + 1]
        cuts.insert(0, len(gains) - 1 - int(gains[::-1].argmax()))
    return tuple(cuts[:-1])
