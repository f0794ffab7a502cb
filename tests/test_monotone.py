import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from Orange.data import table_from_frame
from scipy.optimize import minimize

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.analysis.directions import suggest_directions
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.tree.postprocessing.isotonic import fit_isotonic, fit_isotonic_distributions
from orangecontrib.hint.estimators import HINTClassifier, HINTRegressor
from orangecontrib.hint.space import space_table
from tests.engine.revision.housing import TEST_ROWS, TRUE_MODEL, compute_test_error

SCALE = ["poor", "fair", "good"]
DIRECTIONS = {"a": 1, "b": -1, "c": 1}


def make_ordinal_frame(codes):
    return pd.DataFrame(
        {n: pd.Categorical.from_codes(c, SCALE, ordered=True) for n, c in zip("abcde", codes.T, strict=True)}
    )


def is_monotone(grid, directions):
    return all((np.diff(grid, axis=axis) * direction >= -1e-9).all() for axis, direction in enumerate(directions))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("groups", [None, {"ad": ["a", "d"]}])
def test_predictions_are_monotone_over_the_input_space_even_if_the_data_is_not(seed, kind, groups):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=(300, 5))
    x[:, 2] = np.where(x[:, 2] == 1, 2, x[:, 2]) if seed == 2 else x[:, 2]  # Seed 2 leaves one value without rows.
    a, b, c, d, e = x.T
    truth = [np.minimum(a, 2 - b) + (c == 1) * (d == e), a * (d - 1) + c, (a + b) % 3 + c][seed]
    y = truth + rng.normal(0, 0.15, len(x))
    space = make_ordinal_frame(np.array(list(product(range(3), repeat=5))))
    options = {"monotone": DIRECTIONS, "groups": groups, "effort": 0.25}
    if kind == "regression":
        predicted = HINTRegressor(**options).fit(make_ordinal_frame(x), y).predict(space)
    else:
        model = HINTClassifier(**options).fit(
            make_ordinal_frame(x), np.digitize(y, [0.5] if kind == "binary" else [0.5, 1.5])
        )
        predicted = model.predict_proba(space)[:, 1] if kind == "binary" else model.predict(space)
    assert np.ptp(predicted) > 0
    assert is_monotone(predicted.reshape([3] * 5), DIRECTIONS.values())


@pytest.mark.parametrize("seed", range(3))
def test_a_numeric_feature_is_monotone_in_interpolation_and_extrapolation(seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "c"])
    y = x.a + np.sin(4 * x.a) - x.b * (x.c > 0) + rng.normal(0, 0.2, len(x))
    model = pickle.loads(pickle.dumps(HINTRegressor(monotone={"a": 1, "b": -1}).fit(x, y)))
    grid = pd.DataFrame(product(np.linspace(-5, 5, 60), np.linspace(-5, 5, 30), [-1, 1]), columns=x.columns)
    assert is_monotone(model.predict(grid).reshape(60, 30, 2), [1, -1])
    assert model.score(x, y) > 0.6
    assert model.hierarchy_.monotone == {"a": 1, "b": -1}


@pytest.mark.parametrize("seed", range(5))
def test_isotonic_tables_are_monotone_and_near_optimal(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=(3, 4)) + np.arange(3)[:, None], rng.uniform(0.5, 3, (3, 4))

    def compute_loss(cells):
        return (weights * (cells.reshape(3, 4) - values) ** 2).sum()

    def compute_differences(cells):
        return np.append(np.diff(cells.reshape(3, 4), axis=0), -np.diff(cells.reshape(3, 4), axis=1))

    optimum = minimize(compute_loss, np.zeros(12), constraints={"type": "ineq", "fun": compute_differences})
    fitted_values = fit_isotonic(values, weights, [1, -1])
    assert is_monotone(fitted_values, [1, -1])
    assert compute_loss(fitted_values) <= 1.25 * optimum.fun
    classes = fit_isotonic_distributions(rng.dirichlet([1] * 4, (3, 4)), weights, [1, -1])
    assert is_monotone(classes.argmax(-1), [1, -1])
    np.testing.assert_allclose(classes.sum(-1), 1)


