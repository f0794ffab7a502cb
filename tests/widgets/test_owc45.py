from Orange.data import Table
from Orange.preprocess import Discretize
from Orange.widgets.visualize.owpythagorastree import OWPythagorasTree
from Orange.widgets.visualize.owtreeviewer import OWTreeGraph

from orangecontrib.hint import C45Learner
from orangecontrib.hint.widgets.owc45 import OWC45
from tests.widgets.edge_case_tables import make_edge_case_tables
from tests.widgets.helpers import HintWidgetTest


class TestOWC45(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWC45)
        self.heart = Table("heart_disease")

    def get_named_output(self, name):
        return self.get_output(getattr(self.widget.Outputs, name), self.widget)

    def test_settings_apply_to_the_learner_and_the_model(self):
        self.assertEqual(self.get_named_output("learner").params, C45Learner().params)
        self.send_data(self.heart)
        pruned_node_count = self.get_named_output("model").node_count()
        self.widget.controls.prune.click()
        self.wait_for_task()
        self.assertFalse(self.get_named_output("learner").prune)
        self.assertGreater(self.get_named_output("model").node_count(), pruned_node_count)

    def test_stored_settings(self):
        widget = self.create_widget(OWC45, stored_settings={"confidence_percent": 5, "learner_name": "<b>x</b>"})
        self.send_data(self.heart, widget)
        self.assertEqual((widget.learner.confidence, widget.model.name), (0.05, "<b>x</b>"))
        self.assertIn("&lt;b&gt;x&lt;/b&gt;", self.get_report_html(widget))

    def test_replaced_input_leaves_no_stale_model(self):
        self.send_signal(self.widget.Inputs.data, self.heart)
        self.send_data(Table("iris"))
        self.assertEqual(self.get_named_output("model").domain.class_var.name, "iris")
        self.send_data(Table("housing"))
        self.assertIsNone(self.get_named_output("model"))
        self.assertIn("Discretize", self.get_error_text())

    def test_the_model_opens_in_oranges_viewers(self):
        for name, data in {"heart": self.heart, **make_edge_case_tables()}.items():
            with self.subTest(name):
                self.send_signal(
                    self.widget.Inputs.preprocessor, Discretize() if name == "heart" else None, widget=self.widget
                )
                self.send_data(data)
                model = self.get_named_output("model")
                viewer, pythagorean = self.create_widget(OWTreeGraph), self.create_widget(OWPythagorasTree)
                self.send_signal(viewer.Inputs.tree, model, widget=viewer)
                self.send_signal(pythagorean.Inputs.tree, model, widget=pythagorean)
                self.assertEqual(len(viewer.scene.nodes()), model.node_count())
                self.assertEqual(len(pythagorean.ptree._square_objects), model.node_count())
                for calculation in range(len(pythagorean.SIZE_CALCULATION)):
                    pythagorean.size_calc_idx = calculation
                    pythagorean.update_size_calc()
                viewer.root_node.setSelected(True)
                self.assertEqual(len(self.get_output(viewer.Outputs.selected_data, viewer)), len(model.root.subset))
