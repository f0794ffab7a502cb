"""Tests of every widget with a Data input on valid, degenerate and invalid tables."""

from Orange.data import DiscreteVariable

from orangecontrib.hint import C45Learner, HINTLearner
from orangecontrib.hint.widgets.owc45 import OWC45
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owfeaturesweep import OWFeatureSweep
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from orangecontrib.hint.widgets.owlearningcurve import OWLearningCurve
from orangecontrib.hint.widgets.owpartitionexplorer import OWPartitionExplorer
from orangecontrib.hint.widgets.owredundancyremoval import OWRedundancyRemoval
from tests.any_table import (
    make_clean_table,
    make_degenerate_tables,
    make_equivalent_pairs,
    make_invalid_tables,
    make_learnable_tables,
    with_column,
)
from tests.test_any_table import EQUIVALENT_TEST_TABLES
from tests.widgets.helpers import HintWidgetTest

#: For each widget class, settings that keep the test fast and the name of the output to check.
WIDGET_CASES = {
    OWDecompose: ({}, "data"),
    OWRedundancyRemoval: ({}, "data"),
    OWFeatureConstructor: ({}, "data"),
    OWPartitionExplorer: ({}, "model"),
    OWC45: ({}, "model"),
    OWLearningCurve: ({"n_points": 2, "repeats": 2}, "scores"),
    OWFeatureSweep: ({"max_features": 1, "folds": 2}, "scores"),
}
VALID_TABLES = (
    make_learnable_tables()
    | make_degenerate_tables()
    | {name: second for name, (_, second) in make_equivalent_pairs().items()}
)


class TestAnyTable(HintWidgetTest):
    def setUp(self):
        self.training_widgets = [
            self.create_widget(widget_class, stored_settings=dict(WIDGET_CASES[widget_class][0]))
            for widget_class in WIDGET_CASES
        ]
        for widget in self.training_widgets:
            if isinstance(widget, OWLearningCurve):
                self.send_signal(widget.Inputs.learners, C45Learner(), 1, widget=widget)

    def run_concurrently(self, data):
        """Send `data` to all widgets before waiting for any, as Canvas does, and yield each widget with its output."""
        for widget in self.training_widgets:
            self.send_signal(widget.Inputs.data, data, widget=widget)
        for widget, (_, output_name) in zip(self.training_widgets, WIDGET_CASES.values(), strict=True):
            self.wait_for_task(widget)
            yield widget, self.get_output(getattr(widget.Outputs, output_name), widget=widget)

    def test_a_valid_table_gives_an_output_and_a_report(self):
        for name, data in VALID_TABLES.items():
            for widget, output in self.run_concurrently(data):
                if len(data) == 1 and isinstance(widget, OWLearningCurve | OWFeatureSweep):
                    assert "two rows" in self.get_error_text(widget)
                else:
                    error_text = self.get_error_text(widget)
                    assert output is not None and not error_text, (name, widget.name, error_text)
                assert "<b>grade" not in self.get_report_html(widget), (name, widget.name)

    def test_an_invalid_table_shows_an_error_and_clears_the_output(self):
        assert all(output is not None for _, output in self.run_concurrently(make_clean_table()))
        for name, (data, expected_message) in make_invalid_tables().items():
            for widget, output in self.run_concurrently(data):
                assert output is None and expected_message in self.get_error_text(widget), (name, widget.name)

    def test_concurrent_widgets_learn_the_same_hierarchy_as_a_script(self):
        data = VALID_TABLES["5,000 values"]
        list(self.run_concurrently(data))
        assert self.training_widgets[0].model.hierarchy == HINTLearner()(data).hierarchy

    def test_a_data_warning_is_shown_until_the_data_is_fixed(self):
        ambiguous_data = with_column(make_clean_table(), DiscreteVariable("c1", ("Yes", "yes")), 0)
        for data in (ambiguous_data, make_clean_table()):
            for widget, _ in self.run_concurrently(data):
                assert ("'Yes' and 'yes'" in "".join(map(str, widget.Warning.active))) == (data is ambiguous_data)

    def test_the_viewer_accepts_every_model_and_table(self):
        self.widget, model = self.create_widget(OWHierarchyViewer), HINTLearner()(make_clean_table())
        cases = [(HINTLearner()(data), data) for data in VALID_TABLES.values()]
        cases += [(model, data) for data, _ in make_invalid_tables().values()]
        for source, data in cases:
            self.send_signal(self.widget.Inputs.hierarchy, source)
            self.send_data(data)
            assert self.get_output(self.widget.Outputs.model).hierarchy == source.hierarchy
            assert "<b>grade" not in self.get_report_html()
        for name, data in EQUIVALENT_TEST_TABLES.items():
            self.send_data(data)
            assert not self.widget.Warning.active, name
            assert ("100.00%" in self.widget.accuracy_label.text()) == ("y" in data.domain), name
