"""Record the compatibility fixtures that `record.py` omits: revisions, costs, constraints and every viewer edit.

Usage: `python -m tests.stored.record_extended tests/stored/VERSION-extended`.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
from AnyQt.QtCore import Qt
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.dexi import write_dexi
from orangecontrib.hint.engine.revision.structure import StructureStep
from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor
from orangecontrib.hint.widgets.headless import run_workflow
from tests.any_table import CODE, GRADE, as_frame, make_clean_table, with_column
from tests.engine.revision import housing
from tests.loans import make_loan_model_and_data
from tests.stored.record import save_new_workflow, save_results, save_workflow_state
from tests.stored.results import collect_edit_results, compute_model_details, connect_scorecard
from tests.widgets.helpers import wait_until

SETTINGS = {
    "Old Model": ("DEXi Model", {"relative_path": "model.dxi", "n_rows": 10}),
    "Decisions": ("DEXi Model", {"extent": "sample", "n_rows": 1000, "noise_percent": 10, "seed": 0}),
    "Revision": ("HINT Decompose", {"method": "auto"}),
    "Tables": ("Hierarchy Viewer", {}),
    "Scorecard": ("Hierarchy Viewer", {}),
}
LINKS = [
    ("Old Model", "Model", "Revision", "Start Model"),
    ("Decisions", "Data", "Revision", "Data"),
    ("Old Model", "Model", "Tables", "Hierarchy"),
    ("Decisions", "Data", "Tables", "Data"),
]
STRUCTURE_STEPS = [
    StructureStep("dissolve", "present"),
    StructureStep("group", "status", ("employed", "children"), "household"),
    StructureStep("move", "solving", ("advantage",), "soc_health"),
    StructureStep("merge", "status", name="middle", values=(1, 2)),
    StructureStep("reorder", "soc_health", values=(2, 1, 0)),
]


def record_extended_release(directory):
    directory.mkdir()
    outdated = housing.build_outdated_model(("present", 3), ("status", 4))
    write_dexi(outdated, directory / "model.dxi")
    results = {}
    for name, (model, rows) in build_models(outdated).items():
        (directory / f"{name}.pkcls").write_bytes(pickle.dumps(model))
        rows[:40].save(str(directory / f"{name}.tab"))
        results[f"{name}.pkcls"] = compute_model_details(model, Table(str(directory / f"{name}.tab")))
    results["edits.ows"] = record_edits(directory / "edits.ows")
    save_results(directory / "details.json", results)


def build_models(outdated_model):
    """Return a model of each kind with rows for it, by file name."""
    rng, data = np.random.default_rng(0), make_clean_table()
    directions = {GRADE.name: 1, CODE.name: 1, "size": 1}
    sizes = (data.get_column("size") + rng.integers(5, size=len(data)) / 10).round(1)
    labels = (*map(str, np.unique(sizes)), "n/a")
    codes = np.where(np.arange(len(data)) % 31 == 0, len(labels) - 1, np.searchsorted(np.unique(sizes), sizes))
    numeric_label_data = with_column(data, DiscreteVariable("size", labels), codes)
    target_values = np.exp(sizes / 2 + data.X[:, 0] / 3 + rng.normal(0, 0.1, len(data)))
    regression_data = Table.from_numpy(Domain(data.domain.attributes, ContinuousVariable("y")), data.X, target_values)
    domain = Domain([DiscreteVariable(f"x{index}", ("a", "b", "c")) for index in range(12)], data.domain.class_var)
    distinct_rows = Table.from_numpy(domain, rng.integers(3, size=(25, 12)), rng.integers(2, size=25))
    revised = HINTLearner(start=outdated_model.with_locked("solving", [0, 1]))(housing.TRAIN_ROWS)
    scorecard, loan_rows = make_loan_model_and_data()
    softmax, softmax_rows = make_loan_model_and_data("softmax")
    return {
        "revised": (revised, housing.TRAIN_ROWS),
        "skeleton": (housing.build_skeleton(), housing.TRAIN_ROWS),
        "costed-table": (housing.TRUE_MODEL.with_costs({("9", "8"): 5, ("1", "2"): 3}), housing.TRAIN_ROWS),
        "costed-softmax": (softmax.with_costs({("a", "b"): 6, ("a", "c"): 6}), softmax_rows),
        "threshold": (scorecard.with_threshold("default", 0.2), loan_rows),
        "scorecard": (scorecard, loan_rows),
        "directions": (HINTLearner(monotone=directions)(data), data[::5]),
        "numeric-labels": (HINTLearner()(numeric_label_data), numeric_label_data[::3]),
        "remembered-rows": (HINTLearner()(distinct_rows[np.arange(1500) % 25]), distinct_rows),
        "classifier-directions": (HINTClassifier(monotone=directions).fit(*as_frame(data)), data[::5]),
        "regressor": (HINTRegressor().fit(*as_frame(regression_data)), regression_data[::5]),
    }


def record_edits(path):
    save_new_workflow(path, "Every kind of edit", SETTINGS, LINKS)
    with run_workflow(path) as workflow:
        changes = workflow.widgets["Revision"].change_list.list.list_model
        changes.setData(changes.index(0, 0), Qt.CheckState.Unchecked.value, Qt.CheckStateRole)
        workflow.settle()
        edit_tables(workflow)
        edit_scorecard(workflow)
        save_workflow_state(workflow, path)
        return collect_edit_results(workflow, path.parent)


def edit_tables(workflow):
    viewer = workflow.widgets["Tables"]
    for step in STRUCTURE_STEPS:
        viewer.select_node(step.concept)
        viewer.panel.structure_editor.apply_step(step)
        wait_until(lambda: viewer.panel.structure_editor.runner.task is None)
        workflow.settle()
    viewer.select_node("solving")
    viewer.rename_concept("remedy", ["none", "some", "all"])
    workflow.settle()
    viewer.history.add_edit(viewer.edited_hierarchy.build_correction_edit("remedy", np.array([0]), 2))
    viewer.history.add_edit(viewer.edited_hierarchy.build_correction_edit("housing", np.array([0, 1]), 4))
    viewer.history.add_edit(viewer.edited_hierarchy.build_lock_edit("status", np.array([], int), True))
    viewer.history.add_edit(viewer.edited_hierarchy.build_lock_edit("status", np.array([2]), False))
    viewer.history.add_edit(viewer.edited_hierarchy.build_lock_edit("house", np.array([1, 3]), True))
    workflow.settle()
    viewer.graph.collapse_requested.emit({"house"})
    viewer.costs_panel.mode_buttons["costs"].click()
    viewer.costs_panel.cost_fields["9", "8"].setValue(4)
    workflow.settle()


def edit_scorecard(workflow):
    viewer = workflow.widgets["Scorecard"]
    connect_scorecard(workflow, Path(workflow.scheme.get_runtime_env("basedir")))
    viewer.history.add_edit(viewer.edited_hierarchy.build_points_edit("person", 1, [2.0]))
    viewer.history.add_edit(viewer.edited_hierarchy.build_points_edit("person", 4, [0.3]))
    viewer.select_node("debt / income")
    viewer.rename_concept("burden", [])
    workflow.settle()
    viewer.costs_panel.mode_buttons["threshold"].click()
    viewer.costs_panel.threshold_spin.setValue(30)
    workflow.settle()
    viewer.tabs.setCurrentWidget(viewer.whatif)
    viewer.whatif.override_inputs((0, 1), (2, 50.0))
    viewer.reasons_panel.class_combo.setCurrentIndex(0)
    viewer.reasons_panel.class_combo.textActivated.emit("repaid")
    workflow.settle()


if __name__ == "__main__":
    record_extended_release(Path(sys.argv[1]))
