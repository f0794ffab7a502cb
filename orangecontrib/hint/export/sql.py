"""Export of a model as a single query in standard SQL."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from Orange.base import Model

from ..engine.data.matching import format_quoted_list
from ..engine.errors import InputError
from .formulas import Call, Dialect, Formula, NamedFormula, has_column_access, render_formula
from .inputs import InputColumn
from .program import ScoringProgram, to_program

_MAX_COLUMNS = 1600  # PostgreSQL's limit, which is below SQLite's
_BATCH_SIZE = 1200


def to_sql(model: Model, table: str, keep: Sequence[str] = ()) -> str:
    """Return an SQL query that evaluates a model on every row of a table.

    The table needs a column for each input of the model. NULL or an unseen label is a missing value, and dates must be
    seconds since 1970.

    Parameters
    ----------
    model : Orange.base.Model
        A `HINTModel`, optionally wrapped in a decision threshold.
    table : str
        The unquoted name of the source table. A dot separates a schema from the table name.
    keep : sequence of str, default=()
        Source columns to copy to the result, such as a key.

    Returns
    -------
    str
        A query that selects the `keep` columns, `prediction`, and for a classifier `p(<class>)` for each class.

    Raises
    ------
    InputError
        If `table` is empty, the query would need 1,600 columns or more, or `model` is not a HINT model, is
        calibrated, or reads columns that its learner's preprocessor computes.

    Examples
    --------
    >>> import sqlite3
    >>> from orangecontrib.hint.dexi import read_dexi
    >>> from orangecontrib.hint.export import to_sql
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> query = to_sql(read_dexi(HOUSING_FILE, root="present"), "homes", keep=["id"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE homes AS SELECT 7 AS id, 'owner' AS ownership, 'normal' AS suitab")
    >>> database.execute(query).fetchall()
    [(7, 'low', 1.0, 0.0, 0.0)]
    >>> database.close()
    """
    if not table.strip():
        raise InputError("Give the name of the table that holds the rows.")
    program, key_names = to_program(model, can_duplicate_rows=True), [keep] if isinstance(keep, str) else list(keep)
    keys = [f"key_{n}" for n in range(len(key_names))]
    source = ".".join(map(_quote_identifier, table.split(".")))
    source_columns = [f"t.{_quote_identifier(name)} AS {key}" for name, key in zip(key_names, keys, strict=True)]
    source_columns += [f"t.{_quote_identifier(column.name)} AS input_{n}" for n, column in enumerate(program.inputs)]
    dialect = _build_dialect({column.name: f"input_{n}" for n, column in enumerate(program.inputs)})

    def render_sql(formula: Formula) -> str:
        return render_formula(formula, dialect, _format_number, lambda step: step.name)

    stages = [f"hint_0 AS (\n{_format_select(source_columns, f'{source} AS t', 0)}\n)"]
    case_steps = _filter_by_operation(program.steps, "case")
    common_columns, from_suffix = [*keys, *["row_0", "case_0"] * bool(case_steps)], ""
    for case_call in case_steps.values():
        case_query = " UNION ALL ".join(f"SELECT {n} AS case_0" for n in range(case_call.constants[0]))
        from_suffix = f" CROSS JOIN ({case_query}) AS cases"
    for n, (carried_steps, new_steps) in enumerate(_schedule_stages(program), 1):
        carried_columns = [*common_columns, *(step.name for step in carried_steps)]
        columns = [", ".join(carried_columns)] * bool(carried_columns)
        if n == 1:  # numeric inputs are cast in stage 2, after their missing flags are computed
            columns += [f"input_{index}" for index, column in enumerate(program.inputs) if column.labels is None]
        columns += [f"{render_sql(step.formula)} AS {step.name}" for step in new_steps]
        stages.append(f"hint_{n} AS (\n{_format_select(columns, f'hint_{n - 1}{from_suffix}', n)}\n)")
        from_suffix = "".join(f" WHERE {step.name} = 1" for step in _filter_by_operation(new_steps, "filter"))
    result_columns = [f"{key} AS {_quote_identifier(name)}" for name, key in zip(key_names, keys, strict=True)]
    result_columns += [
        f"{render_sql(formula)} AS {_quote_identifier(name)}" for name, formula in program.results.items()
    ]
    notes = [f"Predicts {program.target} with a HINT model. A NULL or an unseen value is unknown.", *program.notes]
    notes += get_sql_notes(program.inputs)
    comments = "".join(f"-- {''.join(c if c.isprintable() else ' ' for c in note)}\n" for note in notes)
    final_source = f"hint_{len(stages) - 1}" + " WHERE case_0 = 0 ORDER BY row_0" * bool(case_steps)
    return comments + "WITH " + ",\n".join(stages) + "\n" + _format_select(result_columns, final_source) + "\n"


def _filter_by_operation(steps: Sequence[NamedFormula], operation: str) -> dict[NamedFormula, Call]:
    return {s: s.formula for s in steps if isinstance(s.formula, Call) and s.formula.operation == operation}


def get_sql_notes(inputs: Sequence[InputColumn]) -> list[str]:
    date_names = [column.name for column in inputs if column.is_date]
    note = f"In SQL, these dates must be numbers of seconds since 1970: {format_quoted_list(date_names)}."
    return [note] * bool(date_names)


def _schedule_stages(program: ScoringProgram) -> list[tuple[list[NamedFormula], list[NamedFormula]]]:
    """Assign the steps to successive SELECTs. Return (steps passed through, steps computed) for each."""
    levels: dict[NamedFormula, int] = {}
    # Steps are scheduled in batches, to limit the number of columns per stage.
    for start in range(0, len(program.steps), _BATCH_SIZE):
        floor = max(levels.values(), default=0)
        for step in program.steps[start : start + _BATCH_SIZE]:
            levels[step] = 1 + max(
                (
                    floor * (not has_column_access(step.formula)),
                    *(levels[dependency] for dependency in step.dependencies),
                )
            )
    n_levels, last_use = max(levels.values(), default=0), dict.fromkeys(levels, 0)
    for step in program.steps:
        last_use |= {dependency: max(last_use[dependency], levels[step]) for dependency in step.dependencies}
    last_use |= {
        dependency: n_levels + 1
        for result in program.results.values()
        for dependency in NamedFormula("", "", result).dependencies
    }
    stages = [
        ([s for s in levels if levels[s] < stage < last_use[s]], [s for s in levels if levels[s] == stage])
        for stage in range(1, n_levels + 1)
    ]
    if (width := len(program.inputs) + max((len(a) + len(b) for a, b in stages), default=0)) >= _MAX_COLUMNS:
        raise InputError(
            f"This model is too large for SQL: it needs {width:,} columns, and databases allow about "
            f"{_MAX_COLUMNS:,}. Export it as a Python module."
        )
    return stages


def _format_select(columns: Sequence[str], source: str, stage: int | None = None) -> str:
    # The window function stops SQLite from flattening the stages, which would inline each formula at every use.
    optimization_fence = [] if stage is None else [f"ROW_NUMBER() OVER () AS row_{stage}"]
    return "  SELECT\n    " + ",\n    ".join([*columns, *optimization_fence]) + f"\n  FROM {source}"


def _build_dialect(columns: dict[str, str]) -> Dialect:
    """Return the SQL dialect. `columns` maps input names to their SQL aliases."""

    def format_text_cast(column: InputColumn) -> str:
        return f"CAST({columns[column.name]} AS VARCHAR)"

    def format_code(column: InputColumn, aliases: Sequence[tuple[str, int]], missing_code: int) -> str:
        alias_match = _format_case(
            f"LOWER(TRIM({format_text_cast(column)})) ", ((_quote_string(s), c) for s, c in aliases), missing_code
        )
        return _format_case(
            f"{format_text_cast(column)} ",
            ((_quote_string(s), c) for c, s in enumerate(column.labels or ())),
            alias_match,
        )

    def format_missing_flag(column: InputColumn) -> str:
        tokens = ", ".join(map(_quote_string, column.missing_tokens))
        return f"CASE WHEN LOWER(TRIM(COALESCE({format_text_cast(column)}, ''))) IN ({tokens}) THEN 1 ELSE 0 END"

    return {
        "divide": "({} / ({}))",
        "power": "POWER({}, {})",
        "equal": "{} = {}",
        "less": "{} < {}",
        "exp": "EXP({})",
        "if": "CASE WHEN {} THEN {} ELSE {} END",
        "case": lambda _: "case_0",
        "filter": "{}",
        "sum_over_cases": "SUM({}) OVER (PARTITION BY row_0)",
        "lookup": _format_lookup,
        "interval": lambda x, cuts: _format_case(
            "", ((f"{x} < {_format_number(c)}", n) for n, c in enumerate(cuts)), len(cuts)
        ),
        "curve": _format_curve,
        "code": format_code,
        "is_missing": format_missing_flag,
        "number": lambda column: f"CAST({columns[column.name]} AS DOUBLE PRECISION)",
    }


def _format_lookup(index: str, items: Sequence[float | str]) -> str:
    texts = [_quote_string(item) if isinstance(item, str) else _format_number(item) for item in items]
    return _format_case(f"{index} ", ((n, text) for n, text in enumerate(texts) if text != texts[-1]), texts[-1])


def _format_curve(x: str, knots: Sequence[float], points: Sequence[float]) -> str:
    branches = [(f"{x} < {_format_number(knots[0])}", _format_number(points[0]))]
    for (left, low), (right, high) in pairwise(zip(knots, points, strict=True)):
        segment = (
            f"{_format_number(low)} + {_format_number((high - low) / (right - left))} * ({x} - {_format_number(left)})"
        )
        branches.append((f"{x} < {_format_number(right)}", segment))
    return _format_case("", branches, _format_number(points[-1]))


def _format_case(subject: str, branches: Iterable[tuple[object, object]], default: object) -> str:
    """Format a CASE expression from (condition, result) `branches`. `subject` is empty or ends with a space."""
    when_clauses = "".join(f"WHEN {condition} THEN {result} " for condition, result in branches)
    return f"CASE {subject}{when_clauses}ELSE {default} END" if when_clauses else str(default)


def _format_number(number: float) -> str:
    """Format `number` with an exponent, so that it is parsed as a double, not as an integer or a decimal."""
    text = repr(float(number)).removesuffix(".0")
    return text if "e" in text else f"{text}e0"


def _quote_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
