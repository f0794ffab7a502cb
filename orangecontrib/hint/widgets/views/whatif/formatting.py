"""Text formatting of a case's predictions and counterfactuals."""

from ....engine.interpretation.counterfactuals import MAX_CHANGED_FEATURES, CounterfactualResult
from ....engine.interpretation.sums.notation import get_notation
from ....engine.interpretation.whatif import Trace
from ....engine.model.hierarchy import Hierarchy
from ..style import format_list


def format_prediction(hierarchy: Hierarchy, prediction: float) -> str:
    """Format `prediction`, which is a class code or the value of a numeric target."""
    assert hierarchy.root is not None
    if hierarchy.gives_amounts:
        return get_notation(hierarchy).format_target_value(prediction)
    return hierarchy.root.values[int(prediction)] if prediction >= 0 else "a class that the model lacks"


def format_possible_predictions(hierarchy: Hierarchy, trace: Trace) -> str:
    """Format the prediction of `trace`, or all possible predictions if it depends on missing inputs."""
    if not trace.is_open:
        return format_prediction(hierarchy, trace.outcome)
    if hierarchy.gives_amounts:
        return " to ".join(format_prediction(hierarchy, bound) for bound in trace.possible_outcomes[[0, -1]])
    return format_list(
        [format_prediction(hierarchy, prediction) for prediction in trace.possible_outcomes], " or ", max_items=4
    )


def format_prediction_lines(hierarchy: Hierarchy, trace: Trace) -> list[str]:
    prediction_text = format_prediction(hierarchy, trace.outcome)
    if not hierarchy.gives_amounts:
        prediction_text += f" ({trace.probabilities[int(trace.outcome)]:.0%})"
    lines = [f"Predicted: {prediction_text}"]
    if trace.is_open:
        lines = [
            f"Open: {format_possible_predictions(hierarchy, trace)}, depending on the unknown inputs.",
            f"Best guess: {prediction_text}",
        ]
    elif hierarchy.residuals:
        bounds = hierarchy.residuals.predict_interval(trace.possible_outcomes, 0.9)
        lines.append(f"90% range: {' to '.join(format_prediction(hierarchy, bound[0]) for bound in bounds)}")
    return lines + ["This is a remembered row: the picture does not decide it."] * trace.is_remembered


def format_search_summary(changes: CounterfactualResult) -> str:
    if changes.counterfactuals:
        n_changed = len(changes.counterfactuals[0].cells)
        return f"It takes a change of {n_changed} input{'s' * (n_changed > 1)}:"
    if changes.is_complete:
        return f"No change of up to {MAX_CHANGED_FEATURES} inputs reaches it."
    return (
        f"No change of up to {MAX_CHANGED_FEATURES} inputs was found, but there are too many to try all. "
        "Hold some fixed."
    )
