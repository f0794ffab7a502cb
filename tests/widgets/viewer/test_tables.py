"""Tests of Hierarchy Viewer with hierarchies of lookup tables."""

import ast
import pickle
from ast import literal_eval
from dataclasses import replace
from pathlib import Path

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QMenu
from Orange.classification import MajorityLearner
from Orange.data import DiscreteVariable, Domain, StringVariable, Table
from Orange.widgets.model.owloadmodel import OWLoadModel
from Orange.widgets.tests.utils import simulate
from orangecanvas.registry import WidgetDescription
from orangecanvas.scheme import Scheme
from scipy.special import softmax

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup, enumerate_combinations
from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.transform import HierarchyTransform
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owdeximodel import OWDexiModel
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from orangecontrib.hint.widgets.owredundancyremoval import OWRedundancyRemoval
from orangecontrib.hint.widgets.views.viewer.concept_panel import RenameDialog
from tests.engine.interpretation.builders import build_deep_chain
from tests.engine.model.random_hierarchies import make_random_hierarchy
from tests.widgets.viewer.base import ViewerTest

EQUALITY_CONCEPT = "x1 = x2"


def make_transform(hierarchy):
    return HierarchyTransform(hierarchy, [DiscreteVariable(f.name, f.values) for f in hierarchy.features])


