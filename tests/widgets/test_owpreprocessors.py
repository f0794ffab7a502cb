"""Redundancy Removal and Feature Constructor."""

from unittest.mock import patch

from AnyQt.QtCore import QItemSelectionModel, Qt
from Orange.data import DiscreteVariable, Domain, Table
from Orange.widgets.tests.utils import simulate

from orangecontrib.hint import ConstructFeatures, RemoveRedundant
from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owredundancyremoval import OWRedundancyRemoval
from tests.widgets.helpers import HintWidgetTest

PAPER_SETTINGS = {"method": "min_complexity"}


def drop_column(table, name):
    return table.transform(Domain([v for v in table.domain.attributes if v.name != name], table.domain.class_var))


class PreprocessorTestMixin:
    def setUp(self):
        self.widget = self.create_widget(self.widget_class, stored_settings=dict(PAPER_SETTINGS))
        self.monk = load_sample("monk-1")

    def get_named_output(self, name="data"):
        return self.get_output(getattr(self.widget.Outputs, name), widget=self.widget)

    def set_checked(self, view, row, is_checked):
        state = Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked
        view.list_model.setData(view.list_model.index(row, 0), state, Qt.ItemDataRole.CheckStateRole)
        self.wait_for_task()

    def reload_widget(self):
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.widget = self.create_widget(self.widget_class, stored_settings=settings)

    def test_outputs_agree_and_only_the_preprocessor_needs_no_data(self):
        self.send_data(self.monk)
        assert self.get_named_output("preprocessor")(self.monk).domain == self.get_named_output().domain
        assert self.get_named_output("hierarchy").hierarchy.root is None
        self.send_data(None)
        assert (self.get_named_output(), self.get_named_output("hierarchy")) == (None, None)
        assert self.get_named_output("preprocessor") is not None
        assert "once there is data" in self.widget.summary_label.text()

    def test_invalid_data_shows_an_error(self):
        self.send_data(Table("housing"))
        assert "numeric" in self.get_error_text()
        self.send_data(Table("titanic"))
        assert "contradict" in self.get_error_text()
        assert self.get_named_output() is None
        simulate.combobox_activate_item(self.widget.controls.method, "Minimal error")
        self.wait_for_task()
        assert (self.get_error_text(), len(self.get_named_output())) == ("", 2201)
        assert self.get_named_output("preprocessor").method == "min_error"
        assert self.widget_class.settingsHandler.known_settings["method"].default == "auto"

    def test_cancel_and_start_again(self):
        self.send_signal(self.widget.Inputs.data, self.monk)
        assert self.widget.summary_label.text() == "Searching…"
        self.widget.run_button.click()
        assert self.widget.summary_label.text() == ""
        assert (self.widget.task, self.get_named_output(), self.widget.run_button.text()) == (None, None, "Start")
        self.widget.run_button.click()
        self.wait_for_task()
        assert len(self.get_named_output()) == 124

    def test_replaced_data_leaves_no_stale_output(self):
        self.send_signal(self.widget.Inputs.data, self.monk)
        self.send_data(load_sample("table-1"))
        assert len(self.get_named_output()) == 11

    def test_an_unknown_method_is_reported(self):
        self.widget = self.create_widget(self.widget_class, stored_settings={"method": "future"})
        self.send_data(self.monk)
        assert "future" in self.get_error_text()
        assert self.get_named_output("preprocessor") is None

    def test_html_in_names_is_escaped_in_the_report(self):
        self.get_report_html()
        variables = [DiscreteVariable(f"<b>{v.name}", v.values) for v in self.monk.domain.attributes]
        self.send_data(Table.from_numpy(Domain(variables, self.monk.domain.class_var), self.monk.X, self.monk.Y))
        assert "&lt;b&gt;x5" in self.get_report_html()
        assert "<b>x" not in self.get_report_html()


class TestRedundancyRemoval(PreprocessorTestMixin, HintWidgetTest):
    widget_class = OWRedundancyRemoval

    def get_attribute_names(self):
        return [variable.name for variable in self.get_named_output().domain.attributes]

    def test_a_veto_applies_to_the_outputs_and_persists_after_column_removal(self):
        self.send_data(self.monk)
        row = [change.feature for change in self.widget.changes].index("x4")
        self.widget.change_list.selectRow(row)
        assert "of 124 rows" in self.widget.details_label.text()
        self.set_checked(self.widget.change_list, row, False)
        assert self.get_attribute_names() == ["x1", "x2", "x4", "x5"]
        assert self.get_named_output("preprocessor").keep == ("x4",)
        self.reload_widget()
        self.send_data(drop_column(self.monk, "x3"))
        assert self.get_attribute_names() == ["x1", "x2", "x4", "x5"]
        self.widget.reset_button.click()
        self.wait_for_task()
        assert self.get_attribute_names() == ["x1", "x2", "x5"]

    def test_changes_without_evidence_raise_a_warning(self):
        self.send_data(Table("heart_disease"))
        assert self.widget.Warning.untested.is_shown()
        self.send_data(self.monk)
        assert not self.widget.Warning.untested.is_shown()


