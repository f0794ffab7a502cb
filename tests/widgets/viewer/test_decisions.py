"""Tests of the Costs and Reasons tabs of Hierarchy Viewer."""

import numpy as np
from Orange.classification import CalibratedLearner, ThresholdClassifier
from Orange.data import Table
from Orange.widgets.data.owrank import OWRank

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from tests.loans import make_loan_model_and_data
from tests.widgets.helpers import wait_until
from tests.widgets.viewer.base import ViewerTest


class TestDecisions(ViewerTest):
    def setUp(self):
        super().setUp()
        self.model, self.data = make_loan_model_and_data()
        self.default_probabilities = self.model(self.data, self.model.Probs)[:, 1]
        self.send_viewer_inputs(self.model, self.data)

    def test_the_model_follows_the_controls_and_they_are_saved(self):
        panel = self.widget.costs_panel
        panel.mode_buttons["threshold"].click()
        panel.threshold_spin.setValue(20)
        assert (self.wait_for_output("model")(self.data) == (self.default_probabilities >= 0.2)).all()
        panel.mode_buttons["costs"].click()
        panel.cost_fields["default", "repaid"].setValue(9)
        assert (self.wait_for_output("model")(self.data) == (self.default_probabilities > 0.1)).all()
        wait_until(lambda: panel.runner.task is None)
        n_false_negatives = ((self.default_probabilities <= 0.1) & (self.data.Y == 1)).sum()
        n_false_positives = ((self.default_probabilities > 0.1) & (self.data.Y == 0)).sum()
        assert f"The errors cost {9 * n_false_negatives + n_false_positives}." in panel.summary.text()
        assert "10% or more" in self.get_report_html()

        settings = self.widget.settingsHandler.pack_data(self.widget)
        reopened = self.create_widget(OWHierarchyViewer, stored_settings=settings)
        self.send_viewer_inputs(self.model, self.data, reopened)
        assert reopened.costs_panel.mode_buttons["costs"].isChecked()
        assert (self.wait_for_output("model", reopened)(self.data) == (self.default_probabilities > 0.1)).all()
        self.send_viewer_inputs(*make_loan_model_and_data("softmax"), reopened)
        assert self.wait_for_output("model", reopened).hierarchy.costs is None
        assert reopened.costs_panel.mode_buttons["likeliest"].isChecked()

    def test_the_reasons_output_explains_the_selected_class(self):
        for label, probabilities in (
            ("default", self.default_probabilities),
            ("repaid", 1 - self.default_probabilities),
        ):
            reasons = self.wait_for_output("reasons")
            np.testing.assert_allclose(reasons.get_column(f"p({label})"), probabilities)
            self.widget.reasons_panel.class_combo.setCurrentIndex(0)
            self.widget.reasons_panel.class_combo.textActivated.emit("repaid")
        table = self.wait_for_output("importances")
        assert dict(zip(table.metas[:, 0], table.X[:, 0], strict=True)) == self.model.importances
        self.send_viewer_inputs(None)
        assert self.wait_for_output("reasons") is None and self.wait_for_output("importances") is None

    def test_the_learner_scores_features_in_rank(self):
        rank, learner = self.create_widget(OWRank), HINTLearner(effort=0.1)
        self.send_signal(rank.Inputs.scorer, learner, 1, widget=rank)
        self.send_signal(rank.Inputs.data, self.data, widget=rank)
        self.wait_until_finished(rank, timeout=60_000)
        scores = self.get_output(rank.Outputs.scores, widget=rank)
        assert dict(zip(scores.metas[:, 0], scores.X[:, -1], strict=True)) == learner(self.data).importances

    def test_wrapped_models_open_and_a_table_shows_its_probabilities(self):
        self.send_viewer_inputs(ThresholdClassifier(self.model, 0.2), self.data)
        assert (self.wait_for_output("model")(self.data) == (self.default_probabilities >= 0.2)).all()
        assert self.widget.costs_panel.mode_buttons["threshold"].isChecked()
        assert self.widget.costs_panel.threshold_spin.value() == 20
        data = Table("titanic")
        self.send_viewer_inputs(CalibratedLearner(HINTLearner("min_error", m=2))(data), data)
        assert self.widget.Warning.calibrated.is_shown() and not self.get_error_text()
        view_model = self.widget.panel.table.view_model
        rule = view_model.concept.lookup.distributions[:, 1].argmin()
        assert view_model.format_output(np.array([rule])).endswith(
            f"no ({view_model.concept.lookup.distributions[rule, 1]:.0%} yes)"
        )