class TestHierarchyViewer(ViewerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.data = load_sample("monk-1-all")
        cls.model = HINTLearner("min_complexity")(cls.data)

    def click_node(self, name, on_toggle=False):
        view = self.widget.graph.view
        node = next(node for node in self.widget.graph.scene.nodes if node.box.name == name)
        point = view.mapFromScene((node.toggle_rect if on_toggle else node.rect).center())
        QTest.mouseClick(view.viewport(), Qt.LeftButton, pos=point)

    def select_cell(self, row, column):
        table = self.widget.panel.table
        table.table.setCurrentIndex(table.model.index(row, column))

    def apply_edits(self):
        """Rename the equality concept and its values, and correct it to be true for x1 = 1, x2 = 2."""
        self.click_node(EQUALITY_CONCEPT)
        self.widget.rename_concept("<b>a&b</b>", ["differ", "<1"])
        self.select_cell(0, 2)
        self.widget.panel.correction_combo.activated.emit(2)
        self.wait_for_task()

    def test_it_draws_and_describes_a_model_without_data(self):
        self.send_viewer_inputs(self.model)
        assert set(self.get_node_captions()) == {"y", EQUALITY_CONCEPT, "x5 = 1", "x1", "x2", "x5"}
        assert self.get_node_captions()[EQUALITY_CONCEPT] == "equality"
        assert " or " in self.widget.panel.text_browser.toPlainText()
        assert "x3, x4, x6" in self.widget.overview.toPlainText()
        assert self.wait_for_output("model").hierarchy == self.model.hierarchy
        assert self.wait_for_output("concept_table").domain.class_var.name == "y"
        assert "<svg" in self.model._repr_svg_()

    def test_selected_rules_send_their_rows_in_every_table_mode(self):
        self.send_viewer_inputs(self.model, self.data)
        self.click_node(EQUALITY_CONCEPT)
        self.select_cell(0, 2)
        table = self.widget.panel.table
        first, second = self.model.hierarchy[EQUALITY_CONCEPT].inputs
        expected = (self.data.get_column(first) == 0) & (self.data.get_column(second) == 1)
        np.testing.assert_array_equal(self.wait_for_output("selected_data").ids, self.data.ids[expected])
        np.testing.assert_array_equal(self.wait_for_output("annotated_data").metas[:, -1], expected)
        assert table.model.get_text(0, 2) == "no\n48 rows"
        assert self.wait_for_output("concept_table").get_column("Rows").tolist() == [48] * 9
        table.tabs.setCurrentIndex(1)
        table.table.selectAll()
        assert len(self.wait_for_output("selected_data")) == 432
        self.click_node("x5")
        assert self.wait_for_output("selected_data") is None
        assert self.wait_for_output("concept_table") is None

    def test_rules_without_rows_are_marked_as_inferred(self):
        data = load_sample("table-1")
        self.send_viewer_inputs(HINTLearner("min_complexity")(data), data)
        assert self.widget.panel.table.to_html().count("<br>inferred") == 3

    def test_edits_reach_the_outputs_and_can_be_undone(self):
        self.send_viewer_inputs(self.model, self.data)
        self.apply_edits()
        model, data = pickle.loads(pickle.dumps(self.wait_for_output("model"))), self.wait_for_output("concept_data")
        assert (model(self.data) != self.data.Y).sum() == 36
        assert "91.67% (100.00% without" in self.widget.accuracy_label.text()
        assert data.domain["<b>a&b</b>"].values == ("differ", "<1")
        assert data.get_column("<b>a&b</b>").sum() == 144 + 48
        assert "1 exception" in self.get_node_captions()["<b>a&b</b>"]
        assert (self.model(self.data) == self.data.Y).all()
        for _ in range(2):
            self.widget.history.undo_button.click()
        assert self.wait_for_output("model").hierarchy == self.model.hierarchy
        self.widget.history.redo_button.click()
        assert "<b>a&b</b>" in self.wait_for_output("concept_data").domain

    def test_edits_and_selection_persist_after_saving_and_removing_a_column(self):
        self.send_viewer_inputs(self.model, self.data)
        self.apply_edits()
        settings = self.widget.settingsHandler.pack_data(self.widget)
        settings = ast.literal_eval(repr({k: v for k, v in settings.items() if k != "savedWidgetGeometry"}))
        widget = self.create_widget(OWHierarchyViewer, stored_settings=settings)
        self.send_viewer_inputs(None, widget=widget)
        domain = self.data.domain
        other_data = load_sample("monk-2-all")
        self.send_viewer_inputs(HINTLearner("min_complexity")(other_data), other_data, widget)
        assert widget.Warning.unused_edits.is_shown()
        reduced_data = self.data.transform(
            Domain([v for v in domain.attributes if v.name != "x4"][::-1], domain.class_var)
        )
        self.send_viewer_inputs(HINTLearner("min_complexity")(reduced_data), reduced_data, widget)
        assert not widget.Warning.unused_edits.is_shown()
        np.testing.assert_array_equal(
            self.wait_for_output("model", widget)(reduced_data), self.wait_for_output("model")(self.data)
        )
        np.testing.assert_array_equal(
            self.wait_for_output("selected_data", widget).ids, self.wait_for_output("selected_data").ids
        )

    def test_the_rename_dialog_shows_validation_errors(self):
        self.send_viewer_inputs(self.model)
        self.click_node(EQUALITY_CONCEPT)
        self.widget.panel.rename_button.click()
        dialog = self.widget.findChild(RenameDialog)
        dialog.name_edit.setText("x3")
        dialog.accept()
        assert "already" in dialog.error_label.text()
        dialog.name_edit.setText("same shape")
        dialog.accept()
        assert "same shape" in self.wait_for_output("model").hierarchy.positions

    def test_what_if_traces_a_row_with_overridden_inputs(self):
        self.send_viewer_inputs(self.model, self.data)
        panel = self.widget.whatif
        self.widget.tabs.setCurrentWidget(panel)
        row = np.flatnonzero((self.data.X[:, [0, 1, 4]] == [0, 1, 1]).all(1))[0]
        panel.row_picker.number_spin.setValue(row + 1)
        assert (self.get_node_captions()["y"], self.get_node_captions()[EQUALITY_CONCEPT]) == ("▸ 0", "▸ no")
        assert panel.format_report_text().splitlines()[3:] == ["x1 → 2: 1", "x2 → 1: 1", "x5 → 1: 1"]
        panel.change_list.itemClicked.emit(panel.change_list.topLevelItem(0), 0)
        assert (self.get_node_captions()["y"], self.get_node_captions()[EQUALITY_CONCEPT]) == ("▸ 1", "▸ yes")
        panel.input_list.itemClicked.emit(panel.input_list.topLevelItem(0), 1)
        menu = panel.findChild(QMenu)
        menu.actions()[-1].trigger()
        menu.close()
        assert (self.get_node_captions()["y"], self.get_node_captions()[EQUALITY_CONCEPT]) == ("▸ ? 0 or 1", "▸ ?")
        assert panel.prediction_label.text().startswith("Open: 0 or 1")

    def test_what_if_compares_named_rows_and_is_saved(self):
        names = ["".join(str(int(code) + 1) for code in row) for row in self.data.X]
        data = self.data.add_column(StringVariable("name"), np.array(names, object))
        first, second = (np.flatnonzero((data.X[:, [0, 1, 4]] == [0, x2, 1]).all(1))[0] for x2 in (1, 0))
        self.send_viewer_inputs(self.model, data)
        panel = self.widget.whatif
        self.widget.tabs.setCurrentWidget(panel)
        simulate.combobox_activate_item(panel.row_picker.name_combo, names[first])
        simulate.combobox_activate_item(panel.other_picker.name_combo, names[second])
        simulate.combobox_activate_item(panel.goal_picker.choice_combo, "1")
        panel.input_list.topLevelItem(0).setCheckState(0, Qt.CheckState.Checked)
        panel.override_inputs((2, 3))
        assert (self.get_node_captions()[EQUALITY_CONCEPT], self.get_node_captions()["x1"]) == ("▸ no ≠ yes", "▸ 1")
        assert panel.format_report_text().splitlines()[-3:] == [
            "To reach 1, holding x1 fixed. It takes a change of 1 input:",
            "x2 → 1: 1",
            "x5 → 1: 1",
        ]
        settings = self.widget.settingsHandler.pack_data(self.widget)
        reopened = self.create_widget(OWHierarchyViewer, stored_settings={"case": literal_eval(repr(settings["case"]))})
        self.send_viewer_inputs(self.model, data[::-1], reopened)
        reopened.tabs.setCurrentWidget(reopened.whatif)
        assert (reopened.whatif.format_report_text(), reopened.whatif.get_report_rows()) == (
            panel.format_report_text(),
            panel.get_report_rows(),
        )

    def test_a_reference_marks_shared_concepts(self):
        self.send_viewer_inputs(self.model)
        self.send_signal(self.widget.Inputs.reference, self.model.transform)
        assert [node.box.name for node in self.widget.graph.scene.nodes if node.is_in_reference] == [EQUALITY_CONCEPT]
        assert "Dissimilarity 0.00" in self.widget.overview.toPlainText()

    def test_collapse_search_and_zoom(self):
        self.send_viewer_inputs(make_transform(build_deep_chain(100)))
        graph = self.widget.graph
        assert "x0" not in self.get_node_captions()
        assert len(self.widget.printable_scene.nodes) == 201
        QTest.keyClicks(graph.search_edit, "X0\r")
        assert "x0" in self.get_node_captions()
        assert self.widget.selected_name == "x0"
        graph.buttons["Collapse"].click()
        assert len(self.get_node_captions()) == 199
        zoom = graph.view.zoom
        graph.buttons["Fit"].click()
        assert graph.view.zoom < zoom
        self.send_viewer_inputs(self.model)
        self.click_node(EQUALITY_CONCEPT, on_toggle=True)
        assert "x1" not in self.get_node_captions()

    def test_a_hierarchy_without_a_root(self):
        transform = HierarchyTransform(
            self.model.hierarchy.below([EQUALITY_CONCEPT, "x5"]), self.data.domain.attributes
        )
        self.send_viewer_inputs(transform, transform.add_to(self.data))
        self.widget.tabs.setCurrentWidget(self.widget.whatif)
        self.widget.rename_concept("same", ["no", "yes"])
        assert self.wait_for_output("model") is None
        assert [variable.name for variable in self.wait_for_output("concept_data").domain.attributes[6:]] == ["same"]

    def test_sparse_tables_and_shared_inputs(self):
        self.send_viewer_inputs(make_transform(hierarchy := make_random_hierarchy(3, sparse=True)))
        assert self.widget.panel.table.model.n_rows == hierarchy.root.table.n_rules
        assert "Points decide the rest" in self.get_report_html() and "the most points win" in self.get_report_html()
        assert any(node.box.is_shared for node in self.widget.graph.scene.nodes)

    def test_an_additive_root_table_shows_points_that_match_its_predictions(self):
        logits = np.random.default_rng(0).normal(size=(8, 3)) * np.array([1, 1, 1, 3, 3, 0, 0, 0])[:, None]
        features = tuple(
            Feature(name, tuple("xyz"[:size]), (1 / size,) * size) for name, size in zip("abc", (2, 2, 3), strict=True)
        )
        rows = enumerate_combinations((2, 2, 3))[1:]
        probabilities = softmax(logits[0] + logits[np.add(rows, [1, 3, 5])].sum(1), axis=1)
        root = Concept(
            "y",
            tuple("pqr"),
            tuple("abc"),
            Lookup.from_distributions((2, 2, 3), probabilities, rows=rows, fallback=logits),
        )
        self.send_viewer_inputs(make_transform(Hierarchy(features, (root,), ("y",))))
        assert self.get_node_captions()["y"] == "sum of points"
        first, second, third = self.widget.view_model.get_weights("y")
        assert second > first > third == 0

        self.widget.tabs.setCurrentWidget(self.widget.whatif)  # the default case (x, x, x) is not a listed combination
        assert "so the points decide" in self.widget.panel.text_browser.toPlainText()
        table = self.widget.panel.table
        fired_rows = [row for row in range(8) if row == 0 or "▶" in table.model.get_text(row, 1)]
        totals = [sum(float(table.model.get_text(row, c).replace("−", "-")) for row in fired_rows) for c in (2, 3, 4)]
        np.testing.assert_allclose(softmax(totals), self.widget.whatif.trace.probabilities, atol=0.05)

        table.sparse_tabs.setCurrentIndex(0)
        table.table.selectRow(0)
        self.widget.correct_rules((root.table.outputs[0] + 1) % 3)
        assert self.get_node_captions().keys() == set("abcy") and "✎" in table.model.get_text(0, 3)

    def test_the_models_of_the_first_release_display(self):
        directory = Path(__file__).parents[2] / "stored" / "0.1.0"
        for path in sorted(directory.glob("hint*.pkcls")):
            model = pickle.loads(path.read_bytes())
            self.send_viewer_inputs(model, Table(str(directory / "rows.tab")))
            assert model.hierarchy.root.name in self.get_node_captions() and self.widget.panel.table.model.n_rows
            assert not self.widget.refit_panel.button.isEnabled()

    def test_an_unsupported_model_shows_an_error(self):
        self.send_viewer_inputs(self.model, self.data)
        self.send_viewer_inputs(MajorityLearner()(self.data), self.data)
        assert "has no hierarchy" in self.get_error_text()
        assert self.get_node_captions() == {}
        for name in ("model", "concept_data", "concept_table", "annotated_data", "selected_data"):
            assert self.wait_for_output(name) is None

    def test_unusual_data(self):
        domain, weighted = self.data.domain, self.data.copy()
        with weighted.unlocked():
            weighted.set_weights(2)
        no_class = self.data.transform(Domain(domain.attributes[::-1]))
        for data, text in [(weighted, "96 rows"), (self.data.to_sparse(), "48 rows"), (no_class, "48 rows")]:
            self.send_viewer_inputs(self.model, data)
            self.click_node(EQUALITY_CONCEPT)
            assert text in self.widget.panel.table.model.get_text(0, 1)
            assert ("100.00%" in self.widget.accuracy_label.text()) == (data is not no_class)
        self.send_viewer_inputs(self.model, Table("iris"))
        assert "x1, x2, x5" in str(self.widget.Warning.absent)
        assert "150 rows, with unknown" in self.widget.panel.text_browser.toPlainText()
        self.send_viewer_inputs(self.model, self.data[:0])
        assert self.widget.Warning.no_rows.is_shown()

    def test_a_model_that_reads_no_feature(self):
        data = self.data[self.data.Y == 1]
        self.send_viewer_inputs(HINTLearner("min_complexity")(data), data)
        for mode in range(3):
            self.widget.panel.table.tabs.setCurrentIndex(mode)
            self.widget.tabs.setCurrentIndex(mode)
            self.widget.panel.table.table.selectAll()
            assert len(self.wait_for_output("selected_data")) == len(data)
        assert "always 1" in self.get_report_html()

    def test_user_text_is_html_escaped(self):
        self.send_viewer_inputs(
            self.model.with_hierarchy(replace(self.model.hierarchy, notes=("<i>note</i>",))), self.data
        )
        self.apply_edits()
        tooltips = [node.toolTip() for node in self.widget.graph.scene.nodes]
        for html in (
            self.get_report_html(),
            "".join(tooltips),
            self.widget.panel.table.model.view_model.format_rule_tooltip(np.array([0])),
        ):
            assert "&lt;1" in html
            assert "<b>a" not in html
            assert "<i>" not in html
        assert "<b>a&b</b>" in self.widget.panel.text_browser.toPlainText()
        assert "<i>note</i>" in self.widget.overview.toPlainText()

    def test_a_proposed_link_prefers_the_hierarchy_input(self):
        for source in (OWDecompose, OWDexiModel, OWLoadModel, OWRedundancyRemoval, OWFeatureConstructor):
            scheme = Scheme()
            nodes = [
                scheme.new_node(WidgetDescription(**w.get_widget_description())) for w in (source, OWHierarchyViewer)
            ]
            (_, sink, weight), (_, _, next_weight), *_ = scheme.propose_links(*nodes)
            assert (sink.name, weight > next_weight) == ("Hierarchy", True), source
