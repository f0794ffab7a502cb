"""Export of a model as a workbook whose formulas score pasted rows."""

import os
from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.exceptions import IllegalCharacterError
from Orange.base import Model
from Orange.data import Table

from ..conversion.tables import to_dense
from ..dexi.writing import write_file_atomically
from ..engine.errors import InputError
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from .formulas import Dialect, render_formula
from .inputs import InputColumn, unwrap_exportable_model
from .program import ScoringProgram, to_program

_MAX_COLUMNS = 16384  # Excel's limit
_DEFAULT_ROW_COUNT, _MIN_ROW_COUNT = 1000, 10
_DEFAULT_FORMULA_BUDGET = 100_000  # limits the spare rows, so that the workbook opens immediately
_MAX_FORMULAS = 2_000_000  # a workbook of this size opens in about a minute
_SECONDS_PER_DAY, _UNIX_EPOCH_DAYS = 86400, 25569  # spreadsheet dates count days; 25569 is 1970-01-01
_MAX_CELL_VALUE = 9e307  # the largest magnitude written to a cell
_ROW_PLACEHOLDER = "@"  # replaced by the row number; safe because formulas contain no user text
_INPUT_FILL, _RESULT_FILL = "FFF2CC", "DDEBF7"
_INSTRUCTIONS = (
    "Paste rows into the yellow columns of the sheet Scores, in that order. The blue columns give the results.",
    "An empty cell or an unseen value is unknown. A row with no cell filled gets no result.",
    "For more rows, select the whole last row and fill it down. The working is in hidden columns after the results.",
    "The sheet Lists holds the model's numbers. Do not sort or change it.",
)


def write_workbook(model: Model, path: str | os.PathLike[str], data: Table | None = None) -> None:
    """Write an .xlsx workbook whose formulas evaluate a model.

    Its sheet Scores has the input columns, `prediction`, and for a classifier `p(<class>)` for each class. Up to 1,000
    rows are prepared for pasting. It has no macros. On failure, an existing file is left unchanged.

    Parameters
    ----------
    model : Orange.base.Model
        A `HINTModel`, optionally wrapped in a decision threshold.
    path : str or path-like
        The file to create or replace.
    data : Orange.data.Table, default=None
        Rows to fill into the input columns.

    Raises
    ------
    InputError
        If `model` or `data` is too large for a workbook, a name contains a control character, or `model` is not a
        HINT model, is calibrated, or reads columns that its learner's preprocessor computes.
    OSError
        If `path` cannot be written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from openpyxl import load_workbook
    >>> from orangecontrib.hint.dexi import read_dexi
    >>> from orangecontrib.hint.export import write_workbook
    >>> from orangecontrib.hint.samples import HOUSING_FILE
    >>> with TemporaryDirectory() as directory:
    ...     write_workbook(read_dexi(HOUSING_FILE, root="present"), f"{directory}/present.xlsx")
    ...     sheet = load_workbook(f"{directory}/present.xlsx")["Scores"]
    >>> [cell.value for cell in sheet[1][:4]]
    ['ownership', 'suitab', 'prediction', 'p(low)']
    """
    write_file_atomically(path, to_workbook(model, data))


def to_workbook(model: Model, data: Table | None = None, monitor: Monitor = NULL_MONITOR) -> bytes:
    """Return the contents of the .xlsx file. See `write_workbook` for `model` and `data`."""
    program, rows = to_program(model), [] if data is None else _convert_rows(model, data)
    width = len(program.inputs) + len(program.results) + len(program.steps)
    if width > _MAX_COLUMNS:
        raise InputError(
            f"This model needs {width:,} columns; a workbook's limit is {_MAX_COLUMNS:,}. Export it as a Python module."
        )
    if len(rows) * width > _MAX_FORMULAS:
        raise InputError(
            f"A workbook of this model holds up to {_MAX_FORMULAS // width:,} rows, and the data has {len(rows):,}. "
            "Select fewer rows in Data Sampler, or export SQL or a Python module."
        )
    workbook = Workbook(write_only=True)
    scores_sheet, about_sheet, lists_sheet = map(workbook.create_sheet, ("Scores", "About", "Lists"))
    constant_pool = _ConstantPool()
    try:
        _write_scores(scores_sheet, program, constant_pool, rows, monitor)
        for row in zip_longest(*constant_pool.columns):
            lists_sheet.append([_make_literal_cell(lists_sheet, item) for item in row])
        for note in (f"A HINT model that predicts {program.target}.", *_INSTRUCTIONS, *program.notes):
            about_sheet.append([_make_literal_cell(about_sheet, note)])
    except IllegalCharacterError:
        raise InputError("A workbook cannot hold names with control characters. Rename them in Edit Domain.") from None
    finally:
        workbook.save(contents := BytesIO())  # it also removes the sheets' temporary files
    return contents.getvalue()


