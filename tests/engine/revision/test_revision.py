import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table
from Orange.evaluation import CA, CrossValidation
from sklearn.base import clone

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.engine.revision.rule_evaluator import RuleEvaluator
from orangecontrib.hint.engine.revision.training_rows import ImputedRows
from orangecontrib.hint.estimators import HINTClassifier
from orangecontrib.hint.samples import HOUSING_FILE
from orangecontrib.hint.space import space_table
from tests.engine.model.loan_scorecard import build_loan_scorecard
from tests.engine.model.random_hierarchies import make_random_hierarchy
from tests.engine.revision.housing import (
    TRAIN_ROWS,
    TRUE_MODEL,
    build_outdated_model,
    build_skeleton,
    compute_test_error,
    get_rules,
    with_table,
)

OUTDATED_RULES = (("present", 3), ("status", 4))


@pytest.mark.parametrize("seed", range(3))
def test_rule_gains_match_brute_force(seed):
    hierarchy, rng = make_random_hierarchy(seed), np.random.default_rng(seed)
    x = rng.integers([len(feature.values) for feature in hierarchy.features], size=(60, len(hierarchy.features)))
    y, weights = rng.integers(len(hierarchy.root.values), size=30), rng.random(30)
    imputed_rows = ImputedRows(x.T, np.repeat(np.arange(30), 2), np.full(60, 0.5), y, weights, np.empty((30, 0)))

    def compute_reference_likelihood(model):
        correct_fractions = (evaluate_hierarchy(model, x).values[:, -1].reshape(30, 2) == y[:, None]).mean(1)
        return weights @ np.log(9 * correct_fractions + (1 - correct_fractions))

    for concept, statistics in zip(
        hierarchy.concepts, RuleEvaluator(hierarchy, imputed_rows).compute_rule_statistics(9), strict=True
    ):
        for rule, value in list(np.ndindex(statistics.gain.shape))[::3]:
            changed = hierarchy.with_tables({concept.name: concept.table.with_rules([rule], value)})
            assert statistics.gain[rule, value] == pytest.approx(
                compute_reference_likelihood(changed) - compute_reference_likelihood(hierarchy)
            )


def test_only_the_outdated_rules_change_and_the_export_matches_the_true_model(tmp_path):
    model = pickle.loads(pickle.dumps(HINTLearner(start=build_outdated_model(*OUTDATED_RULES))(TRAIN_ROWS)))
    assert {(change.concept, change.rule) for change in model.hierarchy.changes} == set(OUTDATED_RULES)
    for change in model.hierarchy.changes:
        is_correct, was_correct = (
            variant(TRAIN_ROWS) == TRAIN_ROWS.Y
            for variant in (model, build_outdated_model((change.concept, change.rule)))
        )
        assert (change.rows_for, change.rows_against) == (
            (is_correct & ~was_correct).sum(),
            (was_correct & ~is_correct).sum(),
        )
    for name, variant in (("revised", model), ("true", TRUE_MODEL)):
        write_dexi(variant, tmp_path / name)
    assert (tmp_path / "revised").read_text() == (tmp_path / "true").read_text()
    assert not HINTLearner(start=TRUE_MODEL)(TRAIN_ROWS).hierarchy.changes


def test_locked_and_corrected_rules_stay():
    start = build_outdated_model(*OUTDATED_RULES).with_locked("present")
    start = with_table(start, "status", start.hierarchy["status"].table.with_flag("corrected", [4]))
    model = HINTLearner(start=start)(TRAIN_ROWS)
    assert get_rules(model)["present"] == get_rules(start)["present"]
    assert get_rules(model)["status"][4] == get_rules(start)["status"][4]


def test_rows_with_missing_inputs_count():
    data = TRAIN_ROWS.copy()
    with data.unlocked():
        data.X[np.arange(len(data)), np.random.default_rng(0).integers(12, size=len(data))] = np.nan
    assert get_rules(HINTLearner(start=build_outdated_model(*OUTDATED_RULES))(data)) == get_rules(TRUE_MODEL)


def test_an_interval_rule_is_filled_with_an_allowed_value():
    table = TRUE_MODEL.hierarchy["present"].table
    choices = table.allowed_values
    choices[[3, 14]] = [[True, True, True], [True, True, False]]  # the true value of the second is not allowed
    model = HINTLearner(start=with_table(TRUE_MODEL, "present", Lookup.from_choices(table.shape, choices)))(TRAIN_ROWS)
    filled = model.hierarchy["present"].table
    assert (filled.choices, filled.outputs[3], filled.outputs[14]) == (None, table.outputs[3], 1)


def test_a_fitted_skeleton_preserves_the_order_of_values():
    model = HINTLearner(start=build_skeleton())(space_table(TRUE_MODEL, 1500))
    assert compute_test_error(model) < 0.05
    for concept in TRUE_MODEL.hierarchy.concepts:
        assert np.corrcoef(concept.table.outputs, model.hierarchy[concept.name].table.outputs)[0, 1] > 0.8


