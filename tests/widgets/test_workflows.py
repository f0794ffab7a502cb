"""Tests of the example workflows: properties common to all, and the outputs of each."""

import ast
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from Orange.canvas.config import Config
from Orange.evaluation import CA, RMSE
from orangecanvas.application.examples import workflows

from orangecontrib.hint.experiments.scores import ACCURACY, TREE_SIZE
from orangecontrib.hint.samples import SAMPLES, load_housing_model
from orangecontrib.hint.widgets.headless import run_workflow
from orangecontrib.hint.workflows import FOLDER
from tests.widgets.helpers import wait_until

WORKFLOW_PATHS = sorted(FOLDER.glob("*.ows"))
HOUSING_CONCEPTS = {concept.leaves for concept in load_housing_model().hierarchy.inner_concepts}


@contextmanager
def run_tutorial(number):
    with run_workflow(next(FOLDER.glob(f"tutorial-{number}-*.ows"))) as workflow:
        yield workflow
        assert not workflow.errors
        assert not [str(warning) for widget in workflow.widgets.values() for warning in widget.Warning.active]


def get_accuracies(workflow, title):
    results = workflow.output(title, "Evaluation Results")
    return dict(zip(results.learner_names, CA(results), strict=True))


def get_concept_leaves(model):
    return {concept.leaves for concept in model.hierarchy.inner_concepts}


def test_the_examples_dialog_lists_all_workflows():
    assert WORKFLOW_PATHS
    assert {str(path) for path in WORKFLOW_PATHS} <= {example.abspath() for example in workflows(Config())}


@pytest.mark.parametrize("path", WORKFLOW_PATHS, ids=lambda path: path.stem)
def test_settings_are_literals(path):
    for properties in ElementTree.parse(path).iter("properties"):
        assert properties.get("format") == "literal" and isinstance(ast.literal_eval(properties.text), dict)


def test_the_tour_shows_a_hierarchy_and_then_a_scorecard():
    def get_tour_accuracies():
        return get_accuracies(tour, "Test and Score")

    with run_workflow(FOLDER / "tour.ows") as tour:
        assert not tour.errors
        assert get_concept_leaves(tour.output("Hierarchy Viewer", "Model")) >= HOUSING_CONCEPTS
        assert tour.output("Scorecard", "Model").hierarchy.root.kind == "sum"
        assert "on the training rows" in tour.widgets["Scorecard"].accuracy_label.text()
        assert len(get_tour_accuracies()) == 4 and min(get_tour_accuracies().values()) > 0.6
        # Test and Score gets the raw table, so that every new feature is learned inside a fold.
        assert tour.widgets["Test and Score"].data.domain == tour.output("HINT Samples", "Data").domain

        tour.widgets["HINT Samples"].samples_view.setCurrentRow(list(SAMPLES).index("monk-1"))
        tour.settle()
        assert not tour.errors
        assert len(tour.output("Redundancy Removal", "Data").domain.attributes) == 3
        accuracies = get_tour_accuracies()
        assert min(accuracies["HINT"], accuracies["Tree, new features"]) > accuracies["Tree"]


def test_rents_are_factors_and_new_features_help_linear_regression():
    with run_workflow(FOLDER / "numeric-target.ows") as workflow:
        assert not workflow.errors
        model = workflow.output("HINT Decompose", "Model")
        results = workflow.output("Test and Score", "Evaluation Results")
        assert model.hierarchy.root.sum.link == "factors" and frozenset({"floor", "lift"}) in get_concept_leaves(model)
        errors = dict(zip(results.learner_names, RMSE(results), strict=True))
        assert max(errors["HINT"], errors["Linear Regression, new features"]) < errors["Linear Regression"]
        assert len(workflow.widgets["Intervals"].input.table.domain.metas) == 3


