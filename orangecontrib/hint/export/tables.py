"""Formulas for the output distributions of tables, marginalized over missing inputs."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from ..engine.data.feature import Feature
from ..engine.model.costs import TIE_TOLERANCE
from ..engine.model.hierarchy import Concept, Hierarchy
from ..engine.runtime.arrays import Codes, Floats
from .formulas import Formula, FormulaBuilder
from .inputs import InputFormulas
from .shared_inputs import iter_joint_cases


def build_expectations(
    builder: FormulaBuilder,
    input_formulas: InputFormulas,
    hierarchy: Hierarchy,
    concept: Concept,
    output_values: Floats,
) -> list[Formula]:
    """Return the expectation of each column of `output_values`, which has one row per value of `concept`.

    As in the evaluator, missing features that reach a table by several paths are marginalized jointly.
    """
    cases = []
    for probability, codes, is_row_duplicated in iter_joint_cases(builder, input_formulas, hierarchy, concept):
        means = _TableFormulas(builder, input_formulas, hierarchy, codes).build_means(concept, output_values)
        weighted_means = [builder.define_step("in a case", builder.make_product(probability, mean)) for mean in means]
        cases.append(
            [
                builder.define_step("in all cases", builder.make_call("sum_over_cases", weighted_mean))
                if is_row_duplicated
                else weighted_mean
                for weighted_mean in weighted_means
            ]
        )
    return [builder.make_sum(column) for column in zip(*cases, strict=True)]


def build_softmax(builder: FormulaBuilder, scores: Sequence[Formula]) -> list[Formula]:
    max_score = builder.make_max(scores)
    exponentials = [
        builder.define_step(
            "odds", builder.make_exp(builder.make_difference(builder.define_step("score", score), max_score))
        )
        for score in scores
    ]
    total = builder.define_step("all odds", builder.make_sum(exponentials))
    return [
        builder.define_step("share", builder.make_call("divide", exponential, total)) for exponential in exponentials
    ]


def build_argmax(builder: FormulaBuilder, scores: Sequence[Formula]) -> Formula:
    """Return the index of the first of `scores` that is within `TIE_TOLERANCE` of the maximum."""
    threshold = builder.define_step("to reach", builder.make_difference(builder.make_max(scores), TIE_TOLERANCE))
    best_index: Formula = len(scores) - 1.0
    for index in reversed(range(len(scores) - 1)):
        best_index = builder.make_if("less", scores[index], threshold, best_index, float(index))
    return builder.define_step("winner", best_index)


class _TableFormulas:
    """A builder of table formulas for one joint case, in which `fixed_codes` overrides the codes of features."""

    def __init__(
        self,
        builder: FormulaBuilder,
        input_formulas: InputFormulas,
        hierarchy: Hierarchy,
        fixed_codes: Mapping[str, Formula],
    ) -> None:
        self.builder = builder
        self.input_formulas = input_formulas
        self.hierarchy = hierarchy
        self.fixed_codes = fixed_codes
        self.get_probabilities = cache(self._build_probabilities)

    def build_means(self, concept: Concept, output_values: Floats) -> list[Formula]:
        """Return the expectation of each column of `output_values`, assuming independent inputs of `concept`."""
        table = concept.lookup
        rule_means = (
            table.choice_probabilities if table.distributions is None else table.distributions
        ) @ output_values
        if table.rows is not None:
            fallback, builder = self._build_fallback_probabilities(concept), self.builder
            return [
                builder.make_sum(
                    [
                        self._build_sparse_mean(concept.inputs, table.rows, rule_values),
                        *map(builder.make_product, fallback, column.tolist()),
                    ]
                )
                for rule_values, column in zip(rule_means.T, output_values.T, strict=True)
            ]
        # The free feature with the most values goes last, where a single lookup replaces a sum over its values.
        order = sorted(
            range(len(table.shape)), key=lambda s: table.shape[s] * bool(self._get_free_feature(concept.inputs[s]))
        )
        names = [concept.inputs[axis] for axis in order]
        return [
            self._build_dense_mean(names, rule_values.reshape(table.shape).transpose(order))
            for rule_values in rule_means.T
        ]

    def _get_free_feature(self, name: str) -> Feature | None:
        """Return node `name` if it is a feature whose code is not constant in this case; otherwise None."""
        node = self.hierarchy[name]
        return node if isinstance(node, Feature) and not isinstance(self.fixed_codes.get(name), float) else None

    def _get_code(self, feature: Feature) -> Formula:
        return self.fixed_codes.get(feature.name, self.input_formulas.build_code(feature))

    def _build_probabilities(self, name: str) -> list[Formula]:
        """Return the probability of each value of node `name`. A missing feature has its training proportions."""
        node, builder = self.hierarchy[name], self.builder
        probabilities: list[Formula]
        if isinstance(node, Concept):
            probabilities = self.build_means(node, np.eye(len(node.values)))
        else:
            code, missing_code = self._get_code(node), float(len(node.values))
            probabilities = [
                builder.make_if(
                    "equal",
                    code,
                    float(value),
                    1.0,
                    builder.make_if("equal", code, missing_code, float(proportion), 0.0),
                )
                for value, proportion in enumerate(node.proportions)
            ]
        return [
            builder.define_step(f"{name} is {label}", probability)
            for label, probability in zip(node.values, probabilities, strict=True)
        ]

    def _build_dense_mean(self, names: Sequence[str], grid: Floats) -> Formula:
        """Return the expectation of `grid`, whose axes are the nodes `names`. Equal slices share one term."""
        builder = self.builder
        if (grid == grid.flat[0]).all():
            return float(grid.flat[0])
        if len(names) == 1 and (feature := self._get_free_feature(names[0])):
            return builder.make_lookup(self._get_code(feature), [*grid.tolist(), float(grid @ feature.proportions)])
        values_by_slice: dict[bytes, list[int]] = {}
        for value, subgrid in enumerate(grid):
            values_by_slice.setdefault(subgrid.tobytes(), []).append(value)
        if len(values_by_slice) == 1:
            return self._build_dense_mean(names[1:], grid[0])
        probabilities = [
            (builder.make_sum(self.get_probabilities(names[0])[v] for v in values), values[0])
            for values in values_by_slice.values()
        ]
        return builder.make_sum(
            builder.make_product(probability, self._build_dense_mean(names[1:], grid[v]))
            for probability, v in probabilities
            if probability != 0
        )

    def _build_sparse_mean(self, names: Sequence[str], rows: Codes, rule_values: Floats) -> Formula:
        """Return the sum of `rule_values`, weighted by the probabilities of their input combinations `rows`."""
        probabilities = [self.get_probabilities(name) for name in names]
        return self.builder.make_sum(
            self.builder.make_product(
                rule_value, *(distribution[value] for distribution, value in zip(probabilities, row, strict=True))
            )
            for row, rule_value in zip(rows.tolist(), rule_values.tolist(), strict=True)
        )

    def _build_fallback_probabilities(self, concept: Concept) -> list[Formula]:
        """Return, per value, the probability that no rule of the sparse table matches and the fallback outputs it."""
        table, builder = concept.lookup, self.builder
        assert table.rows is not None and table.fallback is not None
        known_flags = [self._build_known_flags(name) for name in concept.inputs]
        flags = [flag for input_flags in known_flags for flag in input_flags]
        scores = [
            builder.make_sum([coefficients[0], *map(builder.make_product, flags, coefficients[1:])])
            for coefficients in table.fallback.T.tolist()
        ]
        probabilities = build_softmax(builder, scores)
        if not table.is_root:
            n_known, best_index = builder.make_sum(flags), build_argmax(builder, scores)
            probabilities = [
                builder.make_if(
                    "equal",
                    n_known,
                    float(len(known_flags)),
                    builder.make_if("equal", best_index, float(value), 1.0, 0.0),
                    probability,
                )
                for value, probability in enumerate(probabilities)
            ]
        unlisted_probability = builder.make_difference(
            1.0, self._build_sparse_mean(concept.inputs, table.rows, np.ones(table.n_rules))
        )
        unlisted_probability = builder.define_step(f"{concept.name} is not listed", unlisted_probability)
        return [
            builder.define_step(
                "fallback",
                builder.make_if("less", unlisted_probability, 1e-9, 0.0, builder.make_product(unlisted_probability, s)),
            )
            for s in probabilities
        ]

    def _build_known_flags(self, name: str) -> list[Formula]:
        """Return an indicator per value of node `name`, which is 1 if the node has that value with certainty."""
        builder, probabilities = self.builder, self.get_probabilities(name)
        if feature := self._get_free_feature(name):
            comparisons = [(self._get_code(feature), float(value)) for value in range(len(probabilities))]
        else:
            comparisons = [
                (builder.make_sum(probabilities[:value] + probabilities[value + 1 :]), 0.0)
                for value in range(len(probabilities))
            ]
        return [
            builder.define_step(f"{name} is certain", builder.make_if("equal", *comparison, 1.0, 0.0))
            for comparison in comparisons
        ]