def test_values_and_classes_are_matched_by_their_labels():
    variables = [
        DiscreteVariable(v.name, [label.upper() for label in v.values[::-1]]) for v in TRAIN_ROWS.domain.variables
    ]
    cells = [len(v.values) - 1 for v in variables] - np.column_stack([TRAIN_ROWS.X, TRAIN_ROWS.Y])
    data = Table.from_numpy(Domain(variables[:-1], variables[-1]), cells[:, :-1], cells[:, -1])
    learner = HINTLearner(start=build_outdated_model(*OUTDATED_RULES))
    assert get_rules(learner(data)) == get_rules(TRUE_MODEL)
    assert CA(CrossValidation(k=2)(data, [learner]))[0] > 0.88

    frame = pd.DataFrame({v.name: np.array(v.values)[c.astype(int)] for v, c in zip(variables, cells.T, strict=True)})
    x, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    classifier = clone(HINTClassifier(start=build_outdated_model(*OUTDATED_RULES))).fit(x, y)
    expected = [TRUE_MODEL.domain.class_var.values[int(code)].upper() for code in TRUE_MODEL(TRAIN_ROWS)]
    assert (
        classifier.predict(x).tolist()
        == classifier.classes_[classifier.predict_proba(x).argmax(1)].tolist()
        == expected
    )
    assert list(classifier.classes_) == sorted(classifier.classes_)


def test_an_extension_finds_the_table_in_which_a_new_column_acts(tmp_path):
    rng, table = np.random.default_rng(0), TRUE_MODEL.hierarchy["present"].table
    shifted_model = with_table(TRUE_MODEL, "present", replace(table, outputs=np.maximum(table.outputs - 1, 0)))
    numbers = rng.random((len(TRAIN_ROWS), 4))
    domain = Domain(
        [*TRAIN_ROWS.domain.attributes, *map(ContinuousVariable, ["a", "debt", "b", "c"])], TRAIN_ROWS.domain.class_var
    )
    data = Table.from_numpy(
        domain,
        np.hstack([TRAIN_ROWS.X, numbers]),
        np.where(numbers[:, 1] > 0.5, shifted_model(TRAIN_ROWS), TRAIN_ROWS.Y),
    )
    model = HINTLearner(start=TRUE_MODEL, extend=True)(data)
    assert model.hierarchy["present"].inputs[-1] == "debt"
    assert model.hierarchy.dropped == ("a", "b", "c")
    assert np.mean(model(data) != data.Y) < 0.1
    assert "debt" not in HINTLearner(start=TRUE_MODEL)(data).hierarchy.positions
    assert write_dexi(model, tmp_path / "wider.dxi", data) == 0
    assert (read_dexi(tmp_path / "wider.dxi")(data) == model(data)).all()


def test_an_invalid_revision_raises_an_error_that_names_the_cause():
    with pytest.raises(InputError, match="is a scorecard"):
        HINTLearner(start=build_loan_scorecard())
    with pytest.raises(InputError, match="start must be a model"):
        HINTLearner(start=str(HOUSING_FILE))
    first, *others = TRAIN_ROWS.domain.attributes
    with pytest.raises(InputError, match=f"lacks these features.*'{first.name}'"):
        HINTLearner(start=TRUE_MODEL)(TRAIN_ROWS.transform(Domain(others, TRAIN_ROWS.domain.class_var)))
    with pytest.raises(InputError, match="also holds 'x'"):
        HINTLearner(start=TRUE_MODEL)(
            Table.from_numpy(Domain([first, *others], DiscreteVariable("y", ["x"])), TRAIN_ROWS.X, 0 * TRAIN_ROWS.Y)
        )


@pytest.mark.parametrize("start", [build_skeleton, lambda: build_outdated_model(*OUTDATED_RULES, ("house", 13))])
def test_a_direction_holds_even_if_the_data_contradicts_it(start):
    directions = {"earnings": 1, "ownership": -1, "stage": 1}
    model = HINTLearner(start=start(), monotone=directions)(TRAIN_ROWS)
    assert model.hierarchy.monotone == directions
    for name, direction in directions.items():
        incremented_x, column = TRAIN_ROWS.X.copy(), TRAIN_ROWS.domain.index(name)
        incremented_x[:, column] = np.minimum(incremented_x[:, column] + 1, len(TRAIN_ROWS.domain[name].values) - 1)
        assert (direction * (model(incremented_x) - model(TRAIN_ROWS.X)) >= 0).all()


def test_locked_rules_that_violate_a_direction_raise_an_error():
    with pytest.raises(InputError, match="rules of 'present' violate a monotonic direction"):
        HINTLearner(start=TRUE_MODEL.with_locked("present"), monotone={"ownership": -1})(TRAIN_ROWS)


def test_contributions_match_predictions_with_open_rules():
    table = TRUE_MODEL.hierarchy["present"].table
    model = with_table(
        TRUE_MODEL, "present", Lookup.from_choices(table.shape, table.allowed_values | [False, True, False])
    )
    full_space, target = space_table(TRUE_MODEL), model.domain.class_var.values[4]
    probabilities = model(full_space, model.Probs)[:, 4]
    np.testing.assert_allclose(
        model.explain(full_space[::9973], target).X.sum(1), probabilities[::9973] - probabilities.mean(), atol=1e-9
    )


def test_a_skeleton_with_wide_tables_needs_far_fewer_rows_than_it_has_combinations():
    model = HINTLearner(start=build_skeleton())(space_table(TRUE_MODEL, 300))
    assert compute_test_error(model) < 0.05


def test_a_skeleton_is_filled_from_rows_that_nearly_all_have_missing_values():
    data = space_table(TRUE_MODEL, 600, seed=5)
    with data.unlocked():
        data.X[np.random.default_rng(0).random(data.X.shape) < 0.2] = np.nan
    assert compute_test_error(HINTLearner(start=build_skeleton())(data)) < 0.02


def test_a_partly_defined_model_changes_only_its_open_rules():
    start = build_skeleton()
    for name in ("present", "status", TRUE_MODEL.hierarchy.root.name):
        start = with_table(start, name, TRUE_MODEL.hierarchy[name].table)
    model = HINTLearner(start=start)(space_table(TRUE_MODEL, 300))
    assert all(change.was_open for change in model.hierarchy.changes)
    assert compute_test_error(model) < 0.03
