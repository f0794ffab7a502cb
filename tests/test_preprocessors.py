import pickle

import numpy as np
import pytest
from Orange.classification import TreeLearner
from Orange.data import DiscreteVariable, Domain, StringVariable, Table
from Orange.evaluation import CA, CrossValidation

from orangecontrib.hint import C45Learner, ConstructFeatures, RemoveRedundant
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.options import METHODS
from orangecontrib.hint.samples import load_sample
from tests.coded_tables import make_table

MIN_COMPLEXITY = "min_complexity"
parametrize_preprocessor = pytest.mark.parametrize(
    "preprocessor",
    [
        preprocessor_class(method=method)
        for preprocessor_class in (RemoveRedundant, ConstructFeatures)
        for method in METHODS
    ],
    ids=repr,
)


@pytest.fixture(scope="module")
def monk():
    return load_sample("monk-1")


def get_attribute_names(table):
    return [variable.name for variable in table.domain.attributes]


def get_constructed_leaves(table):
    compute_values = [variable.compute_value for variable in table.domain.attributes if variable.compute_value]
    return [sorted(value.compute_shared.hierarchy[value.name].leaves) for value in compute_values]


def test_monk_1_is_reduced_with_reasons(monk):
    removal = RemoveRedundant(MIN_COMPLEXITY).fit(monk)
    assert {change.feature: change.merged for change in removal.changes} == {
        "x3": (),
        "x4": (),
        "x6": (),
        "x5": (("1",), ("2", "3", "4")),
    }
    assert all("of 124 rows" in change.evidence for change in removal.changes)
    reduced = monk.transform(removal.domain)
    assert get_attribute_names(reduced) == ["x1", "x2", "x5"]
    assert reduced.domain["x1"] is monk.domain["x1"]
    assert [str(row["x5"]) for row in reduced] == ["1" if row["x5"] == "1" else "2, 3, 4" for row in monk]


def test_vetoed_changes_are_listed_but_not_made(monk):
    removal = RemoveRedundant(MIN_COMPLEXITY, keep=["x4", "x5", "gone"]).fit(monk)
    assert removal.domain.attributes == tuple(monk.domain[name] for name in ("x1", "x2", "x4", "x5"))
    assert {change.feature for change in removal.changes if change.is_vetoed} == {"x4", "x5"}


@pytest.mark.parametrize("method", METHODS)
def test_one_of_two_duplicate_columns_is_kept(method):
    full_space = load_sample("monk-1-all")
    with_duplicate = full_space.add_column(DiscreteVariable("copy", full_space.domain["x1"].values), full_space.X[:, 0])
    assert len({"x1", "copy"} & set(get_attribute_names(RemoveRedundant(method)(with_duplicate)))) == 1


def test_one_feature_for_table_1_gives_table_2():
    augmented = ConstructFeatures(1, MIN_COMPLEXITY)(load_sample("table-1"))
    assert (augmented.X[:, 3:].ravel() + 1).tolist() == [1, 1, 1, 2, 1, 3, 1, 1, 3, 1, 1]


def test_two_features_solve_monk_1_for_a_tree_on_raw_rows(monk):
    model, full_space = C45Learner()(ConstructFeatures(2, MIN_COMPLEXITY)(monk)), load_sample("monk-1-all")
    assert model.node_count() == 5
    np.testing.assert_array_equal(model(full_space), full_space.Y)


@pytest.mark.parametrize("method", METHODS)
def test_any_number_of_features_is_a_prefix_of_one_ranking(monk, method):
    ranking = ConstructFeatures(0, method).rank(monk)
    for n in (0, 1, 3):
        assert ConstructFeatures(n, method).add(monk, ranking).domain == ConstructFeatures(n, method)(monk).domain


def test_no_candidate_duplicates_a_column(monk):
    columns = ConstructFeatures(50, MIN_COMPLEXITY)(monk).X.T
    assert len({tuple(np.argmax(column[:, None] == column, 1)) for column in columns}) == len(columns) > 8


def test_included_and_excluded_bound_sets(monk):
    constructor = ConstructFeatures(2, MIN_COMPLEXITY, include=[["x5", "x2", "x1"]], exclude=[["x2", "x1"]])
    augmented = constructor(monk)
    assert get_constructed_leaves(augmented) == [["x4", "x5"], ["x1", "x2", "x5"]]
    np.testing.assert_array_equal(augmented.X[:, -1], monk.Y)
    with pytest.raises(InputError, match="'nowhere'"):
        ConstructFeatures(include=[["x1", "nowhere"]])(monk)


def test_no_new_feature_has_over_16_values_by_default():
    x = np.indices((5, 5, 2)).reshape(3, -1).T
    table = make_table(x, (5 * x[:, 0] + x[:, 1] + x[:, 2]) % 25, (5, 5, 2), 25)
    assert ["a0", "a1"] not in get_constructed_leaves(ConstructFeatures(method=MIN_COMPLEXITY)(table))
    assert ["a0", "a1"] in get_constructed_leaves(ConstructFeatures(method=MIN_COMPLEXITY, max_values=25)(table))


@parametrize_preprocessor
def test_metas_weights_and_ids_pass_through(preprocessor):
    table = Table("heart_disease").add_column(StringVariable("note"), [str(row) for row in range(303)], to_metas=True)
    with table.unlocked_reference():
        table.W = np.arange(303) % 3 * 1.0
    result = preprocessor(table)
    for attribute in ("Y", "metas", "W", "ids"):
        np.testing.assert_array_equal(getattr(result, attribute), getattr(table, attribute))


@parametrize_preprocessor
def test_a_weight_equals_repetition(preprocessor):
    table, weights = Table("heart_disease"), np.arange(303) % 3
    weighted = Table.from_numpy(table.domain, table.X, table.Y, W=weights * 1.0)
    assert preprocessor(weighted).domain == preprocessor(table[np.repeat(np.arange(303), weights)[::-1]]).domain


@parametrize_preprocessor
def test_sparse_pickled_and_chained(preprocessor, monk):
    result = preprocessor(monk)
    assert preprocessor(monk.to_sparse()).domain == result.domain
    np.testing.assert_array_equal(monk.transform(pickle.loads(pickle.dumps(result.domain))).X, result.X)
    twice = pickle.loads(pickle.dumps(preprocessor))(result)
    np.testing.assert_array_equal(monk.transform(twice.domain).X, twice.X)


@parametrize_preprocessor
def test_degenerate_tables_pass(preprocessor, monk):
    no_features = monk[monk.Y == 1].transform(Domain([], monk.domain.class_var))
    for table in (monk[:1], monk[monk.Y == 1], no_features):
        assert len(preprocessor(table)) == len(table)
    with pytest.raises(InputError, match="no target"):
        preprocessor(monk.transform(Domain(monk.domain.attributes)))


@pytest.mark.parametrize("preprocessor_class", [RemoveRedundant, ConstructFeatures])
def test_random_classes_score_at_the_baseline_in_cross_validation(preprocessor_class):
    full_space = load_sample("monk-1-all")
    table = Table.from_numpy(full_space.domain, full_space.X, np.random.default_rng(0).integers(2, size=432))
    assert CA(CrossValidation(k=3)(table, [TreeLearner()], preprocessor=preprocessor_class()))[0] < 0.6


@pytest.mark.parametrize("parameters", [{"method": "best"}, {"n_features": -1}, {"max_bound": 1}, {"m": -1}])
def test_invalid_parameters_fail_in_the_constructor(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        ConstructFeatures(**parameters)