def test_the_single_step_tutorial_reproduces_the_paper():
    with run_tutorial(1) as workflow:
        explorer = workflow.widgets["Partition Explorer"]
        assert [row[1] for row in explorer.chooser.get_rows()] == ["3", "4", "5"]
        assert workflow.output("Hierarchy Viewer", "Model").hierarchy.n_rules == 18
        wait_until(explorer.accept_button.isEnabled)
        explorer.accept_button.click()
        workflow.settle()
        assert str(workflow.output("Hierarchy Viewer", "Model")).splitlines()[0].endswith(": max(x1, min(x2, x3))")
        table_2 = workflow.output("Feature Constructor", "Data")
        assert table_2.X[:, 3:].ravel().tolist() == [0, 0, 0, 1, 0, 2, 0, 0, 2, 0, 0]


def test_the_monk_hierarchies_are_recovered():
    with run_tutorial(2) as workflow:
        first, second = (workflow.output(f"MONK {number} Hierarchy", "Model") for number in (1, 2))
        assert get_concept_leaves(first) == {frozenset({"x1", "x2"}), frozenset({"x5"})}
        assert "exactly 2 of" in str(second.hierarchy)
        assert get_accuracies(workflow, "MONK 1 Predictions") == {"HINT": 1}
        assert get_accuracies(workflow, "MONK 2 Predictions") == {"HINT": 1}


def test_the_housing_model_is_rediscovered():
    with run_tutorial(3) as workflow:
        assert get_concept_leaves(workflow.output("True Hierarchy", "Model")) == HOUSING_CONCEPTS
        assert get_concept_leaves(workflow.output("Discovered Hierarchy", "Model")) > HOUSING_CONCEPTS
        assert len(workflow.output("DEXi Model", "Data").domain.attributes) == 12


def test_the_learning_curves_cross():
    with run_tutorial(4) as workflow:
        table = workflow.output("Learning Curve", "Scores")
        assert table.domain["Learner"].values == ("HINT", "C4.5")
        hint, tree = table.get_column(ACCURACY).reshape(2, 5)
        assert hint[0] < tree[0] < tree[-1] < hint[-1] == 1


def test_new_features_help_the_tree():
    with run_tutorial(5) as workflow:
        table = workflow.output("Feature Sweep", "Scores")
        accuracy, node_counts = table.get_column(ACCURACY), table.get_column(TREE_SIZE)
        assert accuracy[0] < 0.9 and node_counts[0] > 10 and (accuracy[2], node_counts[2]) == (1, 5)
        assert workflow.widgets["Feature Sweep"].data.domain == workflow.output("HINT Samples", "Data").domain
        assert workflow.output("C4.5, new features", "Model").node_count() == 5
        assert workflow.output("C4.5", "Model").node_count() > 10


def test_concepts_are_recovered_from_noisy_data():
    with run_tutorial(6) as workflow:
        model, accuracy = workflow.output("Hierarchy Viewer", "Model"), get_accuracies(workflow, "Predictions")
        assert set(model.hierarchy.dropped) == {"office", "days_waiting"}
        assert model.hierarchy["earnings"].cuts and len(get_concept_leaves(model) & HOUSING_CONCEPTS) >= 3
        assert accuracy["C4.5"] + 0.3 < accuracy["HINT"] < 0.93
        test_ids = set(workflow.widgets["Predictions"].data.ids)
        assert test_ids and test_ids.isdisjoint(workflow.widgets["HINT Decompose"].data.ids)


def test_the_rare_class_tutorial_outputs_a_cost_sensitive_model_reasons_and_a_workbook():
    with run_tutorial(7) as workflow:
        held_out = workflow.output("Data Sampler", "Remaining Data")
        default_model, cost_sensitive_model = (
            workflow.output(title, "Model") for title in ("HINT Decompose", "Hierarchy Viewer")
        )
        assert default_model(held_out)[held_out.Y == 1].mean() < 0.3
        assert cost_sensitive_model(held_out)[held_out.Y == 1].mean() > 0.5
        assert "p(default)" in workflow.widgets["Reasons"].input.table.domain
        assert "4.8% or more" in workflow.widgets["Export Model"].data.description
        viewer = workflow.widgets["Hierarchy Viewer"]
        viewer.reasons_panel.class_combo.setCurrentText("repaid")
        viewer.reasons_panel.class_changed.emit("repaid")
        assert viewer.reasons_output.runner.task  # the output is linked, so it is computed in the background
        workflow.settle()
        assert "p(repaid)" in workflow.widgets["Reasons"].input.table.domain
