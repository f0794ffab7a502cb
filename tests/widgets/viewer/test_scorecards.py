"""Tests of Hierarchy Viewer with scorecards."""

import ast
from dataclasses import replace

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QLabel, QLineEdit, QMenu
from Orange.data import Domain, TimeVariable
from scipy.special import logit

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.transform import HierarchyTransform
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from orangecontrib.hint.widgets.views.sums.points_dialog import PointsDialog
from tests.engine.model.loan_scorecard import CLASSES
from tests.loans import make_loan_model_and_data
from tests.widgets.helpers import wait_until
from tests.widgets.viewer.base import ViewerTest


class TestScorecardInViewer(ViewerTest):
    def setUp(self):
        super().setUp()
        self.model, self.data = make_loan_model_and_data()
        self.page = self.widget.panel.points_page
        self.send_viewer_inputs(self.model, self.data)

    def click_entry(self, name, entry, modifier=Qt.NoModifier):
        plot = next(plot for plot in self.page.scene.plots if plot.node.name == name)
        point = self.page.view.mapFromScene(plot.mapToScene(plot.get_entry_position(entry)))
        QTest.mouseClick(self.page.view.viewport(), Qt.LeftButton, modifier, point)

    def set_points(self, points):
        self.widget.panel.edit_points_button.click()
        dialog = self.widget.findChildren(PointsDialog)[-1]
        dialog.fields[0].setValue(points)
        dialog.accept()

    def set_input_text(self, index, text):
        panel = self.widget.whatif
        panel.input_list.itemClicked.emit(panel.input_list.topLevelItem(index), 1)
        menu = panel.findChildren(QMenu)[-1]
        QTest.keyClicks(menu.findChild(QLineEdit), text + "\r")
        hint = menu.findChild(QLabel).text()
        menu.close()
        return hint

    def test_sums_have_role_badges_and_all_terms_are_on_one_page(self):
        boxes = {node.box.name: node.box for node in self.widget.graph.scene.nodes}
        sums = {name: box.badge_text.strip() for name, box in boxes.items() if box.is_sum}
        assert sums == {"risk": "scorecard", "person": "subtotal", "debt / income": "index", "after − before": "index"}
        assert boxes["home & job"].note == "saves 11%"
        plot_names = [plot.node.name for plot in self.page.scene.plots]
        assert plot_names == ["after − before", "debt / income", "home & job", "home", "age"]
        assert "log odds of default" in self.page.heading.text()
        assert "3 concepts; the other input acts separately." in self.widget.overview.toPlainText()

    def test_values_and_knots_select_their_rows(self):
        home, age = self.data.get_column("home"), self.data.get_column("age")
        self.click_entry("home", 1)
        np.testing.assert_array_equal(self.wait_for_output("selected_data").ids, self.data.ids[home == 1])
        self.click_entry("age", 1)
        np.testing.assert_array_equal(
            self.wait_for_output("selected_data").ids, self.data.ids[(age >= 30) & (age < 50)]
        )
        self.click_entry("after − before", 0, Qt.ControlModifier)
        has_decreased = self.data.get_column("after") < self.data.get_column("before")
        np.testing.assert_array_equal(
            self.wait_for_output("selected_data").ids, self.data.ids[has_decreased | (age >= 30) & (age < 50)]
        )
        assert self.wait_for_output("concept_table").get_column("Rows")[-2] == has_decreased.sum()

    def test_edited_points_change_predictions_and_can_be_undone_and_saved(self):
        self.click_entry("home", 1)
        self.set_points(2)
        self.widget.select_node("debt / income")
        self.widget.rename_concept("burden", [])
        self.click_entry("burden", 1)
        self.set_points(1.5)  # the current value, so no edit is added
        edited = self.wait_for_output("model")
        shift = logit(edited(self.data, edited.Probs)[:, 1]) - logit(self.model(self.data, edited.Probs)[:, 1])
        np.testing.assert_allclose(shift, 2.5 * (self.data.get_column("home") == 1), atol=1e-9)
        assert self.wait_for_output("concept_data").domain["burden"].is_continuous and len(self.widget.edits) == 2

        settings = self.widget.settingsHandler.pack_data(self.widget)
        settings = ast.literal_eval(repr({k: v for k, v in settings.items() if k != "savedWidgetGeometry"}))
        reopened = self.create_widget(OWHierarchyViewer, stored_settings=settings)
        self.send_viewer_inputs(self.model, self.data, reopened)
        assert self.wait_for_output("model", reopened).hierarchy == edited.hierarchy
        np.testing.assert_array_equal(
            self.wait_for_output("selected_data", reopened).ids, self.wait_for_output("selected_data").ids
        )

        *intermediate, root = self.model.hierarchy.concepts
        flipped = replace(root, table=replace(root.sum, classes=(1, 0)))
        self.send_viewer_inputs(
            self.model.with_hierarchy(replace(self.model.hierarchy, concepts=(*intermediate, flipped))), None, reopened
        )
        assert reopened.edited_hierarchy.skipped_edits == [0]

        for _ in range(2):
            self.widget.history.undo_button.click()
        assert self.wait_for_output("model").hierarchy == self.model.hierarchy

    def test_what_if_parses_typed_numbers_and_its_counterfactuals_are_valid(self):
        panel = self.widget.whatif
        self.widget.tabs.setCurrentWidget(panel)
        assert "not a number" in self.set_input_text(2, "old")
        self.set_input_text(2, "50")
        row = self.data[:1].copy()
        with row.unlocked():
            row[0, "age"] = 50
        np.testing.assert_allclose(panel.trace.probabilities, self.model(row, self.model.Probs)[0])
        assert self.get_node_captions()["age"] == "▸ 50" and panel.trace.points["person"][1] == 0.1
        assert panel.counterfactuals
        for ((feature, value),), outcome in panel.counterfactuals:
            modified_row = row.X.copy()
            modified_row[0, feature] = value
            assert self.model(modified_row)[0] == outcome != self.model(row)[0]
        self.widget.select_node("person")
        self.widget.rename_concept("who", [])
        assert "This case totals" in self.page.heading.text()

    def test_a_time_variable_is_formatted_and_parsed_as_a_date(self):
        inputs = [TimeVariable("age", have_date=1) if v.name == "age" else v for v in self.data.domain.attributes]
        self.send_viewer_inputs(HINTModel(self.model.hierarchy, Domain(inputs, self.data.domain.class_var)))
        self.widget.tabs.setCurrentWidget(self.widget.whatif)
        self.set_input_text(2, "1971-01-01")
        assert self.get_node_captions()["age"] == "▸ 1971-01-01" and self.widget.whatif.trace.points["person"][1] == 0.2

    def test_every_node_of_every_scorecard_paints_and_reports(self):
        sources = [make_loan_model_and_data(link) for link in CLASSES]
        subhierarchy = self.model.hierarchy.below(["debt / income", "person"])
        sources.append((HierarchyTransform(subhierarchy, self.data.domain.attributes), None))
        for tab, (source, data) in enumerate(sources):
            self.send_viewer_inputs(source, data)
            self.widget.tabs.setCurrentIndex(tab % 2)
            for node in source.hierarchy.nodes:
                self.widget.select_node(node.name)
                assert not self.widget.grab().isNull()
            report = self.get_report_html()
            assert "&lt;b&gt;other" in report and "<b>other" not in report

    def test_refits_count_the_concepts_that_recur_and_can_be_cancelled(self):
        panel = self.widget.refit_panel
        assert not panel.button.isEnabled()
        data = load_sample("monk-1-all")
        model = HINTLearner("min_complexity")(data)
        model.learner_params = {"method": "min_complexity"}
        self.send_viewer_inputs(model, data)
        panel.button.click()
        panel.button.click()
        assert panel.runner.task is None and not panel.recurrence_counts
        panel.button.click()
        wait_until(lambda: panel.runner.task is None)
        assert "Recurs: in 10 of 10" in ": ".join(sum(self.widget.view_model.get_node_facts("x1 = x2"), ()))
        self.send_viewer_inputs(model, data[:100])
        assert not self.widget.view_model.recurrence_counts
