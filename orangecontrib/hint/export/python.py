"""Export of a model as a Python module without imports."""

from Orange.base import Model

from .formulas import Dialect, Formula, render_formula
from .program import to_program

_MODULE_HEADER = '''"""A HINT model. A row is a dict by the names in COLUMNS; None or an unseen value is unknown."""

'''

_HELPER_SOURCE = '''

def _get_cell(row, name):
    if name not in row:
        raise KeyError(f"The row lacks {name!r}. Give None if it is unknown.")
    return row[name]


def _encode_label(row, name, aliases, missing_code):
    cell = _get_cell(row, name)
    if cell is None or str(cell) in ("nan", "<NA>") and not isinstance(cell, str):
        return missing_code
    if str(cell) in COLUMNS[name]:
        return COLUMNS[name].index(str(cell))
    return aliases.get(" ".join(str(cell).lower().split()), missing_code)


def _is_missing(row, name, missing_tokens):
    return int(str(_get_cell(row, name)).strip().lower() in ("none", "nat", "<na>", *missing_tokens))


def _parse_number(row, name):
    cell = row[name]
    if hasattr(cell, "utcoffset") and cell.utcoffset() is not None:
        return cell.timestamp()
    if hasattr(cell, "toordinal"):  # a date, as seconds since 1970
        parts = (("hour", 3600), ("minute", 60), ("second", 1), ("microsecond", 1e-6))
        return (cell.toordinal() - 719163) * 86400 + sum(getattr(cell, part, 0) * size for part, size in parts)
    try:
        return max(-1.7976931348623157e308, min(float(cell), 1.7976931348623157e308))
    except ValueError:
        raise ValueError(f"{name!r} must be a number, a date or None, not {cell!r}.") from None


def _interpolate_curve(x, knots, points):
    index = sum(x >= knot for knot in knots)
    if index in (0, len(knots)):
        return points[-1 if index else 0]
    fraction = (x - knots[index - 1]) / (knots[index] - knots[index - 1])
    return points[index - 1] + fraction * (points[index] - points[index - 1])


def predict(row):
    """The name of the predicted class, or the amount."""
    return _score_row(row)[0]


def probabilities(row):
    """The probability of each class, by its name. A model of an amount has none."""
    return _score_row(row)[1]


def _score_row(row):
'''

_DIALECT: Dialect = {
    "divide": "({} / ({}))",
    "power": "pow({}, {})",
    "equal": "{} == {}",
    "less": "{} < {}",
    "exp": "pow(2.718281828459045, {})",
    "if": "({1} if {0} else {2})",
    "lookup": lambda index, items: f"{items!a}[int({index})]",
    "interval": lambda x, cuts: f"sum({x} >= cut for cut in {tuple(map(float, cuts))})",
    "curve": lambda x, knots, points: f"_interpolate_curve({x}, {knots}, {points})",
    "code": lambda column, aliases, missing_code: (
        f"_encode_label(row, {column.name!a}, {dict(aliases)!a}, {missing_code})"
    ),
    "is_missing": lambda column: f"_is_missing(row, {column.name!a}, {column.missing_tokens!a})",
    "number": lambda column: f"_parse_number(row, {column.name!a})",
}


def to_python(model: Model) -> str:
    """Return the source code of a standalone Python module that evaluates a model.

    The module defines `predict(row)`, which returns the class label or the numeric prediction, and
    `probabilities(row)`, which returns a dict by class label (empty for a numeric target). `row` is a dict by column
    name, in which None or an unseen label is a missing value.

    Parameters
    ----------
    model : Orange.base.Model
        A `HINTModel`, optionally wrapped in a decision threshold.

    Returns
    -------
    str
        The source code. It is ASCII and imports nothing.

    Raises
    ------
    InputError
        If `model` is not a HINT model, is calibrated, or reads columns that its learner's preprocessor computes.

    Examples
    --------
    >>> from orangecontrib.hint.dexi import read_dexi
    >>> from orangecontrib.hint.export import to_python
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> module = {}
    >>> exec(to_python(read_dexi(HOUSING_FILE, root="present")), module)
    >>> module["predict"]({"ownership": "owner", "suitab": "normal"})
    'low'
    >>> module["probabilities"]({"ownership": None, "suitab": "normal"})
    {'low': 0.4, 'medium': 0.4, 'high': 0.2}
    """
    program = to_program(model)

    def render_python(formula: Formula) -> str:
        return render_formula(formula, _DIALECT, repr, lambda step: step.name)

    notes = "".join(f"# {ascii(note)[1:-1]}\n" for note in program.notes)
    columns = "".join(f"    {column.name!a}: {column.labels!a},\n" for column in program.inputs)
    constants = (
        f"TARGET = {program.target!a}\n# The values of each column, or None for a number.\nCOLUMNS = {{\n{columns}}}\n"
    )
    steps = "".join(f"    {step.name} = {render_python(step.formula)}\n" for step in program.steps)
    probabilities = ", ".join(
        f"{label!a}: {render_python(probability)}" for label, probability in program.probabilities.items()
    )
    return_statement = f"    return {render_python(program.prediction)}, {{{probabilities}}}\n"
    return f"{_MODULE_HEADER}{notes}{constants}{_HELPER_SOURCE}{steps}{return_statement}"
