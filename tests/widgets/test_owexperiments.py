from threading import Event

from AnyQt.QtWidgets import QGraphicsTextItem
from Orange.classification import MajorityLearner, TreeLearner
from Orange.data import Table

from orangecontrib.hint import C45Learner, ConstructFeatures
from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.widgets.owfeaturesweep import OWFeatureSweep
from orangecontrib.hint.widgets.owlearningcurve import OWLearningCurve
from tests.experiments.test_experiments import FailsOnFewRows, make_random_class_table
from tests.widgets.edge_case_tables import make_edge_case_tables
from tests.widgets.helpers import TIMEOUT_S, HintWidgetTest, wait_until

IRIS = Table("iris")


class BlockingLearner(MajorityLearner):
    def __call__(self, data, progress_callback=None):
        while len(data) > 100:
            progress_callback(0.5)
            Event().wait(0.005)
        return super().__call__(data)


class ExperimentTest(HintWidgetTest):
    def send_learners(self, *learners):
        for index, learner in enumerate(learners):
            self.send_signal(self.widget.Inputs.learners, learner, index)

    def get_scores(self):
        return self.get_output(self.widget.Outputs.scores)

    def select_option(self, setting, index):
        getattr(self.widget.controls, setting).activated.emit(index)

    def get_plot_texts(self):
        items = self.widget.plot.scene().items()
        return [
            item.toPlainText().strip() for item in items if isinstance(item, QGraphicsTextItem) and item.isVisible()
        ]


class TestOWLearningCurve(ExperimentTest):
    def setUp(self):
        self.widget = self.create_widget(OWLearningCurve, stored_settings={"n_points": 3, "repeats": 2})

    def test_waits_for_learners_and_updates_when_they_change(self):
        self.send_data(IRIS)
        self.assertTrue(self.widget.Information.no_learners.is_shown())
        self.send_learners(C45Learner(), MajorityLearner())
        self.wait_for_task()
        self.assertEqual(self.get_scores().get_column("Training share (%)").tolist(), [10, 50, 90] * 2)
        self.assertEqual(len(self.get_output(self.widget.Outputs.runs)), 12)
        self.send_signal(self.widget.Inputs.learners, None, 0)
        self.wait_for_task()
        self.assertEqual(self.get_scores().domain["Learner"].values, ("majority",))
        self.send_data(None)
        self.assertIsNone(self.get_scores())
        self.assertEqual(self.widget.plot.plots, [])

    def test_changing_the_score_or_band_does_not_refit(self):
        self.send_learners(C45Learner())
        self.send_data(IRIS)
        results = self.widget.results
        self.select_option("score", 1)
        self.select_option("band", 1)
        self.assertIs(self.widget.results, results)
        self.assertIn("Area under ROC curve", self.get_plot_texts())
        self.assertEqual((self.widget.score, self.widget.band), ("AUC", "interval"))

    def test_logarithmic_spacing(self):
        self.send_learners(C45Learner())
        self.send_data(IRIS)
        self.widget.controls.logarithmic.click()
        self.wait_for_task()
        self.assertEqual(self.get_scores().get_column("Training share (%)").tolist(), [10, 30, 90])

    def test_a_failure_is_reported_and_names_are_escaped(self):
        self.send_learners(FailsOnFewRows(), C45Learner())
        self.send_data(IRIS)
        self.assertIn("too few rows", str(self.widget.Warning.learner_failed))
        self.assertEqual(len(self.get_scores()), 5)
        self.assertIn("<b>failing</b>", self.get_plot_texts())
        self.assertNotIn("<b>failing</b>", self.get_report_html())

    def test_plots_partial_results_and_stops_during_a_fit(self):
        self.send_learners(BlockingLearner())
        self.send_signal(self.widget.Inputs.data, IRIS)
        wait_until(lambda: self.widget.results and len(self.widget.results.runs) == 2)
        self.assertEqual(len(self.widget.plot.plots), 1)
        thread = self.widget.task.thread
        self.widget.run_button.click()
        thread.join(TIMEOUT_S)
        self.assertFalse(thread.is_alive())
        self.assertEqual(len(self.get_scores()), 2)
        self.assertIn("2 of 6", str(self.widget.Warning.stopped))

    def test_replaced_data_leaves_no_stale_results(self):
        self.send_learners(BlockingLearner())
        self.send_signal(self.widget.Inputs.data, IRIS)
        wait_until(lambda: self.widget.results)
        self.send_data(IRIS[::2])
        self.assertEqual(self.get_scores().get_column("Training rows").tolist(), [8, 38, 68])

    def test_a_preprocessor_does_not_leak_the_target(self):
        self.send_learners(C45Learner())
        self.send_signal(self.widget.Inputs.preprocessor, ConstructFeatures(4, "min_error", m=2))
        self.send_data(make_random_class_table())
        self.assertLess(self.get_scores().get_column("CA").mean(), 0.6)

    def test_edge_case_tables(self):
        self.send_learners(C45Learner())
        for name, data in make_edge_case_tables().items():
            with self.subTest(name):
                self.send_data(data)
                self.assertEqual(self.get_scores().get_column("Runs").tolist(), [2] * 3)
                self.select_option("score", 1)
        self.send_data(IRIS[:1])
        self.assertIn("two rows", self.get_error_text())


class TestOWFeatureSweep(ExperimentTest):
    def setUp(self):
        settings = {"max_features": 2, "folds": 2, "repeats": 3, "method": "min_complexity"}
        self.widget = self.create_widget(OWFeatureSweep, stored_settings=settings)

    def test_uses_c45_until_a_learner_is_connected(self):
        self.send_data(load_sample("monk-1"))
        self.assertEqual(self.get_scores().domain["Learner"].values, ("C4.5",))
        self.assertEqual(self.get_scores().get_column("Constructed features").tolist(), [0, 1, 2])
        self.assertLessEqual({"Classification accuracy", "Tree size (nodes)"}, set(self.get_plot_texts()))
        self.assertIn("2-fold cross-validation", self.get_report_html())
        self.send_learners(TreeLearner())
        self.wait_for_task()
        self.assertEqual(self.get_scores().domain["Learner"].values, ("tree",))

    def test_an_unknown_method_is_reported(self):
        self.widget = self.create_widget(OWFeatureSweep, stored_settings={"method": "later"})
        self.send_data(load_sample("monk-1"))
        self.assertIn("'later'", self.get_error_text())

    def test_repeated_sampling(self):
        self.select_option("sampling", 1)
        self.send_data(load_sample("monk-1"))
        self.assertEqual(self.get_scores().X[0, 2:4].tolist(), [87, 3])

    def test_no_size_is_plotted_without_a_tree(self):
        self.send_learners(MajorityLearner())
        self.send_data(load_sample("monk-1"))
        self.assertEqual(len(self.widget.plot.plots), 1)

    def test_edge_case_tables(self):
        self.widget.method = "min_error"
        for name, data in make_edge_case_tables().items():
            with self.subTest(name):
                self.send_data(data)
                self.assertEqual(self.widget.results.failures(), [])
                self.assertEqual(len(self.get_scores()), 3)
