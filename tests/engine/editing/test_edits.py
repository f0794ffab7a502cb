import pickle

import numpy as np
import pytest
from Orange.data import Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.editing.edits import EditedHierarchy
from orangecontrib.hint.engine.interpretation.monotonicity import find_monotonicity_violations
from orangecontrib.hint.samples import load_sample
from tests.engine.revision.housing import TRUE_MODEL, with_table

MONK = load_sample("monk-1-all")


def fit_monk_hierarchy(**new_names):
    variables = [variable.copy(name=new_names.get(variable.name, variable.name)) for variable in MONK.domain.variables]
    data = Table.from_numpy(Domain(variables[:-1], variables[-1]), MONK.X, MONK.Y)
    return HINTLearner("min_complexity")(data).hierarchy


def find_two_leaf_concept(hierarchy):
    return next(concept for concept in hierarchy.concepts if len(concept.leaves) == 2)


def test_edits_follow_an_input_and_a_target_that_are_renamed_upstream():
    editor = EditedHierarchy(fit_monk_hierarchy())
    concept, root = find_two_leaf_concept(editor.hierarchy), editor.hierarchy.root
    edits = [
        editor.build_rename_edit(concept.name, "alike", ["different", "same"]),
        editor.build_correction_edit(concept.name, np.array([1]), 1 - concept.table.outputs[1]),
        editor.build_correction_edit(root.name, np.array([0]), 1 - root.table.outputs[0]),
    ]
    expected = EditedHierarchy(fit_monk_hierarchy(), edits).hierarchy
    replayed = EditedHierarchy(fit_monk_hierarchy(x1="head", **{root.name: "robot"}), edits)
    assert replayed.skipped_edits == []
    assert (replayed.hierarchy["alike"].inputs, replayed.hierarchy["alike"].values) == (
        ("head", "x2"),
        ("different", "same"),
    )
    assert [c.table for c in replayed.hierarchy.concepts] == [c.table for c in expected.concepts]


def test_a_generated_name_follows_a_correction_and_the_correction_is_saved():
    editor = EditedHierarchy(fit_monk_hierarchy())
    concept = find_two_leaf_concept(editor.hierarchy)
    edit = editor.build_correction_edit(concept.name, np.array([1]), 1 - concept.table.outputs[1])
    corrected = pickle.loads(pickle.dumps(EditedHierarchy(fit_monk_hierarchy(), [edit]).hierarchy))
    assert (concept.name, find_two_leaf_concept(corrected).name) == ("x1 = x2", "x1 & x2")
    assert find_two_leaf_concept(corrected).values != concept.values
    assert EditedHierarchy(corrected).get_corrected_rules("x1 & x2").tolist() == [1]


@pytest.mark.parametrize("name", ["house", "status", "housing"])
def test_monotonicity_violations_always_include_the_wrong_rule(name):
    table, n_detected = TRUE_MODEL.hierarchy[name].table, 0
    for rule, output in enumerate(table.outputs):
        for value in {output - 1, output + 1} & set(range(table.n_values)):
            hierarchy = with_table(TRUE_MODEL, name, table.with_rules([rule], value)).hierarchy
            violations = find_monotonicity_violations(hierarchy, hierarchy[name])
            assert not violations or rule in violations
            n_detected += bool(violations)
    assert n_detected > 10