def make_ordinal_data():
    x = np.array(list(product(range(3), repeat=5)))
    return make_ordinal_frame(x), pd.Series(
        pd.Categorical.from_codes(np.minimum(x[:, 0], 2 - x[:, 1]), SCALE, ordered=True)
    )


def test_an_ordered_class_keeps_its_order_and_its_probabilities_follow_classes_():
    x, y = make_ordinal_data()
    model = HINTClassifier(monotone=DIRECTIONS).fit(x, y)
    assert (model.hierarchy_.root.values, list(model.classes_)) == (tuple(SCALE), sorted(SCALE))
    assert (model.predict(x) == y).all()
    assert (model.classes_[model.predict_proba(x).argmax(1)] == y).all()
    assert {feature.name for feature in model.hierarchy_.features} == {"a", "b"}
    assert not model.hierarchy_.notes


def test_the_rows_that_contradict_are_counted():
    x, y = make_ordinal_data()
    y[(x.a == "good") & (x.b == "poor") & (x.c == "good") & (x.d == "poor")] = "poor"
    notes = HINTClassifier(monotone=DIRECTIONS).fit(x, y).hierarchy_.notes
    assert notes == ("3 of 243 rows contradict the given directions.",)


def test_only_monotone_inputs_are_suggested():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1000, 4)), columns=["up", "down", "quadratic", "irrelevant"])
    data = table_from_frame(x.assign(y=np.exp(x.up) - x.down + (x.quadratic - 0.3) ** 2))
    data = data.transform(type(data.domain)(data.domain.attributes[:-1], data.domain["y"]))
    assert suggest_directions(data) == {"up": 1, "down": -1}


@pytest.mark.parametrize(
    ("options", "as_text", "message"),
    [
        ({"monotone": {"z": 1}}, "", "'z', which is not a feature"),
        ({"monotone": {"a": 2}}, "", "must be 1, -1 or 0"),
        ({"monotone": {"a": 1}, "method": "min_error"}, "", "default method"),
        ({"monotone": {"a": 1}}, "x", "'a' is plain text"),
        ({"monotone": {"a": 1}}, "y", "the target is plain text"),
    ],
)
def test_an_invalid_direction_is_rejected(options, as_text, message):
    x, y = make_ordinal_data()
    with pytest.raises(InputError, match=message):
        HINTClassifier(**options).fit(x.astype(str) if as_text == "x" else x, y.astype(str) if as_text == "y" else y)


def test_directions_reduce_the_error_and_keep_the_users_groups_on_any_number_of_threads():
    data, directions = space_table(TRUE_MODEL, 120), {feature.name: 1 for feature in TRUE_MODEL.hierarchy.features}
    groups = {"mine": TRUE_MODEL.hierarchy["present"].inputs}
    first, second = (HINTLearner(monotone=directions, groups=groups, n_jobs=n_jobs)(data) for n_jobs in (1, 2))
    assert first.hierarchy == second.hierarchy and set(first.hierarchy["mine"].inputs) == set(groups["mine"])
    assert compute_test_error(first) < 0.7 * compute_test_error(HINTLearner(groups=groups)(data))


@pytest.mark.parametrize(("n_rows", "is_multiclass", "max_error"), [(500, True, 0.3), (2000, False, 0.05)])
def test_directions_do_not_hide_a_hierarchy_over_continuous_features(n_rows, is_multiclass, max_error):
    def to_continuous(data):
        noise = np.random.default_rng(len(data)).random(data.X.shape)
        classes = data.Y if is_multiclass else np.median(TEST_ROWS.Y) < data.Y
        return pd.DataFrame(
            data.X + noise, columns=[variable.name for variable in data.domain.attributes]
        ), classes.astype(int)

    x, y = to_continuous(space_table(TRUE_MODEL, n_rows))
    model = HINTClassifier(monotone=dict.fromkeys(x, 1), effort=0.3).fit(x, y)
    assert model.score(*to_continuous(TEST_ROWS)) > 1 - max_error
