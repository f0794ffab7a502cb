"""The Export Model widget."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from AnyQt.QtWidgets import QFormLayout, QWidget
from Orange.base import Model
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.sql import check_sql_input
from Orange.widgets.widget import Input

from ..engine.interpretation.decisions import format_decision_rule
from ..engine.runtime.monitor import Monitor
from ..export.inputs import build_input_columns, get_input_notes, unwrap_exportable_model
from ..export.python import to_python
from ..export.sql import get_sql_notes, to_sql
from ..export.workbook import to_workbook
from ..resources import get_icon_path
from .controls import create_setting_combo
from .saving import SavingWidget
from .summaries import format_count

_FORMAT_LABELS = {"xlsx": "Workbook", "sql": "SQL query", "py": "Python module"}
_FILTERS = {extension: f"{label} (*.{extension})" for extension, label in _FORMAT_LABELS.items()}


class ExportedFile(NamedTuple):
    contents: bytes
    description: str


class OWExportModel(SavingWidget):
    name = "Export Model"
    description = "Save a HINT model as a workbook with live formulas, an SQL query or a Python module."
    icon = get_icon_path("ExportModel.svg")
    priority = 190
    keywords = "export model, save, excel, xlsx, spreadsheet, workbook, sql, python, deploy"

    class Inputs:
        model = Input("Model", Model, default=True)
        rows = Input("Data", Table)

    settings_version = 1
    form: str = Setting("xlsx", schema_only=True)  # schema-only, like the file name, whose extension must match
    table: str = Setting("customers")
    key: str = Setting("", schema_only=True)
    filters = list(_FILTERS.values())

    def __init__(self) -> None:
        super().__init__()
        self.model: Model | None = None
        self.input_data: Table | None = None
        self.sql_box = QWidget()
        self.status_label.setMinimumWidth(340)
        main_layout, sql_layout = QFormLayout(), QFormLayout(self.sql_box)
        main_layout.addRow("Format:", create_setting_combo(self, "form", _FORMAT_LABELS, self._on_format_changed))
        sql_layout.setContentsMargins(0, 0, 0, 0)
        sql_layout.addRow("Table with the rows:", gui.lineEdit(None, self, "table", callback=self._start_export))
        sql_layout.addRow(
            "Key column:", gui.lineEdit(None, self, "key", callback=self._start_export, placeholderText="none")
        )
        main_layout.addRow(self.sql_box)
        self.controlArea.layout().insertLayout(0, main_layout)
        self.controls.auto_save.setText("Autosave when receiving a new model")
        self._start_export()

    @Inputs.model
    def set_model(self, model: Model | None) -> None:
        self.model = model

    @Inputs.rows
    @check_sql_input
    def set_data(self, data: Table | None) -> None:
        self.input_data = data if data is not None and len(data) else None

    def handleNewSignals(self) -> None:
        self._start_export()

    def valid_filters(self) -> list[str]:
        return [self.filter]

    def format_status(self, state: str) -> str:
        return f"{state}. {self.data.description}"

    def _on_format_changed(self) -> None:
        """Clear the file name and export again. Only changing the extension could overwrite an unrelated file."""
        if Path(self.filename).suffix != f".{self.form}":
            self.stored_name = ""
            self.bt_save.setText("Save")
        self._start_export()

    def _start_export(self) -> None:
        self.filter = _FILTERS[self.form]
        self.sql_box.setVisible(self.form == "sql")
        self.clear_contents()
        if self.model is not None:
            function = partial(
                _export_model, self.model, self.input_data, self.form, self.table.strip(), self.key.strip()
            )
            self.start_task(function, needs_kernels=False)


def _export_model(
    model: Model, data: Table | None, file_format: str, table_name: str, key_column: str, monitor: Monitor
) -> ExportedFile:
    hint_model = unwrap_exportable_model(model)
    inputs = build_input_columns(hint_model)
    notes = [format_decision_rule(hint_model.hierarchy), *get_input_notes(hint_model)]
    column_text = format_count(len(inputs), "column")
    if file_format == "xlsx":
        contents = to_workbook(hint_model, data, monitor)
        data_note = f" It holds the Data's {format_count(len(data), 'row')}." if data else ""
        summary = f"The workbook scores the rows that you paste into its first {column_text}.{data_note}"
    elif file_format == "sql":
        contents = to_sql(hint_model, table_name, [key_column] * bool(key_column)).encode()
        summary, notes = f"The query reads {column_text} of {table_name}.", notes + get_sql_notes(inputs)
    else:
        contents, summary = to_python(hint_model).encode(), f"The module's predict(row) takes a dict of {column_text}."
    return ExportedFile(contents, "\n".join(filter(None, [summary, *notes])))
