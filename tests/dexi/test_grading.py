from dataclasses import replace

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.hint.dexi import DexiFile, read_dexi, write_dexi
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.engine.model.sums import Sum, Term
from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.space import space_table
from orangecontrib.hint.transform import HierarchyTransform
from tests.engine.model.loan_scorecard import CLASSES
from tests.loans import make_loan_model_and_data


def build_curve_scorecard(n_inputs, n_classes):
    """Return a random scorecard of curves over `n_inputs` features that are uniform on [0, 1]."""
    rng, n_scores = np.random.default_rng(0), n_classes if n_classes > 2 else 1
    names, classes = tuple(f"x{i}" for i in range(n_inputs)), tuple(f"c{i}" for i in range(n_classes))
    features = tuple(
        replace(Feature.create_uniform(name, ("low", "high"), (0.5,)), quantiles=(0.0, 1.0)) for name in names
    )
    points = rng.normal(size=(n_inputs, 4, n_scores))
    terms = tuple(
        Term("curve", term_points - term_points.mean(0), np.ones(4), np.linspace(0, 1, 4)) for term_points in points
    )
    link, thresholds = ("softmax", ()) if n_scores > 1 else ("thresholds", (0.0,))
    root = Sum(link, terms, np.zeros(n_scores), n_classes, tuple(range(n_classes)), thresholds, is_root=True)
    hierarchy = Hierarchy(features, (Concept("y", classes, names, root),), ("y",))
    return HINTModel(hierarchy, Domain(list(map(ContinuousVariable, names)), DiscreteVariable("y", classes)))


def export_and_measure_disagreement(model, data, path):
    """Export `model`, check the reported disagreement rate against the reloaded file, and return it."""
    reported_rate, reloaded = write_dexi(model, path, data), read_dexi(path)
    assert reported_rate == pytest.approx((reloaded(data) != model(data)).mean())
    assert max(concept.table.n_rules for concept in reloaded.hierarchy.concepts) < 10_000
    return reported_rate


@pytest.mark.parametrize("link", CLASSES)
def test_every_kind_of_term_exports_with_few_changes(link, tmp_path):
    model, data = make_loan_model_and_data(link, 2000)
    with data.unlocked():
        data.X[:100, 2] = data.X[50:150, 3] = np.nan
    disagreement_rate = export_and_measure_disagreement(model, data, tmp_path / "loans.dxi")
    assert disagreement_rate < 0.02
    assert write_dexi(model, tmp_path / "loans.dxi") == pytest.approx(disagreement_rate, abs=0.01)
    assert {"home & job", "debt / income"} < set(read_dexi(tmp_path / "loans.dxi").hierarchy.positions)


@pytest.mark.parametrize(
    ("n_inputs", "n_classes", "max_disagreement"), [(12, 2, 0.02), (5, 5, 0.04), (1, 2, 0), (1, 6, 0), (0, 3, 0)]
)
def test_disagreement_is_low_for_many_inputs_and_zero_for_one_curve(n_inputs, n_classes, max_disagreement, tmp_path):
    model = build_curve_scorecard(n_inputs, n_classes)
    data = Table.from_numpy(model.domain, np.random.default_rng(1).uniform(-0.1, 1.1, (2000, n_inputs)), np.zeros(2000))
    if n_inputs:
        assert export_and_measure_disagreement(model, data, tmp_path / "curves.dxi") <= max_disagreement
    else:
        assert write_dexi(model, tmp_path / "curves.dxi", data) == 0


def test_a_numeric_feature_can_feed_a_table_an_index_and_a_curve(tmp_path):
    model = build_curve_scorecard(3, 2)
    root, ones = model.hierarchy.root, np.ones(2)
    factors = tuple(Term("coefficient", np.array([[factor]]), ones[:1]) for factor in (1.0, -2.0, 1.0))
    terms = (Term("values", np.array([[-1.0], [1]]), ones), Term("curve", np.array([[-2.0], [2]]), ones, [-1, 1]))
    concepts = (
        Concept("xor", ("no", "yes"), ("x0", "x1"), Lookup((2, 2), 2, np.array([0, 1, 1, 0]))),
        Concept("bend", (), root.inputs, Sum("identity", factors, np.zeros(1))),
        replace(root, inputs=(*root.inputs, "xor", "bend"), table=replace(root.sum, terms=root.sum.terms + terms)),
    )
    model = model.with_hierarchy(replace(model.hierarchy, concepts=concepts))
    assert export_and_measure_disagreement(model, space_table(model, 2000), tmp_path / "shared.dxi") < 0.02


def test_numeric_outputs_become_grades(tmp_path):
    model, data = make_loan_model_and_data("softmax")
    transform = HierarchyTransform(model.hierarchy.below(["after − before", "person"]), data.domain.attributes)
    assert write_dexi(transform, tmp_path / "part.dxi", data) == 0
    index = DexiFile(tmp_path / "part.dxi").model("after − before")
    centers = [float(label[2:].replace("−", "-")) for label in index.domain.class_var.values[:-1]]
    expected = data.get_column("after") - data.get_column("before")
    assert (
        np.abs(np.take(centers, index(data.transform(Domain(data.domain.attributes))).astype(int)) - expected).mean()
        < 0.2
    )
