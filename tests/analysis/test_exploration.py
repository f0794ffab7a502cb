from itertools import combinations

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.hint.analysis.exploration import run_exploration
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.exploration.matrix import MAX_COLUMNS, MAX_ROWS
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.samples import load_sample
from tests.coded_tables import make_table

TABLE_1 = load_sample("table-1")
AUTO = Options()


def get_majority_classes(matrix):
    return [
        [matrix.classes[cell.argmax()] if cell.any() else "-" for cell in matrix_row] for matrix_row in matrix.counts
    ]


def test_the_papers_ranking_and_figure_1():
    exploration = run_exploration(TABLE_1, [], AUTO)
    assert [candidate[:2] for candidate in exploration.ranking] == [
        (("x2", "x3"), 3),
        (("x1", "x3"), 4),
        (("x1", "x2"), 5),
    ]
    matrix = exploration.stage.build_preview(["x2", "x3"]).matrix
    assert matrix.columns == [(x2, x3) for x2 in ("lo", "med", "hi") for x3 in ("lo", "hi")]
    assert matrix.rows == [("lo",), ("med",), ("hi",)]
    assert list(map(" ".join, get_majority_classes(matrix))) == [
        "lo lo lo med lo hi",
        "- - med - med hi",
        "hi - - - hi -",
    ]
    assert matrix.labels.tolist() == [0, 0, 0, 1, 0, 2]
    edges = [[0, 3], [0, 5], [1, 3], [1, 5], [2, 3], [2, 5], [3, 4], [3, 5], [4, 5]]
    assert np.argwhere(np.triu(matrix.conflicts)).tolist() == edges


def test_the_accepted_step_generalises_as_in_the_paper():
    model = run_exploration(TABLE_1, [("c", ["x2", "x3"])], AUTO).build_model(finish=False)
    assert (model(TABLE_1) == TABLE_1.Y).all()
    assert model(Table.from_list(TABLE_1.domain, [["hi", "lo", "hi", "lo"]])) == 2
    assert [(c.name, c.inputs) for c in model.hierarchy.concepts] == [("c", ("x2", "x3")), ("y", ("x1", "c"))]


@pytest.mark.parametrize("seed", range(8))
def test_a_matrix_over_an_accepted_concept_matches_the_data(seed):
    """Assembly reorders the accepted concept's values, and the matrix must follow that order."""
    rng, sizes = np.random.default_rng(seed), (3, 2, 2, 3)
    x = rng.permutation(enumerate_combinations(sizes))[:30]
    data = make_table(
        x, rng.integers(3, size=(3, 2, 3))[rng.integers(3, size=(3, 2))[x[:, 0], x[:, 1]], x[:, 2], x[:, 3]], sizes, 3
    )
    state = run_exploration(data, [("c", ["a0", "a1"])], AUTO).stage
    hierarchy, matrix = state.build_preview(["a2", "c"], "d")
    model = run_exploration(data, [("c", ["a0", "a1"]), ("d", ["a2", "c"])], AUTO).build_model(finish=False)
    assert model.hierarchy == hierarchy
    cells = get_majority_classes(matrix)
    for row in model.transform.add_to(data):
        column = matrix.columns.index((row["a2"].value, row["c"].value))
        assert cells[matrix.rows.index((row["a3"].value,))][column] == row.get_class().value
        assert hierarchy["d"].values[matrix.labels[column]] == row["d"].value
    for first, second in combinations(range(len(matrix.columns)), 2):
        differences = sum("-" != matrix_row[first] != matrix_row[second] != "-" for matrix_row in cells)
        assert matrix.conflicts[first, second] == differences


def test_a_large_matrix_shows_the_rows_that_explain_its_graph():
    x = enumerate_combinations((2, 2, 20, 20))
    y = np.where((x[:, 2] == 17) & (x[:, 3] == 5), x[:, 0] + x[:, 1], 0)
    state = run_exploration(make_table(x, y, (2, 2, 20, 20), 3), [], AUTO).stage
    matrix = state.build_preview(["a0", "a1"]).matrix
    assert (len(matrix.rows), matrix.n_rows) == (MAX_ROWS, 400)
    assert ("17", "5") in matrix.rows
    wide = state.build_preview(["a2", "a3"]).matrix
    assert (len(wide.columns), wide.n_columns) == (MAX_COLUMNS, 400)


def test_invalid_groups_and_their_dependents_are_skipped():
    groups = [("gone", ["x1", "x9"]), ("above", ["gone", "x3"]), ("x4", ["x5", "x6"]), ("same", ["x1", "x2"])]
    exploration = run_exploration(load_sample("monk-1"), groups, AUTO)
    assert exploration.stage.groups == {"same": ["x1", "x2"]}
    assert list(exploration.skipped_groups) == ["gone", "above", "x4"]
    assert "'x9'" in exploration.skipped_groups["gone"]


def test_contradictions_are_merged_by_minimal_error_or_rejected():
    titanic = Table("titanic")
    exploration = run_exploration(titanic, [], AUTO)
    assert exploration.stage.build_preview(exploration.ranking[0].inputs).matrix.counts.sum() == len(titanic)
    with pytest.raises(InputError, match="contradict"):
        run_exploration(titanic, [], Options("min_complexity"))


