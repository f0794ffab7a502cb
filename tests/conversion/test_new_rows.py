"""Test data whose types or labels differ from those of the training data."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from Orange.preprocess import Impute

from orangecontrib.hint import C45Learner, HINTLearner, RemoveRedundant
from orangecontrib.hint.analysis.usage import apply_edited_hierarchy
from orangecontrib.hint.engine.data.matching import match_labels
from orangecontrib.hint.engine.dataset import Column
from orangecontrib.hint.engine.errors import InputError, InputWarning
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR
from orangecontrib.hint.estimators import HINTClassifier
from tests.conversion.test_numbers import as_table

FLAGS = pd.DataFrame(list(product((False, True), repeat=3)) * 10, columns=["a", "b", "unused"])
Y = np.where(FLAGS.a & ~FLAGS.b, "yes", "no")
FLAG_REPRESENTATIONS = [
    FLAGS,
    FLAGS.astype(int),
    FLAGS.astype(float),
    FLAGS.astype(int).astype(str),
    FLAGS.astype(str).map(str.upper),
]


@pytest.mark.filterwarnings("error::orangecontrib.hint.engine.errors.InputWarning")
@pytest.mark.parametrize("train", FLAG_REPRESENTATIONS)
def test_booleans_and_zero_one_values_match_each_other(train):
    models = [learner(as_table(train.assign(y=Y))) for learner in (HINTLearner(), C45Learner())]
    classifier = HINTClassifier().fit(train, Y)
    for test in FLAG_REPRESENTATIONS:
        assert classifier.score(test, Y) == 1
        for model in models:
            np.testing.assert_array_equal(model(as_table(test.assign(y=Y))), Y == "yes")


@pytest.mark.parametrize(("seen", "new"), [("3.1", "3.10"), ("007", "7"), ("7", "007"), ("1000", "1e3")])
def test_a_differently_formatted_number_is_a_different_label(seen, new):
    with pytest.warns(InputWarning, match=f"not seen.*'{new}'"):
        assert np.isnan(match_labels(Column("x", (seen, "other")), [new])).all()


def test_a_numeric_value_matches_its_zero_padded_label():
    x = pd.DataFrame({"code": ["007", "012"] * 20})
    assert HINTClassifier().fit(x, x.code).predict(x.astype(int)).tolist() == x.code.tolist()


def test_classes_in_another_letter_case_count_and_unknown_ones_are_errors():
    model = HINTLearner()(as_table(FLAGS.assign(y=Y)))
    test = as_table(FLAGS.assign(y=np.where(Y == "yes", "YES", "no")))
    np.testing.assert_array_equal(model(test), test.Y)
    for classes, accuracy in [(np.where(FLAGS.a, "YES", "no"), 0.75), (np.where(FLAGS.b, "maybe", Y), 0.5)]:
        data = as_table(FLAGS.assign(y=classes))
        assert apply_edited_hierarchy(model, model.hierarchy, data, None, NULL_MONITOR).usage.accuracy == accuracy


@pytest.mark.parametrize("preprocessors", [(), [Impute()], [RemoveRedundant()]])
def test_only_used_columns_are_required(preprocessors):
    model, rows = HINTLearner(preprocessors=preprocessors)(as_table(FLAGS.assign(y=Y))), FLAGS.assign(y=Y)
    np.testing.assert_array_equal(model(as_table(rows.drop(columns="unused"))), Y == "yes")
    with pytest.raises(InputError, match=r"lacks.*: 'b'"):
        model(as_table(rows.rename(columns={"b": "bb"})))
    assert len(model(as_table(rows.assign(b=np.nan)))) == len(Y)
