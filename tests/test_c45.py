import pickle
import subprocess
import sys

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, TimeVariable
from Orange.preprocess import Discretize
from Orange.tree import TreeModel

from orangecontrib.hint import C45Learner
from orangecontrib.hint.engine.c45 import batch
from orangecontrib.hint.engine.c45.pruning import estimate_pessimistic_errors
from orangecontrib.hint.engine.c45.tree import MAX_DEPTH
from orangecontrib.hint.engine.errors import InputError
from tests.coded_tables import make_table
from tests.engine.c45.reference_c45 import ReferenceC45

SIZES = (2, 3, 4, 5, 0, 0)  # 0 is a numeric column
NAN = np.nan


def make_random_table(seed, n_rows=120, missing_fraction=0.1):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.integers(size or 12, size=n_rows) for size in SIZES]).astype(float)
    y = np.where(
        rng.random(n_rows) < 0.25, rng.integers(3, size=n_rows), (x[:, 0] + (x[:, 4] > 5) + (x[:, 2] == 1)) % 3
    )
    x[rng.random(x.shape) < missing_fraction] = NAN
    return make_table(x, y, SIZES, 3)


def flatten_tree(node):
    test = (node.attr_idx, getattr(node, "threshold", None)) if node.children else None
    counts = node.value * bool(len(node.subset))
    return [(test, counts), *(entry for child in node.children for entry in flatten_tree(child))]


def assert_same_nodes(first, second):
    assert [test for test, _ in first] == [test for test, _ in second]
    np.testing.assert_allclose([counts for _, counts in first], [counts for _, counts in second], atol=1e-6)


def assert_same_tree(first, second):
    assert_same_nodes(flatten_tree(C45Learner()(first).root), flatten_tree(C45Learner()(second).root))


@pytest.fixture(scope="module")
def golf():
    """The golf dataset, the first example in Quinlan's book."""
    outlook, windy = DiscreteVariable("outlook", ("sunny", "overcast", "rain")), DiscreteVariable("windy", ("t", "f"))
    numbers = ContinuousVariable("temperature"), ContinuousVariable("humidity")
    columns = [
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2],
        [75, 80, 85, 72, 69, 72, 83, 64, 81, 71, 65, 75, 68, 70],
        [70, 90, 85, 95, 70, 90, 78, 65, 75, 80, 70, 80, 80, 96],
        [0, 0, 1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 1],
    ]
    domain = Domain([outlook, *numbers, windy], DiscreteVariable("play", ("yes", "no")))
    return Table.from_numpy(domain, np.array(columns, float).T, [0, 1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0])


def test_the_books_tree(golf):
    model = C45Learner()(golf)
    sunny, overcast, rain = model.root.children
    assert isinstance(model, TreeModel)
    assert (model.root.attr.name, sunny.attr.name, rain.attr.name) == ("outlook", "humidity", "windy")
    assert sunny.threshold == 75
    assert (model.node_count(), overcast.subset.tolist()) == (8, [5, 6, 7, 8])


def test_the_books_fractional_rows(golf):
    data = golf.copy()
    with data.unlocked():
        data.X[5, 0] = NAN
    model = C45Learner(prune=False)(data)
    np.testing.assert_allclose(model.root.children[0].children[1].value, [5 / 13, 3])
    np.testing.assert_allclose(model(np.array([0, 70, NAN, 1]), model.Probs), [0.44, 0.56], atol=0.005)


def test_the_books_confidence_limits():
    leaves = np.array([[6.0, 0], [9, 0], [1, 0], [0, 0]])
    np.testing.assert_allclose(estimate_pessimistic_errors(leaves, 0.25), [6 * 0.206, 9 * 0.143, 0.75, 0], atol=0.005)


@pytest.mark.parametrize("seed", range(12))
def test_equals_the_reference_implementation(seed):
    data, prune, subtree_raising = make_random_table(seed, missing_fraction=0.1 * (seed % 2)), seed > 1, seed > 3
    reference = ReferenceC45(data.X, data.Y.astype(int), SIZES, 3, prune, subtree_raising)
    model = C45Learner(prune=prune, subtree_raising=subtree_raising)(data)
    assert_same_nodes(flatten_tree(model.root), reference.flatten_tree(reference.root, reference.rows))


def test_raising_changes_some_of_the_trees_that_are_checked():
    sizes = [
        [C45Learner(subtree_raising=on)(make_random_table(seed)).node_count() for seed in (5, 7, 9, 11)]
        for on in (0, 1)
    ]
    assert sizes[0] != sizes[1]


def test_the_chunk_size_does_not_change_the_tree(monkeypatch):
    data = make_random_table(0, 400)
    expected = flatten_tree(C45Learner()(data).root)
    monkeypatch.setattr(batch, "_MAX_CHUNK_ENTRIES", 16)
    assert_same_nodes(flatten_tree(C45Learner()(data).root), expected)


def test_complete_rows_are_predicted_as_orange_walks_the_tree():
    model, test = C45Learner(prune=False)(make_random_table(1, 300)), make_random_table(2, missing_fraction=0)
    np.testing.assert_allclose(model(test, model.Probs), TreeModel.predict(model, test.X))


def test_a_row_without_values_gets_the_prior():
    data = make_random_table(3)
    model = C45Learner()(data)
    np.testing.assert_allclose(model(np.full(6, NAN), model.Probs), np.bincount(data.Y.astype(int)) / len(data))


