"""A text summary of a classifier's errors and their cost."""

import numpy as np

from ..engine.interpretation.decisions import find_minority_class
from ..engine.model.costs import predict_classes
from ..engine.model.hierarchy import Hierarchy
from .usage import RuleUsage


def format_decision_summary(hierarchy: Hierarchy, usage: RuleUsage, with_cost: bool) -> str:
    """Describe the true and false positives of the minority class on the rows of `usage`.

    If `with_cost` is true and `hierarchy` has costs, also compare its total cost with that of argmax predictions.
    """
    from ..engine.model.evaluation import evaluate_hierarchy  # widget discovery must not load Numba

    is_known = usage.classes >= 0
    actual, weights = usage.classes[is_known].astype(int), usage.weights[is_known]
    if not weights.sum():
        return "The Data has no known classes, so the errors cannot be counted."
    evaluation = evaluate_hierarchy(hierarchy, usage.codes[is_known], usage.numbers[is_known])
    target, predicted = find_minority_class(hierarchy), evaluation.values[:, -1]
    label, is_target, is_predicted_target = hierarchy.concepts[-1].values[target], actual == target, predicted == target
    paragraphs = [
        f"On the Data, it finds {weights @ (is_target & is_predicted_target):,.0f} "
        f"of the {weights @ is_target:,.0f} rows of {label}, "
        f"with {weights @ (is_predicted_target & ~is_target):,.0f} false alarms "
        f"among the {weights @ ~is_target:,.0f} others."
    ]
    if with_cost and (costs := hierarchy.costs) is not None:
        cost, argmax_cost = (
            weights @ costs[actual, decisions]
            for decisions in (predicted, predict_classes(evaluation.probabilities, None))
        )
        paragraphs.append(
            f"The errors cost {_format_cost(cost)}. "
            f"With the likeliest class they would cost {_format_cost(argmax_cost)}."
        )
    return "\n\n".join([*paragraphs, "If the model was learned from these rows, new ones will fare somewhat worse."])


def _format_cost(cost: float) -> str:
    return f"{np.round(cost, 2):,.2f}".removesuffix(".00")
