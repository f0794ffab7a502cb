"""The input columns of an export, and the formulas that decode them."""

from collections import Counter
from typing import NamedTuple

from Orange.base import Model
from Orange.data import Variable

from ..analysis.wrapped_models import unwrap_model
from ..conversion.numbers import LabelNumbers
from ..engine.data.feature import Feature
from ..engine.data.matching import format_quoted_list, normalize_label
from ..engine.errors import InputError
from ..model import HINTModel
from .formulas import Formula, FormulaBuilder

_MISSING_TOKENS = ("", "?", "nan", "na", "n/a")
_BOOLEAN_ALIASES = {"0": "false", "1": "true"}


class InputColumn(NamedTuple):
    name: str
    labels: tuple[str, ...] | None  # None for a numeric column
    is_date: bool
    missing_tokens: tuple[str, ...]  # lowercase strings that denote a missing number


def unwrap_exportable_model(model: Model) -> HINTModel:
    """Return the `HINTModel` inside `model`. Raise InputError if an export could not reproduce its predictions."""
    inner_model, is_calibrated = unwrap_model(model)
    if not isinstance(inner_model, HINTModel):
        raise InputError("Only a HINT model can be exported. Connect HINT Decompose, Hierarchy Viewer or DEXi Model.")
    if is_calibrated:
        raise InputError(
            "An export cannot reproduce the calibration of probabilities. Export the model without it, "
            "and set costs or a threshold in Hierarchy Viewer."
        )
    if preprocessed_names := [
        name
        for name in inner_model.get_used_feature_names()
        if inner_model.domain[name] not in inner_model.original_domain
    ]:
        raise InputError(
            f"The learner's preprocessor computes {format_quoted_list(sorted(preprocessed_names))}, "
            "which an export cannot reproduce. "
            "Learn without the preprocessor: HINT handles numeric columns and missing values itself."
        )
    return inner_model


def get_input_notes(model: HINTModel) -> list[str]:
    """Return a note that lists the input columns which were computed before learning, or [] if there are none."""
    variables = model.transform.variables
    computed_names = [
        variable.name for variable in variables if not isinstance(variable.compute_value, LabelNumbers | None)
    ]
    note = (
        "These columns were changed or computed before learning, and new rows need the same: "
        f"{format_quoted_list(computed_names)}."
    )
    return [note] * bool(computed_names)


def build_input_columns(model: HINTModel) -> tuple[InputColumn, ...]:
    return tuple(map(_build_input_column, model.hierarchy.features, model.transform.variables))


def _build_input_column(feature: Feature, variable: Variable) -> InputColumn:
    extra_tokens = variable.compute_value.words if isinstance(variable.compute_value, LabelNumbers) else ()
    missing_tokens = tuple(dict.fromkeys([*_MISSING_TOKENS, *(token.strip().lower() for token in extra_tokens)]))
    return InputColumn(
        feature.name, feature.known_values if feature.cuts is None else None, variable.is_time, missing_tokens
    )


class InputFormulas:
    """A builder of the formulas that read input columns.

    A missing cell has the number 0 and the code `len(feature.known_values)`, which is the feature's last value if
    `feature.missing_is_value`, and one past it otherwise.
    """

    def __init__(
        self, builder: FormulaBuilder, inputs: tuple[InputColumn, ...], labels: dict[str, tuple[str, ...]]
    ) -> None:
        self._builder, self._inputs, self._labels = builder, {column.name: column for column in inputs}, labels
        self._codes: dict[str, Formula] = {}

    def build_missing_flag(self, name: str) -> Formula:
        return self._builder.define_step(
            f"{name} is blank", self._builder.make_call("is_missing", constants=(self._inputs[name],))
        )

    def build_number(self, name: str) -> Formula:
        builder = self._builder
        number = builder.make_call("number", constants=(self._inputs[name],))
        return builder.define_step(
            f"{name} number", builder.make_if("equal", self.build_missing_flag(name), 1.0, 0.0, number)
        )

    def build_code(self, feature: Feature) -> Formula:
        builder, name, missing_code = self._builder, feature.name, len(feature.known_values)
        if name not in self._codes:
            code: Formula
            if feature.cuts is None:
                aliases = _build_aliases(feature.known_values, self._labels[name])
                code = builder.make_call("code", constants=(self._inputs[name], aliases, missing_code))
            else:
                interval = (
                    builder.make_call("interval", self.build_number(name), constants=(feature.cuts,))
                    if feature.cuts
                    else 0.0
                )
                code = builder.make_if("equal", self.build_missing_flag(name), 1.0, float(missing_code), interval)
            self._codes[name] = builder.define_step(f"{name} code", code)
        return self._codes[name]


def _build_aliases(values: tuple[str, ...], column_labels: tuple[str, ...]) -> tuple[tuple[str, int], ...]:
    """Return (alias, code) pairs of trimmed, lowercase spellings of `values`, omitting the ambiguous ones."""
    counts = Counter(map(normalize_label, {*values, *column_labels}))
    aliases: dict[str, int] = {}
    for code, value in enumerate(values):
        if counts[normalized := normalize_label(value)] == 1:
            float_aliases = [f"{normalized}.0"] * normalized.removeprefix("-").isdigit()
            aliases |= dict.fromkeys(
                [value.strip().lower(), normalized, _BOOLEAN_ALIASES.get(normalized, normalized), *float_aliases], code
            )
    return tuple(aliases.items())
