import pickle

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from tests.engine.model.random_hierarchies import make_random_hierarchy


@pytest.mark.parametrize("seed", range(4))
def test_each_row_gets_the_class_of_minimum_expected_cost(seed):
    original, rng = make_random_hierarchy(seed, sparse=seed % 2), np.random.default_rng(seed)
    classes = range(len(original.root.values))
    costs = [[rng.uniform(1, 9) * (actual != predicted) for predicted in classes] for actual in classes]
    cost_sensitive = pickle.loads(pickle.dumps(original.with_costs(costs)))
    codes = rng.integers(-1, 2, (200, 4)).astype(np.int16)
    evaluation = evaluate_hierarchy(cost_sensitive, codes)
    assert (evaluation.probabilities == evaluate_hierarchy(original, codes).probabilities).all()
    for probabilities, value, rule in zip(
        evaluation.probabilities, evaluation.values[:, -1], evaluation.rules[:, -1], strict=True
    ):
        assert value == min(
            classes, key=lambda predicted: sum(probabilities[actual] * costs[actual][predicted] for actual in classes)
        )
        assert rule < 0 or cost_sensitive.root.table.outputs[rule] == value
    assert cost_sensitive.with_costs(None) == original


def test_a_model_follows_its_threshold_or_costs():
    data = Table("heart_disease")
    model = HINTLearner(effort=0.2)(data)
    risk = model(data, model.Probs)[:, 1]
    assert (model.with_threshold("1", risk[0])(data) == (risk >= risk[0])).all()
    assert (model.with_costs({("1", "0"): 9})(data) == (risk > 0.1)).all()
    assert (model(data) == (risk > 0.5)).all()
    for costs, message in [({("1", "ill"): 2}, "no class"), ({("1", "0"): -1}, "finite cost"), ({"1": 2}, "pair")]:
        with pytest.raises(InputError, match=message):
            model.with_costs(costs)
