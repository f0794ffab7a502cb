"""The synthetic loan scorecard as an Orange model, and rows sampled from it."""

from Orange.data import ContinuousVariable, DiscreteVariable, Domain

from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.space import space_table
from tests.engine.model.loan_scorecard import COLUMNS, build_loan_scorecard


def make_loan_model(link="two classes"):
    hierarchy = build_loan_scorecard(link)
    inputs = [DiscreteVariable(c.name, c.values) if c.values else ContinuousVariable(c.name) for c in COLUMNS]
    return HINTModel(hierarchy, Domain(inputs, DiscreteVariable("risk", hierarchy.root.values)))


def make_loan_model_and_data(link="two classes", n_rows=300):
    model = make_loan_model(link)
    return model, space_table(model, n_rows)
