import ast
import pickle
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import numpy as np
from Orange.data import Domain, Table
from Orange.preprocess import Discretize
from orangewidget.tests.utils import simulate

from orangecontrib.hint.dexi.writing import to_dexi
from orangecontrib.hint.samples import load_housing_model, load_sample
from orangecontrib.hint.widgets.methods import METHOD_LABELS
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from tests.widgets.edge_case_tables import make_edge_case_tables
from tests.widgets.helpers import HintWidgetTest, wait_until

BEST_HIERARCHY = replace(load_housing_model().hierarchy.renamed({"house": "<b>x</b>"}), notes=("A <i>note</i>.",))


def search_until_stopped(dataset, options, monitor):
    monitor.on_best(BEST_HIERARCHY)
    while not monitor.is_stop_requested():
        monitor.report_progress(0.5)
        Event().wait(0.005)
    return BEST_HIERARCHY


class TestDecompose(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWDecompose)
        self.monk = load_sample("monk-1")

    def select_method(self, method):
        simulate.combobox_activate_item(self.widget.controls.method, METHOD_LABELS[method])
        self.wait_for_task()

    def start_blocking_search(self):
        self.enterContext(patch("orangecontrib.hint.engine.fit.learn_hierarchy", search_until_stopped))
        self.send_signal("Data", load_sample("housing-loans"))
        wait_until(lambda: "Best so far" in self.widget.outline.heading.text())

    def test_sends_a_learner_without_data(self):
        assert (self.get_output("Learner").method, self.get_output("Model")) == ("auto", None)

    def test_directions_apply_to_the_model_and_are_saved(self):
        self.send_data(load_sample("housing-loans"))
        direction_list = self.widget.direction_list
        names = [attribute.name for attribute in self.widget.data.domain.attributes]
        direction_list.buttons["All Raise"].click()
        direction_list.list.topLevelItem(0).setSelected(True)
        direction_list.buttons["None"].click()
        self.wait_for_task()
        expected = dict.fromkeys(names[1:], 1)
        assert self.get_output("Model").hierarchy.monotone == expected
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.send_data(self.monk)
        assert self.get_output("Learner").monotone is None
        assert self.create_widget(OWDecompose, stored_settings=settings).learner.monotone == expected

    def test_each_method_learns_monk_1(self):
        space = load_sample("monk-1-all")
        self.send_data(self.monk)
        for method, min_accuracy in [("auto", 1), ("min_complexity", 1), ("min_error", 0.9)]:
            self.select_method(method)
            model = pickle.loads(pickle.dumps(self.get_output("Model")))
            assert self.get_output("Learner").method == method and (model(space) == space.Y).mean() >= min_accuracy

    def test_columns_are_added_or_replace_the_inputs_without_a_new_fit(self):
        self.send_data(self.monk)
        model, augmented_data = self.get_output("Model"), self.get_output("Data")
        assert augmented_data.domain.attributes[:6] == self.monk.domain.attributes
        assert len(augmented_data.domain.attributes) > 6
        simulate.combobox_activate_index(self.widget.controls.columns, 1)
        self.wait_for_task()
        replaced_data = self.get_output("Data")
        assert "x1" not in replaced_data.domain and self.get_output("Model") is model
        np.testing.assert_array_equal(replaced_data.ids, self.monk.ids)

    def test_the_choice_of_columns_can_change_during_a_fit(self):
        self.send_signal("Data", self.monk)
        simulate.combobox_activate_index(self.widget.controls.columns, 1)
        self.wait_for_task()
        assert "x1" not in self.get_output("Data").domain

    def test_stop_keeps_the_best_hierarchy_and_html_is_escaped(self):
        self.start_blocking_search()
        assert self.widget.outline.tree.topLevelItem(0).child(0).text(0) == "<b>x</b>"
        self.widget.stop_button.click()
        self.wait_for_task()
        assert self.get_output("Model").hierarchy == BEST_HIERARCHY
        assert self.widget.outline.notes.text() == BEST_HIERARCHY.notes[0]
        assert "&lt;b&gt;x" in self.get_report_html() and "stopped early" in self.get_report_html()

    def test_removing_the_data_cancels_the_fit(self):
        self.start_blocking_search()
        thread = self.widget.task.thread
        self.send_data(None)
        wait_until(lambda: not thread.is_alive())
        assert self.get_output("Model") is self.get_output("Data") is None
        assert not self.widget.stop_button.isEnabled() and not self.widget.outline.tree.topLevelItemCount()

    def test_the_error_for_invalid_data_suggests_a_widget(self):
        self.send_data(self.monk)
        no_target = self.monk.transform(Domain(self.monk.domain.attributes))
        for data, suggested_widget in [(no_target, "Select Columns"), (self.monk[:0], "File")]:
            self.send_data(data)
            assert suggested_widget in self.get_error_text()
            assert self.get_output("Model") is None and self.get_output("Learner")

    def test_edge_case_tables_give_a_model_that_can_be_exported(self):
        self.widget.effort = 0.25
        for name, data in {**make_edge_case_tables(), "one row": self.monk[:1]}.items():
            with self.subTest(name):
                self.send_data(data)
                model = self.get_output("Model")
                assert len(self.get_output("Data")) == len(data)
                assert (model(data) == data.Y).mean() > (0.85 if data.X.shape[1] else 0.3)
                assert model.hierarchy.root.name.encode() in to_dexi(model).contents

    def test_contradictory_rows_fail_with_min_complexity_but_not_min_error(self):
        self.select_method("min_complexity")
        self.send_data(Table("titanic"))
        assert "contradict" in self.get_error_text() and self.get_output("Model") is None
        self.select_method("min_error")
        assert not self.get_error_text() and self.get_output("Model")

    def test_a_preprocessor_is_applied_to_raw_rows(self):
        iris = Table("iris")
        self.select_method("min_error")
        self.send_signal("Preprocessor", Discretize())
        self.send_data(iris)
        model = self.get_output("Model")
        assert model.domain.attributes[0].is_discrete and (model(iris) == iris.Y).mean() > 0.85
        assert self.get_output("Data").domain.attributes[:4] == iris.domain.attributes

    def test_without_auto_apply_settings_wait_for_the_button(self):
        self.widget.controls.auto_apply.click()
        self.select_method("min_error")
        assert self.widget.Warning.outdated.is_shown() and self.get_output("Learner").method == "auto"
        self.widget.commit.now()
        assert not self.widget.Warning.active and self.get_output("Learner").m is None

    def test_settings_are_literals_and_name_the_method(self):
        self.select_method("min_complexity")
        self.widget.controls.max_bound.setValue(3)
        self.widget.learner_name = "Mine"
        settings = ast.literal_eval(repr(self.widget.settingsHandler.pack_data(self.widget)))
        self.widget = self.create_widget(OWDecompose, stored_settings=settings)
        self.send_data(self.monk)
        learner = self.get_output("Learner")
        assert (learner.method, learner.max_bound, self.get_output("Model").name) == ("min_complexity", 3, "Mine")

    def test_a_workflows_method_does_not_become_the_default(self):
        self.select_method("min_error")
        assert OWDecompose.settingsHandler.known_settings["method"].default == "auto"

    def test_an_unknown_method_is_reported(self):
        self.widget = self.create_widget(OWDecompose, stored_settings={"method": "later"})
        self.send_data(self.monk)
        assert "'later'" in self.get_error_text() and self.get_output("Learner") is None
