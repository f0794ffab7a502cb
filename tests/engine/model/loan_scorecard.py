"""A synthetic scorecard with every kind of term: a table, two indexes, a subtotal, curves and a missing-value rule."""

import numpy as np

from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.data.intervals import format_interval_labels
from orangecontrib.hint.engine.dataset import Column, show_number
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.engine.model.sums import Sum, Term

HOME, JOB = ("rent", "own", "<b>other</b>"), ("none", "steady")
COLUMNS = (Column("home", HOME), Column("job", JOB), *map(Column, ("age", "debt", "income", "before", "after")))
CLASSES = {"two classes": ("repaid", "default"), "thresholds": ("high", "low", "medium"), "softmax": ("a", "b", "c")}


def build_loan_scorecard(link="two classes", intercept=-1.0):
    scale = np.array([1, -1, 0.5] if link == "softmax" else [1])

    def make_term(form, points, support, knots=None):
        return Term(form, np.outer(points, scale), np.array(support, float), knots)

    def make_numeric_feature(name, low, high, cuts=()):
        labels = format_interval_labels(cuts, show_number)
        quantiles = tuple(np.linspace(low, high, 21).tolist())
        return Feature(name, labels, (1 / len(labels),) * len(labels), cuts, quantiles=quantiles)

    def make_index(name, inputs, kind, low, high):
        terms = tuple(Term("coefficient", np.array([[factor]]), np.array([100.0])) for factor in (1.0, -1.0))
        quantiles = tuple(np.linspace(low, high, 21).tolist())
        return Concept(name, (), inputs, Sum(kind, terms, np.zeros(1), quantiles=quantiles), gain=0.04)

    features = (
        Feature("home", HOME, (0.5, 0.3, 0.2)),
        Feature.create_uniform("job", JOB),
        make_numeric_feature("age", 20, 60, (20.0, 40.0, 60.0)),
        *(
            make_numeric_feature(*spec)
            for spec in [("debt", 5, 40), ("income", 50, 150), ("before", 3, 7), ("after", 3, 7)]
        ),
    )
    table = Lookup((3, 2), 2, np.array([1, 0, 0, 0, 1, 0]), np.array([25.0, 25, 15, 15, 10, 10]))
    person = (
        make_term("values", [0.5, -0.5, 0], [50, 30, 20]),
        make_term("curve", [-0.4, 0, 0.2, 0.7], [30, 40, 20, 10], [20, 40, 60]),
    )
    terms = (
        make_term("subtotal", [], []),
        make_term("values", [-0.4, 0.8], [65, 35]),
        make_term("curve", [-0.5, 1.5], [75, 25], [0.1, 0.6]),
        make_term("curve", [-1, 1], [50, 50], [-2, 2]),
    )
    classes, thresholds = {"two classes": ((0, 1), (0.0,)), "thresholds": ((1, 2, 0), (-1.0, 1.0))}.get(
        link, ((0, 1, 2), ())
    )
    kind = "softmax" if link == "softmax" else "thresholds"
    root = Sum(kind, terms, intercept * scale, len(classes), classes, thresholds, is_root=True)
    concepts = (
        Concept("home & job", ("low", "high"), ("home", "job"), table, gain=0.11),
        make_index("debt / income", ("debt", "income"), "product", 0.05, 0.7),
        make_index("after − before", ("after", "before"), "identity", -3, 3),
        Concept("person", (), ("home", "age"), Sum("identity", person, 0 * scale)),
        Concept("risk", CLASSES[link], ("person", "home & job", "debt / income", "after − before"), root),
    )
    return Hierarchy(features, concepts, ("risk",))
