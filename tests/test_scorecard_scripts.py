import pickle
from dataclasses import replace
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from orangecontrib.hint.rule_table import rule_table
from orangecontrib.hint.space import space_table
from orangecontrib.hint.transform import HierarchyTransform
from tests.engine.model.loan_scorecard import CLASSES
from tests.loans import make_loan_model, make_loan_model_and_data

parametrize_link = pytest.mark.parametrize("link", CLASSES)


def test_the_outline_lists_the_intercept_and_all_points():
    lines = str(make_loan_model()).splitlines()
    assert lines[0] == (
        "risk [scorecard]: the log odds of default: a positive total favours class default, a negative one repaid; "
        "start with −1.00"
    )
    assert lines[1] == "  after − before [index] — points on a curve through: −2 → −1.00; 2 → +1.00"
    assert "    age [number] — points on a curve through: 20 → −0.40; 40 → 0; 60 → +0.20; missing → +0.70" in lines
    assert "    home [3 values] — points: rent → +0.50; own → −0.50; <b>other</b> → 0" in lines
    assert "low < −1.00 < medium < +1.00 < high" in str(make_loan_model("thresholds"))
    assert "rent → (+0.50, −0.50, +0.25)" in str(make_loan_model("softmax"))
    assert "burden [index]: debt / income" in str(make_loan_model().hierarchy.renamed({"debt / income": "burden"}))


@parametrize_link
def test_the_svg_draws_sums_as_polygons_and_lists_their_points(link):
    svg = fromstring(make_loan_model(link)._repr_svg_())
    assert len(svg.findall("{*}polygon")) == 4
    assert "<b>other</b> →" in " ".join("".join(svg.itertext()).split())


@parametrize_link
def test_rule_table_lists_the_points(link):
    hierarchy = make_loan_model(link).hierarchy
    assert sum(len(rule_table(hierarchy, concept)) for concept in hierarchy.concepts) == hierarchy.n_rules
    points = rule_table(hierarchy, hierarchy["person"])
    assert list(points.get_column("Value")[2:]) == ["<b>other</b>", "20", "40", "60", "missing"]
    assert list(points.get_column("Points (a)" if link == "softmax" else "Points")) == [0.5, -0.5, 0, -0.4, 0, 0.2, 0.7]


def test_sums_become_numeric_columns_that_survive_pickling():
    model, data = make_loan_model_and_data("softmax")
    with data.unlocked():
        data[0, "income"] = 0
    extended = data.transform(pickle.loads(pickle.dumps(model.transform.add_to(data).domain)))
    home, _, age, debt, income, before, after = data.X.T
    np.testing.assert_allclose(extended.get_column("after − before"), after - before)
    np.testing.assert_allclose(extended.get_column("debt / income"), [np.nan, *(debt[1:] / income[1:])])
    person = np.array([0.5, -0.5, 0])[home.astype(int)] + np.interp(age, [20, 40, 60], [-0.4, 0, 0.2])
    np.testing.assert_allclose(extended.get_column("person (a)"), person)
    np.testing.assert_allclose(extended.get_column("person (b)"), -person)
    assert extended.domain["person (a)"].compute_value != extended.domain["person (b)"].compute_value


def test_a_sum_with_values_becomes_a_categorical_column():
    model, data = make_loan_model_and_data("softmax")
    *inner_concepts, root = model.hierarchy.concepts
    categorical_sum = replace(root, name="guess", table=replace(root.sum, is_root=False))
    hierarchy = replace(model.hierarchy, concepts=(*inner_concepts, categorical_sum), outputs=("guess",))
    extended = HierarchyTransform(hierarchy, data.domain.attributes).add_to(data)
    assert extended.domain["guess"].values == root.values
    np.testing.assert_array_equal(extended.get_column("guess"), model(data))


@parametrize_link
def test_the_space_of_a_scorecard_has_its_classes(link):
    model, data = make_loan_model_and_data(link)
    assert len(data) == 300 and 50 <= data.get_column("income").min() < 55
    for table in (data, space_table(model)):
        np.testing.assert_array_equal(model(table), table.Y)
