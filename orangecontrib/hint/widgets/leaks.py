"""Detection of target leakage: a Data output built from all targets that reaches an evaluation widget."""

from typing import Any

from AnyQt.QtCore import QTimer
from Orange.data import Table
from Orange.widgets.widget import OWWidget

from .links import get_output_links, get_workflow

LEAK_WARNING = (
    "{} will give scores that are too good.\n"
    "It gets this widget's Data, which was made with the targets of all its rows, the test rows too. "
    "Connect the original data to it, and this widget's {} in place of its Data."
)
_EVALUATION_WIDGETS = {"OWTestAndScore", "OWParameterFitter", "OWPermutationPlot", "OWLearningCurve", "OWFeatureSweep"}
_POLL_INTERVAL_MS = 500  # polled, because no signal reports a change in another widget's settings


def start_leak_monitor(widget: OWWidget, safe_output: str) -> None:
    """Poll the workflow's links and update `widget.Warning.leak`, which recommends the output named `safe_output`."""

    def update_warning() -> None:
        titles, warning = ", ".join(_find_affected_evaluators(widget)), widget.Warning.leak
        if titles and not (warning.is_shown() and str(warning) == LEAK_WARNING.format(titles, safe_output)):
            warning(titles, safe_output)
        elif not titles and warning.is_shown():
            warning.clear()

    if hasattr(widget.signalManager, "workflow"):  # a widget may be run without a canvas
        QTimer(widget, interval=_POLL_INTERVAL_MS, timeout=update_warning).start()


def _find_affected_evaluators(widget: OWWidget) -> list[str]:
    """Return the titles of the evaluation widgets that the Data output of `widget` reaches, directly or indirectly."""
    scheme, pending_links = get_workflow(widget), get_output_links(widget, "Data")
    inputs_by_node: dict[Any, set[str]] = {}
    while pending_links:
        link = pending_links.pop()
        if link.enabled:
            if (
                link.sink_node not in inputs_by_node
                and _get_widget_class_name(link.sink_node) not in _EVALUATION_WIDGETS
            ):
                pending_links += filter(_is_table_link, scheme.find_links(source_node=link.sink_node))
            inputs_by_node.setdefault(link.sink_node, set()).add(link.sink_channel.name)
    return sorted(node.title for node, inputs in inputs_by_node.items() if _is_affected_by_leak(scheme, node, inputs))


def _is_affected_by_leak(scheme: Any, node: Any, inputs: set[str]) -> bool:
    """Return True if `node` computes scores on one of `inputs`, the input channels that receive the leaked data."""
    if _get_widget_class_name(node) != "OWTestAndScore":
        return _get_widget_class_name(node) in _EVALUATION_WIDGETS
    evaluator = scheme.widget_for_node(node)
    return ("Test Data" if evaluator.resampling == evaluator.TestOnTest else "Data") in inputs


def _is_table_link(link: Any) -> bool:
    return f"{Table.__module__}.{Table.__name__}" in link.source_channel.types


def _get_widget_class_name(node: Any) -> str:
    return str(node.description.qualified_name.rpartition(".")[2])