class TestFeatureConstructor(PreprocessorTestMixin, HintWidgetTest):
    widget_class = OWFeatureConstructor

    def get_output_leaves(self):
        hierarchy = self.get_named_output("hierarchy").hierarchy
        return [sorted(hierarchy[name].leaves) for name in hierarchy.outputs]

    def combine_columns(self, rows):
        for row in rows:
            self.widget.column_view.selectionModel().select(
                self.widget.column_model.index(row), QItemSelectionModel.Select
            )
        self.widget.combine_button.click()
        self.wait_for_task()

    def test_changing_the_feature_count_or_check_states_needs_no_new_search(self):
        self.send_data(self.monk)
        with patch.object(ConstructFeatures, "rank", side_effect=AssertionError):
            self.widget.controls.n_features.setValue(2)
            self.wait_for_task()
            self.set_checked(self.widget.candidate_list, 0, False)
            self.set_checked(self.widget.candidate_list, 4, True)
        assert self.get_output_leaves() == [["x1", "x2"], list(self.widget.ranking.candidates[4].leaves)]
        assert self.get_named_output("preprocessor")(self.monk).domain == self.get_named_output().domain

    def test_a_manual_bound_set_is_shown_and_persists_after_column_removal(self):
        self.send_data(self.monk)
        self.combine_columns([0, 1, 4])
        assert self.widget.table_view.view_model.concept.inputs == ("x1", "x2", "x5")
        self.reload_widget()
        self.send_data(drop_column(self.monk, "x3"))
        assert ["x1", "x2", "x5"] in self.get_output_leaves()
        self.send_data(load_sample("table-1"))
        assert self.widget.Warning.missing_columns.is_shown()
        assert len(self.get_output_leaves()) == 3

    def test_the_preprocessor_can_prepare_for_logistic_regression(self):
        self.widget.next_learner = "Logistic Regression"
        self.widget.refit_preprocessor()
        encoded_data = self.get_output(self.widget.Outputs.preprocessor)(self.monk)
        assert all(variable.is_continuous for variable in encoded_data.domain.attributes)

    def test_an_invalid_bound_set_is_reverted(self):
        self.send_data(load_sample("housing-loans"))
        self.combine_columns(range(12))
        assert "fewer inputs" in str(self.widget.Warning.not_combined)
        assert (self.widget.include, len(self.get_output_leaves())) == ([], 4)


class TestDefaultMethod(HintWidgetTest):
    def get_attribute_names(self):
        return [variable.name for variable in self.get_output(self.widget.Outputs.data).domain.attributes]

    def test_a_veto_needs_no_new_search(self):
        self.widget, monk = self.create_widget(OWRedundancyRemoval), load_sample("monk-1")
        self.send_data(monk)
        assert self.get_attribute_names() == ["x1", "x2", "x5"]
        with patch.object(RemoveRedundant, "fit", side_effect=AssertionError):
            for name in ("x4", "x5"):
                row = [change.feature for change in self.widget.changes].index(name)
                PreprocessorTestMixin.set_checked(self, self.widget.change_list, row, False)
        reduced_data = self.get_output(self.widget.Outputs.data)
        assert reduced_data.domain.attributes == tuple(monk.domain[name] for name in ("x1", "x2", "x4", "x5"))
        assert self.get_output(self.widget.Outputs.preprocessor)(monk).domain == reduced_data.domain

    def test_the_largest_bound_set_is_only_for_the_papers_methods(self):
        self.widget, monk = self.create_widget(OWFeatureConstructor), load_sample("monk-1")
        self.send_data(monk)
        assert self.get_attribute_names()[6] == "x1 = x2 or x5 = 1"
        augmented_data = self.get_output(self.widget.Outputs.data)
        assert self.get_output(self.widget.Outputs.preprocessor)(monk).domain == augmented_data.domain
        assert not self.widget.controls.max_bound.isVisibleTo(self.widget)
        assert "Most inputs joined" not in self.get_report_html()
        simulate.combobox_activate_item(self.widget.controls.method, "Minimal complexity")
        self.wait_for_task()
        assert self.widget.controls.max_bound.isVisibleTo(self.widget)
        assert "Most inputs joined" in self.get_report_html()
