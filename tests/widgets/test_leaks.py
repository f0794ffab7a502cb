"""Tests that Canvas proposes links without target leakage, and that the widgets warn about links with it."""

import pytest

from orangecontrib.hint.widgets.headless import get_widget_registry, run_workflow
from orangecontrib.hint.workflows import FOLDER
from tests.widgets.helpers import wait_until

TEST_AND_SCORE = "Orange.widgets.evaluate.owtestandscore.OWTestAndScore"
TREE, TABLE = "Orange.widgets.model.owtree.OWTreeLearner", "Orange.widgets.data.owtable.OWTable"


@pytest.fixture
def canvas():
    with run_workflow(next(FOLDER.glob("tutorial-1-*.ows"))) as workflow:
        yield workflow.scheme


def add_node(scheme, qualified_name):
    return scheme.new_node(get_widget_registry().widget(qualified_name))


@pytest.mark.parametrize(
    ("widget_name", "safe_output"),
    [
        ("owdecompose.OWDecompose", "Learner"),
        ("owfeatureconstructor.OWFeatureConstructor", "Preprocessor"),
        ("owredundancyremoval.OWRedundancyRemoval", "Preprocessor"),
    ],
)
def test_the_safe_link_is_the_default_and_a_leaking_link_shows_a_warning(canvas, widget_name, safe_output):
    source = add_node(canvas, f"orangecontrib.hint.widgets.{widget_name}")
    evaluator, tree, table = (add_node(canvas, name) for name in (TEST_AND_SCORE, TREE, TABLE))
    for sink in (evaluator, tree) if safe_output == "Preprocessor" else (evaluator,):
        (output, _, weight), (*_, next_weight), *_ = canvas.propose_links(source, sink)
        assert output.name == safe_output and weight > next_weight
    proposed_links = canvas.propose_links(source, table)  # if the weights are equal, Canvas asks the user to choose
    assert "Data" in {output.name for output, *_ in proposed_links}
    assert len({weight for *_, weight in proposed_links}) == 1

    warning = canvas.widget_for_node(source).Warning.leak
    canvas.new_link(source, source.output_channel("Data"), table, table.input_channel("Data"))
    canvas.new_link(table, table.output_channel("Selected Data"), evaluator, evaluator.input_channel("Data"))
    wait_until(warning.is_shown)
    assert "Test and Score" in str(warning) and safe_output in str(warning)
    evaluator_widget = canvas.widget_for_node(evaluator)
    evaluator_widget.resampling = evaluator_widget.TestOnTest
    wait_until(lambda: not warning.is_shown())
