from ast import literal_eval

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QGraphicsLineItem, QGraphicsSimpleTextItem
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.hint.samples import load_sample
from orangecontrib.hint.widgets.owpartitionexplorer import OWPartitionExplorer
from tests.widgets.edge_case_tables import make_edge_case_tables
from tests.widgets.helpers import HintWidgetTest, wait_until

MONK = load_sample("monk-1-all")


def drop_column(data, name):
    return data.transform(Domain([a for a in data.domain.attributes if a.name != name], data.domain.class_var))


class TestOWPartitionExplorer(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWPartitionExplorer)

    def wait_for_task(self, widget=None):
        super().wait_for_task(widget)
        wait_until(lambda: self.widget.preview_runner.task is None)

    def select_inputs(self, *names):
        inputs = self.widget.chooser.input_list
        for item in map(inputs.item, range(inputs.count())):
            item.setCheckState(Qt.Checked if item.text() in names else Qt.Unchecked)
        self.wait_for_task()

    def accept_concept(self, name, *inputs):
        if inputs:
            self.select_inputs(*inputs)
        self.widget.name_edit.setText(name)
        self.widget.accept_button.click()
        self.wait_for_task()

    def get_concept_inputs(self):
        model = self.get_output(self.widget.Outputs.model, self.widget)
        return {concept.name: concept.inputs for concept in model.hierarchy.inner_concepts}

    def get_scene_texts(self):
        return [
            item.text() for item in self.widget.printable_scene.items() if isinstance(item, QGraphicsSimpleTextItem)
        ]

    def test_reproduces_the_papers_figures(self):
        self.send_data(load_sample("table-1"))
        self.assertEqual(
            [row[:2] for row in self.widget.chooser.get_rows()], [["x2, x3", "3"], ["x1, x3", "4"], ["x1, x2", "5"]]
        )
        self.accept_concept("c")
        self.assertEqual(sum(isinstance(item, QGraphicsLineItem) for item in self.widget.printable_scene.items()), 9)
        self.assertIn("c = H(x2, x3), read as min(x2, x3)", self.get_scene_texts())
        self.assertEqual(
            self.get_output(self.widget.Outputs.data).get_column("c").tolist(), [0, 0, 0, 1, 0, 2, 0, 0, 2, 0, 0]
        )
        self.assertFalse(self.widget.accept_button.isEnabled())

    def test_another_bound_set_is_drawn_and_changes_no_output(self):
        self.send_data(load_sample("table-1"))
        model, ranking = self.widget.model, self.widget.chooser.ranking
        ranking.setCurrentItem(ranking.topLevelItem(2))
        self.wait_for_task()
        self.assertEqual(self.widget.view.preview.matrix.bound, ("x1", "x2"))
        self.assertIs(self.widget.model, model)

    def test_concepts_can_be_accepted_reviewed_and_undone(self):
        self.send_data(MONK)
        self.accept_concept("", "x1", "x2")
        self.accept_concept("either", "x1 = x2", "x5")
        self.assertEqual(self.get_concept_inputs(), {"x1 = x2": ("x1", "x2"), "either": ("x5", "x1 = x2")})
        self.widget.concept_list.setCurrentRow(0)
        self.wait_for_task()
        self.assertEqual(self.widget.view.preview.matrix.bound, ("x1", "x2"))
        self.widget.undo_button.click()
        self.wait_for_task()
        self.assertEqual(list(self.get_concept_inputs()), ["x1 = x2"])

    def test_a_duplicate_name_is_rejected(self):
        self.send_data(MONK)
        self.accept_concept("x3")
        self.assertEqual(self.widget.groups, [])
        self.assertIn("'x3' already names", self.widget.name_error_label.text())

    def test_finishing_keeps_the_groups(self):
        self.send_data(MONK)
        self.accept_concept("mine", "x1", "x2")
        self.widget.controls.finish.click()
        self.wait_for_task()
        self.assertEqual(set(self.get_concept_inputs()["mine"]), {"x1", "x2"})
        self.assertIn("x3", self.widget.model.hierarchy.dropped)

    def test_groups_persist_after_saving_and_column_removal(self):
        self.send_data(MONK)
        self.accept_concept("same", "x1", "x2")
        self.accept_concept("other", "x3", "x5")
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.widget = self.create_widget(OWPartitionExplorer, stored_settings=literal_eval(repr(settings)))
        self.send_data(drop_column(MONK, "x6"))
        self.assertEqual(list(self.get_concept_inputs()), ["same", "other"])
        self.send_data(drop_column(MONK, "x3"))
        self.assertEqual(list(self.get_concept_inputs()), ["same"])
        self.assertIn("'x3'", str(self.widget.Warning.skipped_concepts))
        self.send_data(MONK)
        self.assertEqual(list(self.get_concept_inputs()), ["same", "other"])

    def test_html_in_names_is_escaped(self):
        data = load_sample("table-1")
        attributes = [DiscreteVariable(name, ("<1", "a&b", "z")) for name in ("<b>x</b>", "n" * 80, "w")]
        self.send_data(Table.from_numpy(Domain(attributes, data.domain.class_var), data.X, data.Y))
        self.accept_concept("<i>c</i>")
        self.assertLessEqual({"<b>x</b>", "<i>c</i>", "<1", "a&b"}, set(self.get_scene_texts()))
        report = self.get_report_html()
        self.assertIn("&lt;i&gt;c&lt;/i&gt;", report)
        self.assertNotIn("<i>c</i>", report)
        self.assertNotIn("<b>x</b>", report)

    def test_an_oversized_bound_set_shows_an_error(self):
        self.widget.method = "min_complexity"
        self.send_data(load_sample("housing-loans"))
        self.select_inputs(*self.widget.exploration.stage.inputs)
        self.assertIn("Choose fewer", " ".join(self.widget.view.matrix_view.scene().items()[0].text().split()))
        self.assertFalse(self.widget.accept_button.isEnabled())

    def test_suggestions_are_marked_and_their_model_is_cached(self):
        self.send_data(load_sample("housing-loans")[:500])
        cached_hierarchy = self.widget.exploration.guides["{}"]
        self.assertEqual(self.widget.chooser.get_rows()[0][2], "suggested")
        self.accept_concept("c")
        self.assertIs(self.widget.exploration.guides["{}"], cached_hierarchy)
        self.send_data(MONK)
        self.assertEqual(self.widget.exploration.guides, {})

    def test_the_papers_method_warns_of_sparse_data(self):
        self.widget.method = "min_error"
        for data, is_sparse in ((Table("heart_disease"), True), (MONK, False)):
            self.send_data(data)
            self.assertEqual(self.widget.Warning.too_sparse.is_shown(), is_sparse)

    def test_edge_case_tables(self):
        tables = {"one row": Table("iris")[:1], "heart": Table("heart_disease"), **make_edge_case_tables()}
        for name, data in tables.items():
            with self.subTest(name):
                self.widget.groups = []
                self.send_data(data)
                self.assertEqual(self.widget.view.preview is None, name in ("one row", "no features"))
                self.accept_concept("c")
                self.assertEqual(len(self.get_output(self.widget.Outputs.data)), len(data))
                self.assertEqual(self.get_error_text(), "")
        self.send_data(None)
        self.assertIsNone(self.widget.printable_scene)
        self.assertIsNone(self.get_output(self.widget.Outputs.model))
