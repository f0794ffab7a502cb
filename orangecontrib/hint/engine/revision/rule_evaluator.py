"""The effect on the log likelihood of changing one rule's output, for all rules and values at once."""

from typing import NamedTuple

import numpy as np

from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Floats, Ints
from .training_rows import ImputedRows

_MIN_NOISE_RATE, _MAX_NOISE_RATE = 0.01, 0.4  # lower gives one row too much influence, higher gives all rows too little


class RuleStatistics(NamedTuple):
    """The effects of setting each rule of one table to each value, as arrays of shape (rules, values)."""

    gain: Floats  # in log likelihood
    net_weight: Floats  # the weight of the rows that become correct, minus that of the rows that become incorrect
    affected_weight: Floats  # the sum of those two weights


class RowEffects(NamedTuple):
    """One table's (row, rule, value) triples for which setting the rule to the value changes the row's correctness."""

    flat_indices: Ints  # rule * n_values + value
    rows: Ints
    gains: Floats  # in log likelihood
    signed_weights: Floats  # row weight times the change in its correct fraction


class RuleEvaluator:
    """The values of all nodes on the imputed cases, updated incrementally as rules change.

    The noise model: a row's class is the root's output, or with the noise rate any other class, uniformly.
    """

    def __init__(self, hierarchy: Hierarchy, imputed_rows: ImputedRows) -> None:
        self.imputed_rows, self.n_features = imputed_rows, len(hierarchy.features)
        self.sizes = [len(node.values) for node in hierarchy.nodes]
        self.inputs = [[hierarchy.positions[name] for name in concept.inputs] for concept in hierarchy.concepts]
        self.outputs = [concept.lookup.outputs.astype(np.intp) for concept in hierarchy.concepts]
        self.values: list[Ints] = [*imputed_rows.x.astype(np.intp), *self.outputs]
        self.rule_indices: list[Ints] = list(self.outputs)
        self._parents: list[list[tuple[int, int]]] = [[] for _ in self.sizes]  # per node: (table index, stride)
        for table_index, inputs in enumerate(self.inputs):
            stride = 1
            for child in reversed(inputs):
                self._parents[child].append((table_index, stride))
                stride *= self.sizes[child]
            self._evaluate_table(table_index)
        self._y, self._case_indices = imputed_rows.y[imputed_rows.rows], np.arange(len(imputed_rows.rows))

    @property
    def correct_fractions(self) -> Floats:
        """The fraction of each row's cases that are classified correctly, with shape (rows,)."""
        return np.bincount(self.imputed_rows.rows, (self.values[-1] == self._y) * self.imputed_rows.case_fractions)

    def estimate_noise_rate(self) -> float:
        """Return the Laplace-smoothed, clipped error rate. A row counts as an error only if all its cases are wrong."""
        weights = self.imputed_rows.weights
        return float(
            np.clip(
                (weights @ (self.correct_fractions == 0) + 1) / (weights.sum() + 2), _MIN_NOISE_RATE, _MAX_NOISE_RATE
            )
        )

    def compute_odds(self, noise_rate: float) -> float:
        """Return the ratio of the probability of the predicted class to that of any single other class."""
        return (1 - noise_rate) / noise_rate * max(1, self.sizes[-1] - 1)

    def compute_log_likelihood(self, odds: float) -> float:
        """Return the weighted log likelihood, up to an additive constant that depends on `odds`."""
        return float(self.imputed_rows.weights @ np.log1p((odds - 1) * self.correct_fractions))

    def set_outputs(self, table_index: int, rules: Ints | int, values: Ints | int) -> None:
        """Set `rules` of table `table_index` to `values`, and re-evaluate it and its ancestors."""
        self.outputs[table_index][rules] = values
        stale = {table_index}
        for later_index in range(table_index, len(self.inputs)):
            if later_index in stale:
                self._evaluate_table(later_index)
                stale.update(parent for parent, _ in self._parents[self.n_features + later_index])

    def compute_rule_statistics(self, odds: float) -> list[RuleStatistics]:
        """Return each table's row effects, summed by rule and value."""
        statistics = []
        for outputs, size, effects in zip(
            self.outputs, self.sizes[self.n_features :], self.compute_row_effects(odds), strict=True
        ):
            arrays = effects.gains, effects.signed_weights, np.abs(effects.signed_weights)
            statistics.append(
                RuleStatistics(
                    *(np.bincount(effects.flat_indices, p, len(outputs) * size).reshape(-1, size) for p in arrays)
                )
            )
        return statistics

    def compute_row_effects(self, odds: float) -> list[RowEffects]:
        """Return each table's row effects, computed in one pass from the root down."""
        hits: dict[int, Floats] = {}  # (values, cases): 1 if the case is correct when the table outputs that value
        for table_index in reversed(range(len(self.inputs))):
            node = self.n_features + table_index
            values = np.arange(self.sizes[node])[:, None]
            if len(self._parents[node]) == 1:
                ((parent, stride),) = self._parents[node]
                outputs = self.outputs[parent][self.rule_indices[parent] + (values - self.values[node]) * stride]
                hits[table_index] = hits[parent][outputs, self._case_indices]
            else:
                hits[table_index] = (self._evaluate_counterfactual(table_index, values) == self._y).astype(np.int8)
        is_correct, correct_fractions = (self.values[-1] == self._y).astype(np.int8), self.correct_fractions
        return [
            self._aggregate_effects(table_index, hits[table_index] - is_correct, correct_fractions, odds)
            for table_index in range(len(self.inputs))
        ]

    def _aggregate_effects(self, table_index: int, changes: Ints, correct_fractions: Floats, odds: float) -> RowEffects:
        """Convert `changes`, the (values, cases) differences in correctness, to effects per row."""
        imputed_rows = self.imputed_rows
        values, case_indices = np.nonzero(changes)
        flat_indices = self.rule_indices[table_index][case_indices] * len(changes) + values
        rows = imputed_rows.rows[case_indices]
        signed_weights = changes[values, case_indices] * imputed_rows.case_fractions[case_indices]
        if not imputed_rows.are_complete:  # the cases of one row that use one rule change together
            pairs, inverse = np.unique(flat_indices * len(correct_fractions) + rows, return_inverse=True)
            flat_indices, rows = np.divmod(pairs, len(correct_fractions))
            signed_weights = np.bincount(inverse, signed_weights)
        gains = np.log1p((odds - 1) * signed_weights / (1 + (odds - 1) * correct_fractions[rows]))
        return RowEffects(
            flat_indices, rows, gains * imputed_rows.weights[rows], signed_weights * imputed_rows.weights[rows]
        )

    def _evaluate_counterfactual(self, table_index: int, forced_values: Ints) -> Ints:
        """Return the root's (values, cases) outputs with table `table_index` forced to each of `forced_values`."""
        values = dict(enumerate(self.values)) | {self.n_features + table_index: forced_values}
        for later_index in range(table_index + 1, len(self.inputs)):
            if any(values[child].ndim > 1 for child in self.inputs[later_index]):
                rule_indices = self._compute_rule_indices(later_index, values)
                values[self.n_features + later_index] = self.outputs[later_index][rule_indices]
        return values[len(self.values) - 1]

    def _evaluate_table(self, table_index: int) -> None:
        self.rule_indices[table_index] = self._compute_rule_indices(table_index, self.values)
        self.values[self.n_features + table_index] = self.outputs[table_index][self.rule_indices[table_index]]

    def _compute_rule_indices(self, table_index: int, values: list[Ints] | dict[int, Ints]) -> Ints:
        rule_indices = np.zeros(len(self.imputed_rows.rows), np.intp)
        for child in self.inputs[table_index]:
            rule_indices = rule_indices * self.sizes[child] + values[child]
        return rule_indices
