from dataclasses import replace

import pytest

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.analysis.recurrence import count_concept_recurrence
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.hierarchy import Concept
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.samples import load_sample
from tests.loans import make_loan_model_and_data


def test_a_real_concept_recurs_and_an_invented_one_does_not():
    data = load_sample("monk-1-all")
    model = HINTLearner("min_complexity")(data)
    model.learner_params = {"method": "min_complexity"}
    invented = Concept("invented", ("a", "b"), ("x1", "x5"), Lookup((3, 4), 2, [0, 1] * 6))
    model = model.with_hierarchy(replace(model.hierarchy, concepts=(invented, *model.hierarchy.concepts)))
    counts = count_concept_recurrence(model, model.transform.add_to(data), n_refits=3)
    assert counts == {frozenset({"x1", "x2"}): 3, frozenset({"x1", "x5"}): 0}


def test_a_model_without_learner_params_is_rejected():
    with pytest.raises(InputError, match="how it was learned"):
        count_concept_recurrence(*make_loan_model_and_data())
