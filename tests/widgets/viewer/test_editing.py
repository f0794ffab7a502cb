"""Tests of model revision in HINT Decompose and of restructuring in Hierarchy Viewer."""

import numpy as np
from AnyQt.QtCore import Qt
from Orange.classification import MajorityLearner

from orangecontrib.hint.dexi.writing import to_dexi
from orangecontrib.hint.engine.revision.structure import StructureStep
from orangecontrib.hint.widgets.headless import run_workflow
from orangecontrib.hint.widgets.owdecompose import OWDecompose
from orangecontrib.hint.widgets.owhierarchyviewer import OWHierarchyViewer
from orangecontrib.hint.widgets.views.editing.dialogs import StepDialog
from orangecontrib.hint.workflows import FOLDER
from tests.engine.revision.housing import TRAIN_ROWS, TRUE_MODEL, build_outdated_model, build_skeleton, get_rules
from tests.widgets.helpers import HintWidgetTest, wait_until
from tests.widgets.viewer.base import ViewerTest

OUTDATED_MODEL = build_outdated_model(("present", 3), ("status", 4))


class TestStartModel(HintWidgetTest):
    def setUp(self):
        self.widget = self.create_widget(OWDecompose)

    def revise_model(self, start_model, widget=None):
        widget = widget or self.widget
        self.send_signals([(widget.Inputs.start, start_model), (widget.Inputs.data, TRAIN_ROWS)], widget=widget)
        self.wait_for_task(widget)
        return self.get_output(widget.Outputs.model, widget=widget)

    def set_check_state(self, row, state):
        list_model = self.widget.change_list.list.list_model
        list_model.setData(
            list_model.index(row, 0), state.value if hasattr(state, "value") else state, Qt.CheckStateRole
        )
        self.wait_for_task()
        return self.get_output(self.widget.Outputs.model)

    def test_a_change_outputs_its_rows_and_its_rejection_is_saved(self):
        change = self.revise_model(OUTDATED_MODEL).hierarchy.changes[0]
        rows = self.get_output(self.widget.Outputs.change_rows)
        self.assertEqual(
            np.bincount(rows.get_column("Speaks").astype(int), minlength=2).tolist(),
            [change.rows_for, change.rows_against],
        )

        rules_after_rejection = get_rules(self.set_check_state(0, Qt.CheckState.Unchecked))
        self.assertEqual(
            rules_after_rejection[change.concept][change.rule], get_rules(OUTDATED_MODEL)[change.concept][change.rule]
        )
        self.assertIn("rejected", self.get_report_html())
        reopened = self.create_widget(OWDecompose, stored_settings=self.widget.settingsHandler.pack_data(self.widget))
        self.assertEqual(get_rules(self.revise_model(OUTDATED_MODEL, reopened)), rules_after_rejection)
        self.assertEqual(get_rules(self.set_check_state(0, Qt.CheckState.Checked)), get_rules(TRUE_MODEL))

    def test_an_unsupported_start_model_is_rejected(self):
        self.assertIsNone(self.revise_model(MajorityLearner()(TRAIN_ROWS)))
        self.assertIn("The Start Model must come from", self.get_error_text())


class TestRestructuring(ViewerTest):
    def wait_for_model(self):
        wait_until(lambda: self.widget.panel.structure_editor.runner.task is None)
        return self.wait_for_output("model")

    def test_steps_are_refitted_undone_and_saved(self):
        self.send_viewer_inputs(TRUE_MODEL, TRAIN_ROWS)
        editor = self.widget.panel.structure_editor
        self.widget.select_node("present")
        editor.dissolve_action.trigger()
        self.assertNotIn("present", self.wait_for_model().hierarchy.positions)

        self.widget.select_node("house")
        editor.group_action.trigger()
        dialog = editor.findChild(StepDialog)
        dialog.accept()
        self.assertIn("two inputs", dialog.error_label.text())
        for row in (1, 2):
            dialog.list.item(row).setCheckState(Qt.CheckState.Checked)
        dialog.name_edit.setText("present")
        dialog.accept()
        self.assertEqual(get_rules(self.wait_for_model()), get_rules(TRUE_MODEL))
        editor.apply_step(StructureStep("merge", "status", name="middle", values=(1, 2)))
        self.wait_for_model()
        self.widget.select_node("status")
        editor.lock_button.click()
        edited = self.wait_for_model().hierarchy
        self.assertTrue(edited["status"].table.locked.all())

        reopened = self.create_widget(
            OWHierarchyViewer, stored_settings=self.widget.settingsHandler.pack_data(self.widget)
        )
        self.send_viewer_inputs(TRUE_MODEL, widget=reopened)
        self.assertEqual(self.wait_for_output("model", reopened).hierarchy, edited)
        for _ in range(4):
            self.widget.history.undo_button.click()
        self.assertEqual(self.wait_for_model().hierarchy, TRUE_MODEL.hierarchy)

    def test_a_tooltip_reports_rules_that_conflict_with_the_data(self):
        self.send_viewer_inputs(OUTDATED_MODEL, TRAIN_ROWS)
        self.widget.select_node("present")
        view_model = self.widget.panel.table.view_model
        self.assertIn("The data disagrees", view_model.format_rule_tooltip(np.array([3])))
        self.assertNotIn("The data disagrees", view_model.format_rule_tooltip(np.array([14])))

    def test_a_skeleton_shows_open_rules_and_no_formula(self):
        self.send_viewer_inputs(build_skeleton(), TRAIN_ROWS)
        self.assertEqual(self.widget.panel.table.view_model.format_output(np.array([0])), "open")
        self.assertEqual(
            {self.get_node_captions()[concept.name] for concept in TRUE_MODEL.hierarchy.concepts}, {"no rules yet"}
        )


def test_the_example_workflow_exports_the_ground_truth_model():
    with run_workflow(FOLDER / "revising-a-dexi-model.ows") as workflow:
        assert not workflow.errors
        assert len(workflow.output("HINT Decompose", "Model").hierarchy.changes) == 4
        assert workflow.widgets["Save DEXi"].data.contents == to_dexi(TRUE_MODEL).contents
