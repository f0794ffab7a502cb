"""Compatibility with the learners of Orange, XGBoost and LightGBM."""

import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from Orange.classification import LogisticRegressionLearner, NaiveBayesLearner
from Orange.data import Table
from Orange.modelling import SklAdaBoostLearner

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.estimators import HINTTransformer, _sanitize_feature_names
from orangecontrib.hint.samples import load_sample
from tests.conversion.test_numbers import TRAIN

MONK = load_sample("monk-1-all")


@pytest.mark.parametrize("learner", [LogisticRegressionLearner, NaiveBayesLearner])
@pytest.mark.parametrize("preprocessor", [ConstructFeatures(2), RemoveRedundant()])
def test_for_learner_appends_the_default_preprocessors(preprocessor, learner):
    heart = Table("heart_disease")
    model = learner(preprocessors=preprocessor.for_learner(learner))(heart)
    assert np.mean(model(heart) == heart.Y) > 0.75


@pytest.mark.parametrize("learner", [HINTLearner(), C45Learner()])
def test_a_learner_has_no_predict_method_and_adaboost_names_that_cause(learner):
    assert not hasattr(learner, "predict")
    with pytest.raises(ValueError, match="must be an object implementing 'fit' and 'predict'"):
        SklAdaBoostLearner(estimator=learner)(MONK)


def test_xgboost_and_lightgbm_accept_the_names_of_new_columns():
    transformer = HINTTransformer(1).set_output(transform="pandas")
    output = transformer.fit_transform(TRAIN.iloc[:, :2], TRAIN.y)
    assert set(transformer.categories_) <= set(output)
    names = [
        "a < 3",
        "a below 3",
        "a_below_3",
        "all(a, b)",
        "a in {x, y}",
        '[a]: "b"',
        "debt / income",
        "after − before",
    ]
    sanitized_names = _sanitize_feature_names(names, list(output))
    assert sanitized_names[-2:] == tuple(names[-2:])
    output = output.assign(**dict.fromkeys(sanitized_names, 0.0))
    assert output.shape[1] == 3 + len(names)
    for booster in (xgboost.XGBClassifier(n_estimators=5, n_jobs=1), lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)):
        assert booster.fit(output, TRAIN.y == "b").score(output, TRAIN.y == "b") > 0.95


def test_a_transformer_of_the_first_release_keeps_its_names():
    transformer = pickle.loads((Path(__file__).parent / "stored/0.1.0/transformer.pkcls").read_bytes())
    outputs = transformer.hierarchy_.outputs
    assert tuple(transformer.get_feature_names_out()[-len(outputs) :]) == outputs
