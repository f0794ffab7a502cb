import pickle
from copy import copy

import numpy as np
from Orange.data import Table

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner, RemoveRedundant
from orangecontrib.hint.experiments.cross_validation import (
    can_cross_validate,
    cross_validate_model,
    get_training_overlap,
)
from orangecontrib.hint.samples import load_sample

MONK = load_sample("monk-1")


def test_overlap_with_the_training_rows_is_detected():
    model = copy(HINTLearner("min_complexity")(MONK[:100]))
    reloaded = Table.from_numpy(MONK.domain, MONK.X[:100], MONK.Y[:100])
    overlaps = [get_training_overlap(model, data) for data in (MONK[:9], reloaded, MONK, MONK[100:])]
    assert overlaps == ["all", "all", "some", "none"]
    assert get_training_overlap(pickle.loads(pickle.dumps(model)), MONK) == "unknown"


def test_memorized_random_classes_score_at_the_baseline():
    full_space = load_sample("monk-1-all")
    data = Table.from_numpy(full_space.domain, full_space.X, np.random.default_rng(0).integers(2, size=len(full_space)))
    model = HINTLearner("min_complexity")(data)
    assert (model(data) == data.Y).all() and 0.4 < cross_validate_model(model) < 0.6


def test_cross_validation_is_unavailable_if_the_folds_would_leak():
    assert can_cross_validate(HINTLearner()(MONK))
    assert not can_cross_validate(HINTLearner(preprocessors=[RemoveRedundant()])(MONK))
    assert not can_cross_validate(HINTLearner()(ConstructFeatures()(MONK)))


def test_other_rows_with_the_same_classes_are_not_the_training_rows():
    iris = Table("iris")
    assert get_training_overlap(C45Learner()(iris[::2]), iris[1::2]) == "none"