@pytest.mark.parametrize("seed", range(3))
def test_weights_equal_duplicates_in_any_row_order(seed):
    data, rng = make_random_table(seed, 200), np.random.default_rng(seed)
    weights = rng.integers(3, size=len(data))
    duplicated_data = data[rng.permutation(np.repeat(np.arange(len(data)), weights))]
    assert_same_tree(make_table(data.X, data.Y, SIZES, 3, weights.astype(float)), duplicated_data)


def test_empty_rows_and_sparse_storage_change_nothing():
    data = make_random_table(4)
    assert_same_tree(make_table(np.vstack([np.full((5, 6), NAN), data.X]), [*[NAN] * 5, *data.Y], SIZES, 3), data)
    assert_same_tree(data.to_sparse(), data)
    model = C45Learner()(data)
    np.testing.assert_array_equal(model(data.to_sparse()), model(data))


@pytest.mark.parametrize(
    ("x", "y", "sizes"),
    [
        ([[0]], [1], [2]),
        ([[0], [1]] * 3, [1] * 6, [2]),
        ([], [1, 1, 0], []),
        ([[3, NAN, NAN, 0]] * 9, [1] * 8 + [0], [0, 0, 2, 1]),
        (range(5000), [1, 1, 0, 1] * 1250, [5000]),
    ],
    ids=["one row", "one class", "no features", "constant and empty columns", "an ID column"],
)
def test_nothing_to_split_on_gives_a_leaf(x, y, sizes):
    data = make_table(x, y, sizes)
    model = C45Learner()(data)
    assert model.node_count() == 1
    assert (model(data) == 1).all()


def test_a_column_of_many_values():
    codes = np.arange(20_000) % 5000
    data = make_table(codes, codes % 2, [5000])
    assert (C45Learner()(data)(data) == data.Y).all()


def test_dates():
    domain = Domain([TimeVariable("day", have_date=True)], DiscreteVariable("y", ("a", "b")))
    data = Table.from_numpy(domain, np.repeat([[1.7e9], [1.8e9]], 5, 0), np.repeat([0, 1], 5))
    assert "day ≤ 2023-11-14" in C45Learner()(data).print_tree()


def test_infinities():
    data = make_table([0] * 30, np.repeat([0, 1, 2], 10), [0], 3)
    with data.unlocked():
        data.X[:10], data.X[20:] = -np.inf, np.inf
    assert (C45Learner()(data)(data) == data.Y).all()


def test_the_deepest_tree_pickles():
    n_blocks = 3 * MAX_DEPTH
    data = make_table(range(30 * n_blocks), np.repeat(np.arange(n_blocks) % 2, 30), [0])
    model = pickle.loads(pickle.dumps(C45Learner(prune=False)(data)))
    assert model.depth() in (MAX_DEPTH - 1, MAX_DEPTH)


def test_test_data_with_other_columns_and_values(golf):
    model = C45Learner()(golf)
    outlook = DiscreteVariable("outlook", ("fog", "overcast", "sunny"))
    domain = Domain([golf.domain["humidity"], ContinuousVariable("extra"), outlook, golf.domain["windy"]])
    test = Table.from_numpy(domain, [[90, 1, code, np.nan] for code in (2, 1, 0)])
    np.testing.assert_allclose(model(test, model.Probs), [[0, 1], [1, 0], [7 / 14, 7 / 14]])


def test_a_saved_model_predicts_raw_rows_in_a_new_process(tmp_path):
    iris = Table("iris")
    model = C45Learner(preprocessors=[Discretize()])(iris)
    (tmp_path / "model").write_bytes(pickle.dumps(model))
    script = (
        "import pickle, sys, Orange; print(pickle.load(open(sys.argv[1], 'rb'))(Orange.data.Table('iris')).tolist())"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "model"], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == str(model(iris).tolist())


def test_a_newer_format_is_rejected(golf):
    model = C45Learner()(golf)
    model._stored["version"] += 1
    with pytest.raises(InputError, match="newer version"):
        pickle.loads(pickle.dumps(model))


def test_progress_increases_and_can_cancel():
    progress_values = []
    C45Learner()(make_random_table(0), progress_values.append)
    assert len(progress_values) > 10
    assert progress_values == sorted(progress_values)
    with pytest.raises(ZeroDivisionError):
        C45Learner()(make_random_table(0), lambda progress: 1 / (progress < 0.5))


def test_bad_input_names_its_cause(golf):
    with pytest.raises(InputError, match="confidence"):
        C45Learner(confidence=0.9)
    with pytest.raises(InputError, match="no rows"):
        C45Learner()(golf[:0])
    with pytest.raises(InputError, match="weights are negative"):
        C45Learner()(make_table([0, 1], [0, 1], [2], weights=np.array([1.0, -1])))
    with pytest.raises(ValueError, match="is numeric"):
        C45Learner()(Table("housing"))
    with pytest.raises(ValueError, match="4 are expected"):
        C45Learner()(golf)(np.zeros((1, 2)))


def test_a_model_does_not_keep_its_progress_callback():
    data = Table("iris")
    model = C45Learner()(data, progress_callback=lambda progress: None)
    assert type(model.root.children) is list
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(data), model(data))
