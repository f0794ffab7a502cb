"""Access to a widget's workflow and output links."""

from typing import Any

from Orange.widgets.widget import OWWidget


def get_workflow(widget: OWWidget) -> Any:
    """Return the workflow scheme of `widget`, or None if it runs without a canvas."""
    return widget.signalManager.workflow() if hasattr(widget.signalManager, "workflow") else None


def get_output_links(widget: OWWidget, output: str) -> list[Any]:
    """Return the enabled links from the output of `widget` named `output`."""
    scheme = get_workflow(widget)
    if scheme is None or (node := scheme.node_for_widget(widget)) is None:
        return []
    return [link for link in scheme.find_links(source_node=node) if link.source_channel.name == output and link.enabled]