def _convert_rows(model: Model, data: Table) -> list[tuple[Any, ...]]:
    """Return the input cells of each row of `data`: labels, numbers, spreadsheet dates, or None if missing."""
    model = unwrap_exportable_model(model)
    inputs, columns = model.transform.extract_inputs(model.data_to_model_domain(data)), []
    for variable, cells in zip(inputs.domain.attributes, to_dense(inputs.X).T, strict=True):
        values = np.clip(
            cells / _SECONDS_PER_DAY + _UNIX_EPOCH_DAYS if variable.is_time else cells,
            -_MAX_CELL_VALUE,
            _MAX_CELL_VALUE,
        ).tolist()
        columns.append([None if c != c else variable.values[int(c)] if variable.is_discrete else c for c in values])
    return list(zip(*columns, strict=True))


class _ConstantPool:
    """The constant arrays of the formulas, deduplicated and concatenated into the columns of the sheet Lists."""

    _MAX_COLUMN_LENGTH = 50_000

    def __init__(self) -> None:
        self.columns: list[list[Any]] = [[]]
        self._ranges: dict[tuple[Any, ...], str] = {}

    def __call__(self, items: Sequence[Any]) -> str:
        """Add `items` if they are new, and return the absolute reference to their range."""
        if (key := tuple(items)) not in self._ranges:
            if len(self.columns[-1]) > self._MAX_COLUMN_LENGTH:
                self.columns.append([])
            letter, start = get_column_letter(len(self.columns)), len(self.columns[-1])
            self.columns[-1] += key
            self._ranges[key] = f"Lists!${letter}${start + 1}:${letter}${start + len(key)}"
        return self._ranges[key]


