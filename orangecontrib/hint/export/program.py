"""Compilation of a model to formulas. The results must match those of engine/model/evaluation.py."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from Orange.base import Model

from ..engine.data.feature import Feature
from ..engine.model.hierarchy import Hierarchy
from .formulas import Formula, FormulaBuilder, NamedFormula
from .inputs import InputColumn, InputFormulas, build_input_columns, get_input_notes, unwrap_exportable_model
from .sums import SumFormulas
from .tables import build_argmax, build_expectations


class ScoringProgram(NamedTuple):
    """A model as formulas, independent of the target language. `steps` is in topological order."""

    target: str
    inputs: tuple[InputColumn, ...]
    steps: list[NamedFormula]
    prediction: Formula  # the class label or the numeric prediction
    probabilities: dict[str, Formula]  # by class label; empty for a numeric target
    notes: list[str]

    @property
    def results(self) -> dict[str, Formula]:
        """The result formulas by output column name."""
        return {"prediction": self.prediction} | {
            f"p({label})": formula for label, formula in self.probabilities.items()
        }


def to_program(model: Model, can_duplicate_rows: bool = False) -> ScoringProgram:
    """Compile `model`. Set `can_duplicate_rows` if the target language can cross join and aggregate rows."""
    model = unwrap_exportable_model(model)
    hierarchy, builder, inputs = model.hierarchy, FormulaBuilder(can_duplicate_rows), build_input_columns(model)
    input_formulas = InputFormulas(
        builder,
        inputs,
        {variable.name: variable.values for variable in model.transform.variables if variable.is_discrete},
    )
    root = hierarchy.concepts[-1]
    if root.kind == "sum":
        sum_formulas = SumFormulas(builder, input_formulas, hierarchy)
        results = sum_formulas.build_probabilities(root) if root.values else sum_formulas.get_totals(root.name)
    else:
        output_values = (
            np.eye(len(root.values)) if root.lookup.target_values is None else root.lookup.target_values[:, None]
        )
        results = build_expectations(builder, input_formulas, hierarchy, root, output_values)
    results = [
        builder.define_step("result", result)
        for result in _apply_memorized_rows(builder, input_formulas, hierarchy, results)
    ]
    prediction, probabilities = results[0], {}
    if not hierarchy.gives_amounts:
        probabilities, utilities = dict(zip(root.values, results, strict=True)), results
        if (costs := hierarchy.costs) is not None:
            utilities = [
                builder.make_sum(map(builder.make_product, results, class_utilities))
                for class_utilities in (-costs.T / np.abs(costs).max()).tolist()
            ]
        prediction = builder.make_lookup(build_argmax(builder, utilities), root.values)
    required_steps = builder.collect_required_steps([prediction, *results])
    return ScoringProgram(
        model.domain.class_var.name, inputs, required_steps, prediction, probabilities, get_input_notes(model)
    )


def _apply_memorized_rows(
    builder: FormulaBuilder, input_formulas: InputFormulas, hierarchy: Hierarchy, results: Sequence[Formula]
) -> list[Formula]:
    """Override `results` with the stored predictions for rows that match `hierarchy.remembered_rows`."""
    if not (memorized := hierarchy.remembered_rows):
        return list(results)
    features = [hierarchy.features[hierarchy.positions[name]] for name in memorized.features]

    def build_match_flag(feature: Feature, cell: float) -> Formula:
        if feature.cuts is None:
            code = float(len(feature.values)) if np.isnan(cell) else cell
            return builder.make_if("equal", input_formulas.build_code(feature), code, 1.0, 0.0)
        missing_flag = input_formulas.build_missing_flag(feature.name)
        if not np.isfinite(cell):
            return missing_flag if np.isnan(cell) else 0.0
        return builder.make_if(
            "equal", input_formulas.build_number(feature.name), cell, builder.make_difference(1.0, missing_flag), 0.0
        )

    rows = enumerate(memorized.cells.tolist(), 1)
    matched_row = builder.define_step(
        "remembered row",
        builder.make_sum(builder.make_product(float(n), *map(build_match_flag, features, r)) for n, r in rows),
    )
    return [
        builder.make_if("equal", matched_row, 0.0, result, builder.make_lookup(matched_row, [0.0, *column]))
        for result, column in zip(results, memorized.predictions.T.tolist(), strict=True)
    ]
