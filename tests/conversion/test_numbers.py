"""Text columns with numeric labels, in every interface."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from Orange.classification import TreeLearner
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from pandas.api.types import is_any_real_numeric_dtype

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.analysis.exploration import run_exploration
from orangecontrib.hint.analysis.usage import apply_edited_hierarchy
from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.errors import InputError, InputWarning
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from orangecontrib.hint.estimators import HINTClassifier, HINTTransformer
from orangecontrib.hint.frames import convert_training_data


def as_table(frame):
    """Convert `frame` to a table. Text becomes categorical, and the last column is the target."""
    # `table_from_frame` would parse a categorical column as dates.
    variables, columns = [], []
    for name, column in frame.items():
        if is_any_real_numeric_dtype(column):
            variables.append(ContinuousVariable(name))
            columns.append(column)
        else:
            codes, labels = column.factorize(sort=True)
            variables.append(DiscreteVariable(name, list(map(str, labels))))
            columns.append(np.where(codes < 0, np.nan, codes))
    return Table.from_numpy(Domain(variables[:-1], variables[-1]), np.column_stack(columns[:-1]), np.array(columns[-1]))


def make_numeric_text_frame(seed, format_value="{:.2f}".format, non_numeric_labels=("n/a", "?")):
    rng = np.random.default_rng(seed)
    amount, owns = rng.uniform(1, 1000, 400), rng.choice(["no", "yes"], 400)
    text = [*non_numeric_labels, *map(format_value, amount[len(non_numeric_labels) :])]
    return pd.DataFrame({"amount": text, "owns": owns, "y": np.where((amount > 500) & (owns == "yes"), "b", "a")})


TRAIN, TEST = make_numeric_text_frame(0), make_numeric_text_frame(1)


def compute_accuracy(model, frame=TEST):
    data = as_table(frame)
    return np.mean(model(data) == data.Y)


@pytest.mark.parametrize(
    "learner",
    [
        HINTLearner(),
        HINTLearner("min_error", m=2),
        C45Learner(),
        C45Learner(preprocessors=[RemoveRedundant(), ConstructFeatures(1)]),
        HINTLearner(preprocessors=[RemoveRedundant("min_error", m=2)]),
    ],
)
def test_a_saved_model_parses_unseen_numeric_labels(learner):
    with warnings.catch_warnings(action="error", category=InputWarning):
        model = pickle.loads(pickle.dumps(learner(as_table(TRAIN))))
        assert compute_accuracy(model) > 0.95
        assert compute_accuracy(model, TEST.assign(amount=pd.to_numeric(TEST.amount, errors="coerce"))) > 0.95
        np.testing.assert_allclose(model(as_table(TEST)[:1], 1), model(as_table(TEST.assign(amount=np.nan))[:1], 1))
    with pytest.raises(InputError, match=r"lacks.*'amount'"):
        model(as_table(TEST.drop(columns="amount")))
    with pytest.raises(InputError, match="'amount' held numbers"):
        model(as_table(TEST.assign(amount=TEST.amount.str.replace(".", ","))))


def test_the_estimators_parse_numeric_labels_as_the_learner_does():
    x, y, x_test = TRAIN.iloc[:, :2], TRAIN.y, TEST.iloc[:, :2]
    assert HINTClassifier().fit(x, y).hierarchy_ == HINTLearner()(as_table(TRAIN)).hierarchy
    assert HINTClassifier().fit(x, y).score(x_test, TEST.y) > 0.95
    cells = HINTTransformer(1).fit(x, y).transform(x_test)[:, 0]
    np.testing.assert_array_equal(cells, pd.to_numeric(TEST.amount, errors="coerce"))


def test_constructed_columns_the_viewer_the_explorer_and_dexi_parse_numeric_labels(tmp_path):
    train, test = as_table(TRAIN), as_table(TEST)
    constructed = ConstructFeatures(1)(train)
    constructed_only = constructed.transform(Domain(constructed.domain.attributes[2:], train.domain.class_var))
    assert compute_accuracy(TreeLearner()(constructed_only)) > 0.9
    with pytest.raises(InputError, match=r"lacks.*'amount'"):
        as_table(TEST.drop(columns="amount")).transform(constructed_only.domain)
    assert "amount" in RemoveRedundant()(train).domain
    model = HINTLearner("min_error", m=2)(train)
    assert apply_edited_hierarchy(model, model.hierarchy, test, None, NULL_MONITOR).usage.accuracy == pytest.approx(
        compute_accuracy(model)
    )
    assert compute_accuracy(run_exploration(train, [], Options("min_error", m=2)).build_model(finish=False)) > 0.95
    write_dexi(model, tmp_path / "model.dxi")
    with pytest.warns(InputWarning, match="n/a"):
        np.testing.assert_array_equal(read_dexi(tmp_path / "model.dxi")(test)[2:], model(test)[2:])


@pytest.mark.parametrize(
    ("labels", "are_numbers"),
    [
        ([*range(50), "n/a"], True),
        ([*range(50), *["none"] * 200], True),
        ([*range(50), "<1"], True),
        ([number / 4 for number in range(50)], True),
        ([2, 4, "more"], False),
        (range(50), False),
        ([*(f"{number:03}" for number in range(200)), "n/a"], False),
        ([f"3.{number}" for number in range(20)], False),
        ([f"{number:,}" for number in range(900, 1100)], False),
        ([*range(20), *"abcdefgh"], False),
    ],
)
def test_which_labels_are_numbers(labels, are_numbers):
    (column,), _ = convert_training_data(pd.DataFrame({"x": list(map(str, labels))}), ["x"])
    assert (column.values is None) == are_numbers


@pytest.mark.parametrize(
    ("format_value", "widget", "function"),
    [
        (lambda amount: f"${amount * 10:,.0f}", "Formula", "to_numeric"),
        (lambda amount: f"{amount / 10:.2f}%", "Formula", "to_numeric"),
        (lambda amount: f"{amount:.2f}".replace(".", ","), "CSV File Import", "read_csv"),
        (lambda amount: f"{pd.Timestamp(amount * 10, unit='D'):%d/%m/%Y}", "Time in Edit Domain", "to_datetime"),
        (lambda amount: f"{pd.Timestamp(amount * 10, unit='D'):%b %d, %Y}", "Time in Edit Domain", "to_datetime"),
    ],
)
def test_an_unparsed_column_is_listed_with_advice(format_value, widget, function):
    frame = make_numeric_text_frame(0, format_value, ())
    for advice, fit in [
        (widget, lambda: HINTLearner()(as_table(frame)).hierarchy),
        (widget, lambda: HINTLearner()(with_text_meta(frame)).hierarchy),
        (function, lambda: HINTClassifier().fit(frame.iloc[:, :2], frame.y).hierarchy_),
    ]:
        with pytest.warns(InputWarning, match=f"'amount'.*because of cells such as.*{advice}"):
            hierarchy = fit()
        assert "amount" in hierarchy.dropped and advice in hierarchy.notes[-1]


def with_text_meta(frame):
    return as_table(frame.drop(columns="amount")).add_column(StringVariable("amount"), frame.amount.to_numpy())


def test_a_text_meta_of_numbers_is_listed_but_one_of_names_is_not():
    with pytest.warns(InputWarning, match=r"'amount' were read as text.*Edit Domain.*Select Columns"):
        assert "amount" in HINTLearner()(with_text_meta(TRAIN)).hierarchy.dropped
    with warnings.catch_warnings(action="error", category=InputWarning):
        assert not HINTLearner()(with_text_meta(make_numeric_text_frame(0, "person {}".format))).hierarchy.dropped
