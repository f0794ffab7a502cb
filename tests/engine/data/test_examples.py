from dataclasses import replace

import numpy as np
import pytest

from orangecontrib.hint.engine.data.examples import prepare_examples
from orangecontrib.hint.engine.dataset import Column, Dataset
from orangecontrib.hint.engine.errors import InputError


def make_mixed_dataset(seed, n_rows=200):
    rng = np.random.default_rng(seed)
    x = np.column_stack(
        [rng.integers(3, size=n_rows), rng.normal(size=n_rows).round(1), rng.integers(1, 6, size=n_rows)]
    )
    x[rng.random(x.shape) < 0.1] = np.nan
    columns = Column("a", ("p", "q", "r", "unused")), Column("number"), Column("code")
    return Dataset(columns, x, Column("y", ("no", "yes")), rng.integers(2, size=n_rows).astype(float))


def assert_examples_equal(first, second):
    assert first.features == second.features
    for name in ("x", "y", "weights"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("seed", range(5))
def test_a_weight_equals_repetition_in_any_order(seed):
    dataset, rng = make_mixed_dataset(seed), np.random.default_rng(seed)
    weights = rng.integers(4, size=len(dataset.y))
    rows = rng.permutation(np.repeat(np.arange(len(weights)), weights))
    repeated = replace(dataset, x=dataset.x[rows], y=dataset.y[rows])
    assert_examples_equal(prepare_examples(replace(dataset, weights=weights), 4), prepare_examples(repeated, 4))


def test_features_have_observed_values_quantile_cuts_and_integer_codes():
    nominal, numeric, integer_coded = prepare_examples(make_mixed_dataset(0, 2000), 4).features
    assert nominal.values == ("p", "q", "r")
    np.testing.assert_allclose(numeric.cuts, [-0.67, 0, 0.67], atol=0.15)
    assert (integer_coded.values, integer_coded.cuts) == (("1", "2", "3", "4", "5"), (1.5, 2.5, 3.5, 4.5))


def test_infinities_fall_in_the_outer_intervals():
    x = np.array([[-np.inf], [1.5], [2.5], [np.inf]])
    examples = prepare_examples(Dataset((Column("x"),), x, Column("y", tuple("abcd")), np.arange(4.0)), 4)
    assert np.isfinite(examples.features[0].cuts).all()
    np.testing.assert_array_equal(examples.x[:, 0], examples.y)


@pytest.mark.parametrize(("weight", "cause"), [(-1, "negative"), (np.nan, "missing"), (0, "zero")])
def test_invalid_weights_raise_an_error_that_names_the_cause(weight, cause):
    with pytest.raises(InputError, match=cause):
        prepare_examples(replace(make_mixed_dataset(0), weights=np.full(200, weight)), 4)