def _write_scores(
    sheet: Any, program: ScoringProgram, constant_pool: _ConstantPool, rows: Sequence[Any], monitor: Monitor
) -> None:
    """Write the header, `rows` and the spare rows to `sheet`, with the steps in hidden columns."""
    n_inputs, n_visible = len(program.inputs), len(program.inputs) + len(program.results)
    step_references = {
        step: f"{get_column_letter(n)}{_ROW_PLACEHOLDER}" for n, step in enumerate(program.steps, n_visible + 1)
    }
    dialect = _build_dialect(
        {column.name: f"{get_column_letter(n)}{_ROW_PLACEHOLDER}" for n, column in enumerate(program.inputs, 1)},
        constant_pool,
    )
    results, step_formulas = (
        [
            render_formula(
                expression, dialect, lambda x: repr(x).removesuffix(".0").upper(), step_references.__getitem__
            )
            for expression in formulas
        ]
        for formulas in (program.results.values(), [step.formula for step in program.steps])
    )
    empty_row_guard = (
        f'IF(COUNTA(A{_ROW_PLACEHOLDER}:{get_column_letter(n_inputs)}{_ROW_PLACEHOLDER})=0,"",{{}})'
        if n_inputs
        else "{}"
    )
    titles = [*(column.name for column in program.inputs), *program.results, *(step.title for step in program.steps)]
    header = [_make_literal_cell(sheet, title) for title in titles]
    for index, cell in enumerate(header[:n_visible]):
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", _INPUT_FILL if index < n_inputs else _RESULT_FILL)
        sheet.column_dimensions[get_column_letter(index + 1)].width = min(max(len(titles[index]) + 3, 12), 40)
    if program.steps:
        sheet.column_dimensions.group(get_column_letter(n_visible + 1), get_column_letter(len(titles)), hidden=True)
    sheet.freeze_panes = "A2"
    sheet.append(header)
    n_rows = max(len(rows), _MIN_ROW_COUNT, min(_DEFAULT_ROW_COUNT, _DEFAULT_FORMULA_BUDGET // len(titles)))
    for row_index in range(n_rows):
        monitor.report_progress(row_index / n_rows)
        has_data = row_index < len(rows)
        cells = [_make_literal_cell(sheet, cell) for cell in (rows[row_index] if has_data else [None] * n_inputs)]
        for cell, column in zip(cells, program.inputs, strict=True):
            cell.number_format = "yyyy-mm-dd hh:mm" if column.is_date else "@" if column.labels else "General"
        formulas = [*(results if has_data else map(empty_row_guard.format, results)), *step_formulas]
        sheet.append([*cells, *("=" + formula.replace(_ROW_PLACEHOLDER, str(row_index + 2)) for formula in formulas)])


def _make_literal_cell(sheet: Any, value: Any) -> Any:
    """Return a cell for `value`, storing a string as text even if it starts with "="."""
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, str):
        cell.data_type = "s"
    return cell


def _build_dialect(cell_references: dict[str, str], constant_pool: _ConstantPool) -> Dialect:
    """Return the spreadsheet dialect. `cell_references` maps input names to their cells."""

    def format_match(text: str, labels: Sequence[str], codes: Sequence[int]) -> str:
        """Return a formula for code + 1, or 0 if no label matches. MATCH would ignore case and expand * and ?."""
        if not labels:
            return "0"
        return f"SUMPRODUCT(EXACT({constant_pool(labels)},{text})*{constant_pool([code + 1 for code in codes])})"

    def format_code(column: InputColumn, aliases: Sequence[tuple[str, int]], missing_code: int) -> str:
        labels, cell = column.labels or (), cell_references[column.name]
        exact_match = format_match(f'{cell}&""', labels, range(len(labels)))
        alias_match = format_match(
            f'LOWER(TRIM({cell}&""))', [text for text, _ in aliases], [code for _, code in aliases]
        )
        return f"IF({exact_match}>0,{exact_match}-1,IF({alias_match}>0,{alias_match}-1,{missing_code}))"

    def format_missing_flag(column: InputColumn) -> str:
        text = f'LOWER(TRIM({cell_references[column.name]}&""))'
        tokens = [token for token in column.missing_tokens if token]
        return f'IF({text}="",1,{format_match(text, tokens, [0] * len(tokens))})'

    def format_number(column: InputColumn) -> str:
        cell = cell_references[column.name]
        return f"ROUND(({cell}-{_UNIX_EPOCH_DAYS})*{_SECONDS_PER_DAY},3)" if column.is_date else f"({cell}+0)"

    def format_interval(x: str, cuts: Sequence[float]) -> str:
        return f"SUMPRODUCT(({constant_pool(cuts)}<={x})*1)"

    def format_curve(x: str, knots: Sequence[float], points: Sequence[float]) -> str:
        slopes = [(b - a) / (right - left) for (left, a), (right, b) in pairwise(zip(knots, points, strict=True))]
        start, slope, knot = (
            f"INDEX({constant_pool(items)},{format_interval(x, knots)})" for items in (points, [*slopes, 0], knots)
        )
        return f"IF({x}<INDEX({constant_pool(knots)},1),INDEX({constant_pool(points)},1),{start}+{slope}*({x}-{knot}))"

    return {
        "divide": "({}/({}))",
        "power": "POWER({},{})",
        "equal": "{}={}",
        "less": "{}<{}",
        "exp": "EXP({})",
        "if": "IF({},{},{})",
        "lookup": lambda index, items: f"INDEX({constant_pool(items)},{index}+1)",
        "interval": format_interval,
        "curve": format_curve,
        "code": format_code,
        "is_missing": format_missing_flag,
        "number": format_number,
    }
