import sqlite3
import tempfile
from pathlib import Path

import openpyxl
import pytest
from Orange.classification import MajorityLearner
from Orange.widgets.tests.utils import simulate

from orangecontrib.hint.widgets.owexportmodel import OWExportModel
from tests.loans import make_loan_model_and_data
from tests.widgets.helpers import HintWidgetTest


class TestExportModel(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWExportModel)
        self.model, self.data = make_loan_model_and_data(n_rows=5)
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.send_signals([(self.widget.Inputs.model, self.model), (self.widget.Inputs.rows, self.data)])

    def save_as(self, name):
        self.wait_for_task()
        self.widget.filename = str(self.directory / name)
        self.widget.save_file()
        return self.directory / name

    def test_each_format_is_saved(self):
        sheet = openpyxl.load_workbook(self.save_as("m.xlsx"))["Scores"]
        assert [cell.value for cell in sheet["C"][1:6]] == pytest.approx(self.data.get_column("age").tolist())
        simulate.combobox_activate_item(self.widget.controls.form, "SQL query")
        assert not self.widget.filename
        database = sqlite3.connect(":memory:")
        database.execute(
            "CREATE TABLE customers AS SELECT 'own' home, 'none' job, 30 age, 9 debt, 70 income, 4 before, 5 after"
        )
        (sql_row,) = database.execute(self.save_as("m.sql").read_text("utf-8"))
        simulate.combobox_activate_item(self.widget.controls.form, "Python module")
        exec(self.save_as("m.py").read_text(), module := {})
        row = {"home": "own", "job": "none", "age": 30, "debt": 9, "income": 70, "before": 4, "after": 5}
        self.assertAlmostEqual(module["probabilities"](row)["default"], sql_row[2])
        assert "Saved" in self.get_report_html()

    def test_an_unsupported_model_is_rejected_and_no_stale_file_is_saved(self):
        self.wait_for_task()
        self.send_signal(self.widget.Inputs.model, MajorityLearner()(self.data))
        assert not self.save_as("m.xlsx").exists() and "Only a HINT model" in self.get_error_text()
