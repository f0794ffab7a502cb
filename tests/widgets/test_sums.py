"""Tests of the learner widgets with hierarchies that contain sums."""

from unittest.mock import patch

from orangecontrib.hint import ConstructFeatures, HINTLearner
from orangecontrib.hint.engine.preprocessing.candidates import Ranking
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owfeatureconstructor import OWFeatureConstructor
from orangecontrib.hint.widgets.owpartitionexplorer import OWPartitionExplorer
from tests.loans import make_loan_model_and_data
from tests.widgets.helpers import HintWidgetTest


class TestSums(HintWidgetTest):
    def test_decompose_summarizes_the_concepts_and_keeps_the_inputs_of_the_root(self):
        model, data = make_loan_model_and_data()
        self.widget = self.create_widget(OWDecompose, stored_settings={"columns": "replace"})
        with patch.object(HINTLearner, "fit_storage", lambda *_: model):
            self.send_data(data)
        assert self.widget.outline.heading.text().startswith("3 concepts; the other input acts separately.")
        assert self.widget.outline.tree.topLevelItem(0).text(1) == "scorecard"
        columns = [variable.name for variable in self.get_output("Data").domain.attributes]
        assert columns == ["home & job", "debt / income", "after − before", "person"]

    def test_feature_constructor_shows_candidates_that_are_sums(self):
        model, data = make_loan_model_and_data()
        ranking = Ranking.from_hierarchy(model.hierarchy.below(["person", "debt / income", "home & job"]), "abc", 3)
        self.widget = self.create_widget(OWFeatureConstructor)
        with patch.object(ConstructFeatures, "rank", lambda *_: ranking):
            self.send_data(data)
        assert self.get_output("Data").domain["debt / income"].is_continuous
        for row, expected_names in enumerate([["home", "age"], ["debt / income"], []]):
            self.widget.candidate_list.selectRow(row)
            assert [plot.node.name for plot in self.widget.points_page.scene.plots] == expected_names
            assert not self.widget.grab().isNull() and "Selected candidate" in self.get_report_html()

    def test_partition_explorer_can_finish_with_a_scorecard(self):
        model, data = make_loan_model_and_data()
        self.widget = self.create_widget(OWPartitionExplorer, stored_settings={"finish": True, "method": "min_error"})
        with patch.object(HINTLearner, "fit_storage", lambda *_: model):
            self.send_data(data)
        assert "A scorecard with 3 concepts" in self.widget.model_label.text() and "log odds" in self.get_report_html()
