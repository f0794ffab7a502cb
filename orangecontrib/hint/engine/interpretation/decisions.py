"""Decision settings (thresholds and costs), and formatting of predicted probabilities."""

from itertools import permutations
from typing import Any

import numpy as np

from ..model.costs import convert_costs_to_threshold, convert_threshold_to_costs
from ..model.hierarchy import Concept, Hierarchy
from ..runtime.arrays import Ints

#: Plain data saved in workflows. "way" is "likeliest", "threshold" (with the keys "target" and "threshold") or "costs".
#: "costs" lists (actual class, predicted class, cost) for each error. An empty dict leaves the model unchanged.
type DecisionSettings = dict[str, Any]

_MAX_LISTED_ERRORS = 6


def apply_decision_settings(hierarchy: Hierarchy, settings: DecisionSettings) -> Hierarchy:
    """Return `hierarchy` with the costs that `settings` imply, or unchanged if they refer to other classes."""
    classes = hierarchy.root.values if hierarchy.root and not hierarchy.gives_amounts else ()
    if not settings or {actual for actual, _, _ in settings["costs"]} != set(classes):
        return hierarchy
    if settings["way"] == "threshold":
        return hierarchy.with_costs(
            convert_threshold_to_costs(classes.index(settings["target"]), settings["threshold"])
        )
    costs = np.zeros((len(classes),) * 2)
    for actual, predicted, cost in settings["costs"]:
        costs[classes.index(actual), classes.index(predicted)] = cost
    return hierarchy.with_costs(costs if settings["way"] == "costs" else None)


def find_minority_class(hierarchy: Hierarchy) -> int:
    """Return the least probable class with nonzero probability in a typical row. Ties go to the last class."""
    root = hierarchy.concepts[-1]
    if root.kind == "sum":
        probabilities = root.sum.compute_probabilities(root.sum.intercept[None])[0]
    else:
        table = root.lookup
        assert table.distributions is not None
        probabilities = (np.ones(table.n_rules) if table.support is None else table.support) @ table.distributions
    return len(probabilities) - 1 - int(np.where(probabilities > 0, probabilities, np.inf)[::-1].argmin())


def format_decision_rule(hierarchy: Hierarchy) -> str:
    """Describe how the costs determine the predicted class; empty if `hierarchy` has no costs."""
    costs, classes = hierarchy.costs, hierarchy.root.values if hierarchy.root else ()
    if costs is None:
        return ""
    if len(classes) == 2:
        target = find_minority_class(hierarchy)
        threshold = convert_costs_to_threshold(costs, target)
        return f"Predicts {classes[target]} where its probability is {format_percent(threshold)} or more."
    errors = sorted(permutations(range(len(classes)), 2), key=lambda pair: -costs[pair])[:_MAX_LISTED_ERRORS]
    errors_text = "; ".join(
        f"{classes[actual]} taken for {classes[predicted]}, {costs[actual, predicted]:g}"
        for actual, predicted in errors
    )
    return f"Predicts the class of the least expected cost. The dearest errors: {errors_text}."


def format_rule_probability(hierarchy: Hierarchy, concept: Concept, rules: Ints) -> str:
    """Format the probability range over `rules` of the root: of the minority of two classes, or else of their output.

    Return "" unless `concept` is a class root, no rule is open, and some rule is uncertain.
    """
    table = concept.lookup
    if table.distributions is None or table.target_values is not None or table.is_open[rules].any():
        return ""
    if table.distributions[rules].max(1).min() == 1:
        return ""
    target = find_minority_class(hierarchy) if table.n_values == 2 else table.outputs[rules[0]]
    probabilities = table.distributions[rules, target]
    range_text = " to ".join(dict.fromkeys(map(format_percent, (probabilities.min(), probabilities.max()))))
    return f"{range_text} {'likely' if target == table.outputs[rules[0]] else concept.values[target]}"


def format_probability_scale(hierarchy: Hierarchy, concept: Concept) -> str:
    """Format a scale from totals to probabilities; empty unless `concept` is a binary scorecard root."""
    if concept is not hierarchy.root or concept.kind != "sum" or len(concept.sum.thresholds) != 1:
        return ""
    totals, target = np.arange(-4.0, 5, 2), concept.sum.classes[1]
    probabilities = concept.sum.compute_probabilities(totals[:, None])[:, target]
    steps = "; ".join(
        f"{total:g} → {format_percent(probability)}" for total, probability in zip(totals, probabilities, strict=True)
    )
    return f"from the total to the probability of {concept.values[target]}: {steps.replace('-', '−')}"


def format_percent(fraction: float) -> str:
    return f"{fraction:.0%}" if 0.0995 <= fraction <= 0.99 else f"{fraction:.1%}" if fraction >= 0.001 else "under 0.1%"
