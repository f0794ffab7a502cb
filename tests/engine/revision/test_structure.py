import ast
from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.analysis.restructuring import build_structure_edit
from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.editing.edits import EditedHierarchy
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.engine.revision.regrouping import apply_structure_step
from orangecontrib.hint.engine.revision.structure import StructureStep
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from orangecontrib.hint.space import space_table
from tests.engine.model.random_hierarchies import make_random_hierarchy
from tests.engine.revision.housing import (
    TEST_ROWS,
    TRAIN_ROWS,
    TRUE_MODEL,
    build_outdated_model,
    compute_test_error,
    get_rules,
)

STEPS = [
    StructureStep("dissolve", "present"),
    StructureStep("group", "status", ("earnings", "children"), "means"),
    StructureStep("move", "solving", ("fin_sources",), "status"),
    StructureStep("merge", "status", name="middle", values=(1, 2)),
    StructureStep("reorder", "house", values=(3, 2, 1, 0)),
]


def apply_step(model, step, data):
    record = ast.literal_eval(repr(build_structure_edit(model, step, data)))  # as a workflow saves it
    edited = EditedHierarchy(model.hierarchy, [record])
    assert not edited.skipped_edits
    return model.with_hierarchy(edited.hierarchy)


@pytest.mark.parametrize("seed", range(5))
def test_without_rows_dissolving_grouping_and_reordering_keep_every_probability(seed):
    hierarchy = make_random_hierarchy(seed)
    hierarchy = hierarchy.below(hierarchy.outputs)
    x = enumerate_combinations(tuple(len(feature.values) for feature in hierarchy.features))
    expected = evaluate_hierarchy(hierarchy, x)
    for concept in hierarchy.inner_concepts:
        reversed_values = tuple(range(len(concept.values)))[::-1]
        for step in (
            StructureStep("dissolve", concept.name),
            StructureStep("reorder", concept.name, values=reversed_values),
        ):
            changed = apply_structure_step(hierarchy, step, None, NULL_MONITOR)[1]
            np.testing.assert_allclose(evaluate_hierarchy(changed, x).probabilities, expected.probabilities)
            if len(changed.root.inputs) > 2:
                step = StructureStep("group", changed.root.name, changed.root.inputs[:0:-1], "new")
                grouped = apply_structure_step(changed, step, None, NULL_MONITOR)[1]
                assert (evaluate_hierarchy(grouped, x).values[:, -1] == expected.values[:, -1]).all()


def test_a_group_step_and_the_groups_option_recover_a_dissolved_concept():
    flat = apply_step(build_outdated_model(("present", 3)), STEPS[0], None)
    step = StructureStep("group", "house", ("ownership", "suitab"), "present")
    for model in (
        apply_step(flat, step, TRAIN_ROWS),
        HINTLearner(start=flat, groups={"present": step.inputs})(TRAIN_ROWS),
    ):
        assert get_rules(model) == get_rules(TRUE_MODEL)


def test_moving_an_input_back_reduces_the_error_and_preserves_other_tables():
    data = space_table(TRUE_MODEL, 4000)
    moved_model = apply_step(TRUE_MODEL, STEPS[2], data)
    restored_model = apply_step(moved_model, StructureStep("move", "status", ("fin_sources",), "solving"), data)
    assert compute_test_error(restored_model) < compute_test_error(moved_model) / 3
    assert get_rules(moved_model)["soc_health"] == get_rules(TRUE_MODEL)["soc_health"]


def test_without_rows_a_merge_opens_the_rules_that_differed():
    root = apply_step(TRUE_MODEL, STEPS[3], None).hierarchy.root.table
    grid = TRUE_MODEL.hierarchy.root.table.outputs.reshape(4, 4, 3)
    assert (root.is_open.reshape(4, 3, 3)[:, 1] == (grid[:, 1] != grid[:, 2])).all()
    assert apply_step(TRUE_MODEL, STEPS[3], TRAIN_ROWS).hierarchy.root.table.choices is None


@pytest.mark.parametrize("step", STEPS)
def test_a_restructured_model_round_trips_through_its_file(step, tmp_path):
    text = TRUE_MODEL.hierarchy.origin.document.replace(
        "<NAME>children</NAME>", "<NAME>children</NAME><NOTE>kept</NOTE>"
    )
    model = apply_step(
        TRUE_MODEL.with_hierarchy(
            replace(TRUE_MODEL.hierarchy, origin=replace(TRUE_MODEL.hierarchy.origin, document=text))
        ),
        step,
        TRAIN_ROWS,
    )
    write_dexi(model, path := tmp_path / "model.dxi")
    reloaded = read_dexi(path)
    assert get_rules(reloaded) == get_rules(model) and (reloaded(TEST_ROWS) == model(TEST_ROWS)).all()
    assert {c.name: c.values for c in reloaded.hierarchy.nodes} == {c.name: c.values for c in model.hierarchy.nodes}
    assert "<NOTE>kept</NOTE>" in path.read_text()


def test_a_step_is_skipped_if_its_tables_differ():
    record = build_structure_edit(TRUE_MODEL, STEPS[0], TRAIN_ROWS)
    assert EditedHierarchy(build_outdated_model(("present", 3)).hierarchy, [record]).skipped_edits == [0]
    assert EditedHierarchy(build_outdated_model(("status", 4)).hierarchy, [record]).skipped_edits == []


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (StructureStep("group", "status", ("earnings",), "one"), "two inputs"),
        (StructureStep("group", "status", ("earnings", "children"), "age"), "already a feature"),
        (StructureStep("move", "housing", ("house",), "present"), "is part of it"),
        (StructureStep("dissolve", "housing"), "The root is the class"),
        (StructureStep("merge", "present", name="all", values=(0, 1, 2)), "not all"),
    ],
)
def test_an_invalid_step_raises_an_error_that_names_the_cause(step, message):
    with pytest.raises(InputError, match=message):
        build_structure_edit(TRUE_MODEL, step, None)
