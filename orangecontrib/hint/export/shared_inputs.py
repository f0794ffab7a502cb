"""Joint marginalization of missing features that reach a table by several paths."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.data.feature import Feature
from ..engine.model.hierarchy import Concept, Hierarchy
from .formulas import Formula, FormulaBuilder
from .inputs import InputFormulas


class JointCase(NamedTuple):
    """One assignment of values to the shared features, with its probability for the current row."""

    probability: Formula
    codes: dict[str, Formula]  # by name of the shared feature
    is_row_duplicated: bool = False  # if True, it represents all cases, one per duplicate of the row


def iter_joint_cases(
    builder: FormulaBuilder, input_formulas: InputFormulas, hierarchy: Hierarchy, concept: Concept
) -> Iterator[JointCase]:
    """Iterate over the cases to sum for `concept`. Without shared features there is one, with probability 1."""
    from ..engine.model.evaluation import compute_shared_feature_mask  # widget discovery must not load Numba
    from ..engine.model.evaluation_kernels import MAX_JOINT_COMBINATIONS

    shared = [
        candidate
        for candidate, is_shared in zip(hierarchy.features, compute_shared_feature_mask(hierarchy), strict=True)
        if is_shared
    ]
    shared_leaves = [feature for feature in shared if feature.name in concept.leaves]
    if shared_leaves and math.prod(len(feature.values) for feature in shared) > MAX_JOINT_COMBINATIONS:
        return _iter_dynamic_cases(builder, input_formulas, shared, MAX_JOINT_COMBINATIONS)
    return _iter_static_cases(builder, input_formulas, shared_leaves)


def _iter_static_cases(
    builder: FormulaBuilder, input_formulas: InputFormulas, features: Sequence[Feature]
) -> Iterator[JointCase]:
    """Yield one case per combination of the values of `features`, with constant codes."""
    for combination in np.ndindex(*(len(feature.values) for feature in features)):
        pairs = list(zip(features, combination, strict=True))
        probabilities = [
            builder.make_lookup(input_formulas.build_code(f), [*np.eye(len(f.values))[v].tolist(), f.proportions[v]])
            for f, v in pairs
        ]
        yield JointCase(builder.make_product(*probabilities), {feature.name: float(value) for feature, value in pairs})


def _iter_dynamic_cases(
    builder: FormulaBuilder, input_formulas: InputFormulas, features: Sequence[Feature], max_combinations: int
) -> Iterator[JointCase]:
    """Yield cases whose codes depend on which of `features` are missing in the row.

    As in the evaluator, each missing feature is enumerated if the case count stays within `max_combinations`.
    """
    count: Formula = 1.0
    possible_counts, strides = {1}, []
    for feature in features:
        size = len(feature.values)
        count_if_allowed = builder.make_if("less", count, max_combinations // size + 0.5, count, 0.0)
        # The feature's stride in the mixed-radix case index, or 0 if it is not enumerated.
        stride = builder.define_step(
            f"{feature.name} stride",
            builder.make_if("equal", input_formulas.build_code(feature), float(size), count_if_allowed, 0.0),
        )
        strides.append((feature, stride, set(possible_counts)))
        count = builder.define_step("cases", builder.make_sum([count, builder.make_product(stride, size - 1.0)]))
        possible_counts |= {
            possible_count * size for possible_count in possible_counts if possible_count * size <= max_combinations
        }
    cases: list[Formula] = list(map(float, range(n_cases := max(possible_counts))))
    if builder.can_duplicate_rows:
        cases = [builder.define_step("case", builder.make_call("case", constants=(n_cases,)))]
    for case in cases:
        probabilities, codes = [builder.make_if("less", case, count, 1.0, 0.0)], {}
        if builder.can_duplicate_rows:
            probabilities = [builder.define_step("is a case", builder.make_call("filter", probabilities[0]))]
        for feature, stride, possible_strides in strides:
            values = {
                s: builder.make_lookup(case, [c // s % len(feature.values) for c in range(n_cases)])
                for s in possible_strides
            }
            value = builder.make_sum(
                builder.make_if("equal", stride, float(s), values[s], 0.0) for s in sorted(possible_strides)
            )
            case_code = builder.make_if("equal", stride, 0.0, input_formulas.build_code(feature), value)
            codes[feature.name] = code = builder.define_step(f"{feature.name} code in a case", case_code)
            probabilities.append(
                builder.make_if("equal", stride, 0.0, 1.0, builder.make_lookup(code, feature.proportions))
            )
        yield JointCase(builder.make_product(*probabilities), codes, builder.can_duplicate_rows)
