"""Numeric targets in the widgets."""

from dataclasses import replace

import numpy as np
import pytest
from AnyQt.QtCore import Qt
from Orange.regression import MeanLearner

from orangecontrib.hint.engine.model.extras import RememberedRows
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owfeaturesweep import OWFeatureSweep
from orangecontrib.hint.widgets.owlearningcurve import OWLearningCurve
from orangecontrib.hint.widgets.owredundancyremoval import OWRedundancyRemoval
from orangecontrib.hint.widgets.views.sums.points_dialog import PointsDialog
from orangecontrib.hint.widgets.views.viewer.remembered_rows import RememberedDialog
from tests.numeric_targets import EDGE_CASE_TABLES, TABLES_BY_ROOT_KIND, get_fitted_model
from tests.widgets.helpers import wait_until
from tests.widgets.test_any_table import WIDGET_CASES
from tests.widgets.viewer.base import ViewerTest


class TestNumericTargets(ViewerTest):
    def test_every_table_gives_an_output_and_a_report(self):
        for widget_class in (OWDecompose, OWRedundancyRemoval, OWFeatureConstructor, OWLearningCurve, OWFeatureSweep):
            settings, output = WIDGET_CASES[widget_class]
            widget = self.create_widget(widget_class, stored_settings=dict(settings))
            if widget_class is OWLearningCurve:
                self.send_signal(widget.Inputs.learners, MeanLearner(), 1, widget=widget)
            for name, data in (TABLES_BY_ROOT_KIND | EDGE_CASE_TABLES).items():
                self.send_data(data, widget)
                if name == "one row" and output == "scores":
                    assert "two rows" in self.get_error_text(widget)
                else:
                    value = self.wait_for_output(output, widget)
                    assert value is not None, (name, widget_class, self.get_error_text(widget))
                    assert ("RMSE" if output == "scores" else "Method") in self.get_report_html(widget)

    def test_decompose_adds_the_interval(self):
        widget, data = self.create_widget(OWDecompose), TABLES_BY_ROOT_KIND["dates"]
        self.send_data(data, widget)
        table = self.wait_for_output("data", widget)
        predicted, low, high = table.metas.astype(float).T
        np.testing.assert_allclose(predicted, get_fitted_model("dates")(data))
        assert 0.85 < np.mean((low <= data.Y) & (high >= data.Y)) < 0.96
        assert all(variable.is_time for variable in table.domain.metas)

    def test_the_viewer_shows_every_node_and_the_error(self):
        for tab, (name, data) in enumerate([*(TABLES_BY_ROOT_KIND | EDGE_CASE_TABLES).items()] * 2):
            self.send_viewer_inputs(get_fitted_model(name), data)
            self.widget.tabs.setCurrentWidget(
                self.widget.whatif if tab >= len(TABLES_BY_ROOT_KIND | EDGE_CASE_TABLES) else self.widget.overview
            )
            for node in get_fitted_model(name).hierarchy.nodes:
                self.widget.select_node(node.name)
                assert not self.widget.grab().isNull()
            assert "Error (RMSE) on the training rows" in self.get_report_html(), name
        model, data = get_fitted_model("dates"), TABLES_BY_ROOT_KIND["dates"]
        self.send_viewer_inputs(model, data)
        rmse_days = np.sqrt(np.mean((model(data) - data.Y) ** 2)) / 86400
        assert f"{rmse_days:.3g} day" in self.widget.accuracy_label.text()

    def test_cells_are_darker_for_larger_target_values(self):
        self.send_viewer_inputs(get_fitted_model("table"), TABLES_BY_ROOT_KIND["table"])
        table_model = self.widget.panel.table.model
        items = [
            table_model.index(row, column) for row in range(table_model.n_rows) for column in table_model.output_columns
        ]
        items.sort(key=lambda item: float(item.data().split()[0]))
        lightness = [item.data(Qt.ItemDataRole.BackgroundRole).lightness() for item in items]
        assert lightness == sorted(set(lightness), reverse=True)

    def test_a_factor_is_edited_as_a_factor(self):
        data, model = TABLES_BY_ROOT_KIND["factors"], get_fitted_model("factors")
        self.send_viewer_inputs(model, data)
        self.widget.panel.points_page.view.clicked.emit(("y", 0), False)
        self.widget.open_points_dialog()
        dialog = self.widget.findChild(PointsDialog)
        dialog.fields[0].setValue(2 * dialog.fields[0].value())
        dialog.accept()
        is_first = data.get_column(model.hierarchy.root.inputs[0]) == 0
        assert self.wait_for_output("model")(data) / model(data) == pytest.approx(1 + is_first, rel=0.01)
        assert "now × " in self.widget.history.descriptions[0]

    def test_what_if_reaches_a_requested_target_value(self):
        data, model, panel = TABLES_BY_ROOT_KIND["sum"], get_fitted_model("sum"), self.widget.whatif
        self.send_viewer_inputs(model, data)
        self.widget.tabs.setCurrentWidget(panel)
        panel.override_inputs((0, 0), (1, 0), (2, 0))
        panel.goal_picker.value_edit.setText("73,000")
        panel.goal_picker.value_edit.editingFinished.emit()
        # No single change reaches the goal, so the search continues in the background.
        wait_until(lambda: panel.counterfactuals)
        ((cells, prediction),) = panel.counterfactuals
        assert cells == ((0, 2), (1, 2)) and prediction == pytest.approx(76000, abs=200)

    def test_the_held_out_error_is_computed_once_the_window_is_shown(self):
        self.send_viewer_inputs(get_fitted_model("sum"), TABLES_BY_ROOT_KIND["sum"])
        assert self.widget.accuracy_label.runner.task is None
        self.widget.show()
        wait_until(lambda: self.widget.accuracy_label.runner.task is None)
        assert self.widget.outcome.usage.accuracy < self.widget.accuracy_label.held_out_score < 320
        assert "held-out rows: about" in self.widget.accuracy_label.text()
        self.widget.hide()

    def test_remembered_rows_are_listed_separately_from_the_concepts(self):
        model = get_fitted_model("sum")
        rows = RememberedRows(("a", "b"), np.array([[0, 2]]), np.array([[123456]]), np.array([9]))
        self.send_viewer_inputs(
            model.with_hierarchy(replace(model.hierarchy, remembered_rows=rows)), TABLES_BY_ROOT_KIND["sum"]
        )
        self.widget.remembered_button.click()
        item = self.widget.findChild(RememberedDialog).row_list.topLevelItem(0)
        assert [item.text(column) for column in range(4)] == ["123,456", "9", "a0", "b2"]
        assert "123,456" in self.get_report_html() and set(self.get_node_captions()) == {"y", "a", "b", "c"}