def test_sparse_data_still_yields_its_concept():
    x = np.random.default_rng(0).integers(3, size=(300, 15))
    data = make_table(x, x[:, 4] == x[:, 9], [3] * 15, 3)
    assert {candidate.n_values for candidate in run_exploration(data, [], Options("min_complexity")).ranking} == {1}
    assert run_exploration(data, [], AUTO).ranking[0][:2] == (("a4", "a9"), 2)
    model = run_exploration(data, [("same", ["a4", "a9"])], AUTO).build_model(finish=False)
    same = model.transform.add_to(data).get_column("same")
    assert len(set(zip(same, data.Y, strict=True))) == 2


def test_weights_order_and_sparse_storage():
    def get_ranking_and_hierarchy(data):
        exploration = run_exploration(data, [("c", ["a0", "a1"])], AUTO)
        return exploration.ranking, exploration.build_model(finish=False).hierarchy

    rng = np.random.default_rng(0)
    x, y, weights = rng.integers(3, size=(200, 4)), rng.integers(3, size=200), rng.integers(3, size=200)
    duplicated_data = make_table(x, y, [3] * 4, 3)[rng.permutation(np.arange(200).repeat(weights))]
    assert (
        get_ranking_and_hierarchy(make_table(x, y, [3] * 4, 3, weights.astype(float)))
        == get_ranking_and_hierarchy(duplicated_data)
        == get_ranking_and_hierarchy(duplicated_data.to_sparse())
    )


def test_the_default_method_completes_the_hierarchy_and_keeps_the_groups():
    data = load_sample("monk-1-all")
    model = run_exploration(data, [("mine", ["x1", "x2"])], AUTO).build_model(finish=True)
    assert model.hierarchy["mine"].leaves == {"x1", "x2"}
    assert set(model.hierarchy.dropped) == {"x3", "x4", "x6"}
    assert (model(data) == data.Y).all()


def test_accepting_the_suggestions_rebuilds_a_hierarchy_from_sparse_data():
    def compute_target(x):
        sums = [(x[:, first : first + 3].sum(1) + 1) // 3 for first in (0, 3, 6)]
        return (sum(sums) + 1) // 3

    x = np.random.default_rng(0).integers(3, size=(1500, 11))
    data, test = (make_table(subset, compute_target(subset), [3] * 11, 3) for subset in (x[:900], x[900:]))
    groups, exploration = [], run_exploration(data, [], AUTO)
    assert exploration.stage.relevance_order is not None and "suggests" in exploration.describe_merging()
    while exploration.ranking and exploration.ranking[0].benefit is None:
        groups.append((f"c{len(groups)}", exploration.ranking[0].inputs))
        exploration = run_exploration(data, groups, AUTO, previous=exploration)
    model = exploration.build_model(finish=False)
    leaf_sets = {concept.leaves for concept in model.hierarchy.inner_concepts}
    assert leaf_sets >= {frozenset(f"a{first + offset}" for offset in range(3)) for first in (0, 3, 6)}
    assert np.mean(model(test) == test.Y) > 0.95
    assert run_exploration(data, groups, AUTO).build_model(finish=False).hierarchy == model.hierarchy


def test_suggestions_respect_a_group_that_the_default_method_would_not_create():
    x = np.random.default_rng(0).integers(3, size=(400, 12))
    data = make_table(x, (x[:, 4] == x[:, 9]) + x[:, 0] // 2, [3] * 12, 3)
    exploration = run_exploration(data, [("odd", ["a0", "a1"])], AUTO)
    assert exploration.stage.follows_guide
    assert exploration.ranking[0] == (("a4", "a9"), 2, None)


@pytest.mark.parametrize("name", ["table-1", "monk-1", "monk-2"])
def test_dense_data_is_ranked_by_the_papers_rule_alone(name):
    data = load_sample(name)
    assert run_exploration(data, [], AUTO).ranking == run_exploration(data, [], Options("min_complexity")).ranking


def test_unlabelled_rows_do_not_affect_a_suggested_concept():
    """The threshold 0.4 is inside one of the explorer's intervals, so a majority vote decides that interval's label."""
    rng = np.random.default_rng(0)
    x = rng.random((400, 10))
    y = ((x[:, 0] > 0.4) & (x[:, 1] > 0.4)) + (x[:, 2] > 0.5) * 1.0
    unlabelled = np.tile([0.45, 0.9], (400, 5))
    data, padded = (
        make_table(*rows, [0] * 10, 3) for rows in [(x, y), (np.vstack([x, unlabelled]), np.append(y, [np.nan] * 400))]
    )
    first, second = (run_exploration(table, [("both", ["a0", "a1"])], AUTO) for table in (data, padded))
    assert first.stage.follows_guide
    assert first.build_model(finish=False).hierarchy == second.build_model(finish=False).hierarchy


def test_an_accepted_concept_is_unchanged_by_later_steps_and_keeps_its_inputs():
    x = np.random.default_rng(0).integers(3, size=(400, 12))
    data = make_table(x, (x[:, 4] == x[:, 9]) + x[:, 0] // 2 * (x[:, 1] > 0), [3] * 12, 3)
    groups = [("first", ["a0", "a4"]), ("second", ["a1", "a2"])]
    before = run_exploration(data, groups[:1], AUTO)
    later = run_exploration(data, groups, AUTO, previous=before)
    final_hierarchy = later.build_model(finish=True).hierarchy
    assert (
        before.build_model(False).hierarchy["first"]
        == later.build_model(False).hierarchy["first"]
        == final_hierarchy["first"]
    )
    for name, inputs in groups:
        assert [concept.name for concept in final_hierarchy.concepts if set(inputs) & set(concept.inputs)] == [name]
