import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.attribution.background_rows import sample_background_rows
from orangecontrib.hint.engine.attribution.contributions import Explainer
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.interpretation.weights import compute_input_weights
from orangecontrib.hint.engine.model.evaluation import evaluate_hierarchy
from orangecontrib.hint.engine.model.hierarchy import Concept
from orangecontrib.hint.engine.model.lookup import Lookup, enumerate_combinations
from orangecontrib.hint.estimators import HINTClassifier
from tests.engine.model.loan_scorecard import build_loan_scorecard
from tests.engine.model.random_hierarchies import (
    enumerate_input_space,
    evaluate_complete_row,
    make_random_hierarchy,
    with_open_rules,
)


def compute_reference_shapley(compute_payoff, n_players):
    """Compute Shapley values by enumerating coalitions. `compute_payoff` takes a Boolean mask of the players."""
    payoffs = {
        coalition: compute_payoff(np.array(coalition))
        for coalition in itertools.product([False, True], repeat=n_players)
    }
    return [
        sum(
            (payoffs[(*coalition[:i], True, *coalition[i + 1 :])] - value)
            / (n_players * math.comb(n_players - 1, sum(coalition)))
            for coalition, value in payoffs.items()
            if not coalition[i]
        )
        for i in range(n_players)
    ]


@pytest.mark.parametrize(("seed", "sparse"), [(0, False), (1, False), (2, False), (3, False), (0, True), (1, True)])
def test_tables_give_shapley_values(seed, sparse):
    hierarchy = make_random_hierarchy(seed, sparse=sparse)
    space = enumerate_input_space(hierarchy)
    results = np.array([evaluate_complete_row(hierarchy, row)[1][1] for row in space])
    probabilities = np.prod(
        [np.array(f.proportions)[codes] for f, codes in zip(hierarchy.features, space.T, strict=True)], 0
    )
    rows = space[::5].copy()
    if not sparse:
        rows[::2, 1] = -1
    contributions = Explainer(hierarchy).compute_contributions(rows, np.empty((len(rows), 0)), 1)
    for row, values in zip(rows, contributions, strict=True):

        def compute_payoff(coalition, row=row):
            return np.average(results, weights=probabilities * (space == row)[:, coalition & (row >= 0)].all(1))

        assert values == pytest.approx(compute_reference_shapley(compute_payoff, 4), abs=0.05 if sparse else 1e-9)


def test_open_rules_give_shapley_values():
    hierarchy = with_open_rules(make_random_hierarchy(4))
    row, empty_numbers = np.array([[0, 1, 0, 1]], np.int16), np.empty((1, 0))
    expected = compute_reference_shapley(
        lambda coalition: evaluate_hierarchy(hierarchy, np.where(coalition, row, -1)).probabilities[0, 0], 4
    )
    assert Explainer(hierarchy).compute_contributions(row, empty_numbers, 0)[0] == pytest.approx(expected)


@pytest.mark.parametrize("link", ["two classes", "thresholds", "softmax", "identity", "factors"])
def test_scorecard_contributions_approximate_shapley_values(link):
    is_regression = link in ("identity", "factors")
    hierarchy, target = build_loan_scorecard("two classes" if is_regression else link), int(not is_regression)
    codes, numbers = sample_background_rows(hierarchy, 1500)
    # Adjust the support so that each term's mean points match the background rows, as in a fitted scorecard.
    first, *others = hierarchy.root.sum.terms
    means = evaluate_hierarchy(hierarchy, codes, numbers, with_points=True).points["risk"].mean(0)[1:, 0]
    others = [replace(t, support=abs(t.points[::-1, 0] - mean)) for t, mean in zip(others, means, strict=True)]
    table = replace(hierarchy.root.sum, terms=(first, *others))
    if is_regression:
        table = replace(table, link=link, n_values=0, classes=(), thresholds=())
    root = replace(hierarchy.root, values=() if is_regression else hierarchy.root.values, table=table)
    hierarchy = replace(hierarchy, concepts=(*hierarchy.inner_concepts, root))

    def predict_target(codes, numbers):
        output = evaluate_hierarchy(hierarchy, codes, numbers)
        return output.target_values if is_regression else output.probabilities[:, target]

    explainer = Explainer(hierarchy)
    output = explainer.compute_contributions(codes[:4], numbers[:4], target)
    assert output.sum(1) + explainer.compute_base_value(target) == pytest.approx(predict_target(codes[:4], numbers[:4]))
    deviation = predict_target(codes, numbers).std()
    assert explainer.compute_base_value(target) == pytest.approx(
        predict_target(codes, numbers).mean(), abs=0.1 * deviation
    )
    for row, values in enumerate(output):

        def compute_payoff(coalition, row=row):
            return predict_target(
                np.where(coalition, codes[row], codes), np.where(coalition[2:], numbers[row], numbers)
            ).mean()

        assert values == pytest.approx(
            compute_reference_shapley(compute_payoff, 7), abs=(0.4 if link == "factors" else 0.2) * deviation
        )


def test_interacting_inputs_have_nonzero_importance():
    x = enumerate_combinations((2,) * 4).repeat(20, 0)
    y = (x[:, 0] ^ x[:, 1]) | x[:, 2]
    table = Concept("y", ("0", "1"), tuple("abc"), Lookup((2, 2, 2), 2, y[::40]))
    assert compute_input_weights(table) == pytest.approx([100 / 3] * 3)
    columns = [DiscreteVariable(name, ("no", "yes")) for name in "abcdy"]
    data = Table.from_numpy(Domain(columns[:4], columns[4]), x, y)
    model = HINTLearner()(data)
    # Analytically, the absolute contribution is 1/6 or 1/3 for c, and 1/12 or 1/6 for a and b.
    assert model.importances == pytest.approx({"a": 0.25, "b": 0.25, "c": 0.5, "d": 0}, abs=0.02)
    assert HINTLearner().score_data(data)[0] == pytest.approx(list(model.importances.values()))
    assert HINTClassifier().fit(x, y).feature_importances_ == pytest.approx([0.25, 0.25, 0.5, 0], abs=0.02)
    assert model.explain(data[[40]], "yes").get_column("Main reasons")[0].startswith("c is yes (+3")


@pytest.mark.parametrize(("name", "target"), [("heart_disease", "0"), ("housing", None), ("zoo", "fish")])
def test_contributions_sum_to_predictions(name, target):
    data = Table(name)
    model = HINTLearner(effort=0.2)(data)
    with data.unlocked():
        data.X[np.random.default_rng(0).random(data.X.shape) < 0.1] = np.nan
    predictions = model(data, model.Probs)[:, data.domain.class_var.values.index(target)] if target else model(data)
    contributions = model.explain(data, target)
    assert [variable.name for variable in contributions.domain.attributes] == [
        variable.name for variable in data.domain.attributes
    ]
    assert contributions.X.sum(1) + contributions.attributes["Average"] == pytest.approx(predictions)
    assert contributions.attributes["Average"] == pytest.approx(predictions.mean(), abs=0.3 * predictions.std())
    assert (contributions.ids == data.ids).all() and len(model.explain(data[:0], target)) == 0
    assert model.explain(data[5:6], target).X[0] == pytest.approx(contributions.X[5])
    for concept in model.hierarchy.inner_concepts:
        subtotal = sum(contributions.get_column(leaf) for leaf in concept.leaves)
        assert contributions.get_column(f"{concept.name} (subtotal)") == pytest.approx(subtotal)
    with pytest.raises(InputError, match="class"):
        model.explain(data, "other")
