"""Headless execution of workflows, with access to the outputs of their widgets."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from AnyQt.QtCore import QEvent, QEventLoop, QTimer
from AnyQt.QtWidgets import QApplication
from Orange.canvas.config import Config
from Orange.widgets.utils import webview  # noqa: F401 (Qt's web engine must load before the application starts)
from orangecanvas.registry import WidgetRegistry
from orangewidget.utils.signals import LazyValue

#: Consecutive 10 ms polls without a busy widget before a workflow counts as finished. One is not enough, because some
#: of Orange's widgets start their tasks from a timer.
MIN_INACTIVE_POLLS = 10


class Workflow:
    """A loaded workflow, as yielded by `run_workflow`.

    Parameters
    ----------
    path : pathlib.Path
        The .ows file.

    Attributes
    ----------
    widgets : dict of str to OWWidget
        The widgets, keyed by their titles on the canvas.
    scheme : orangecanvas.scheme.Scheme
        The graph of nodes and links.
    """

    def __init__(self, path: Path) -> None:
        registry = get_widget_registry()
        self.scheme = Config().workflow_constructor()
        self.scheme.set_runtime_env("basedir", str(path.resolve().parent))
        self._outputs: dict[tuple[Any, str], Any] = {}
        signal_manager = self.scheme.signal_manager
        original_send = signal_manager.send

        def record_output(widget: Any, channel: str, value: Any, *args: Any, **kwargs: Any) -> None:
            self._outputs[widget, channel] = value
            original_send(widget, channel, value, *args, **kwargs)

        signal_manager.send = record_output
        with path.open("rb") as file:
            self.scheme.load_from(file, registry=registry)
        self.widgets = {node.title: self.scheme.widget_for_node(node) for node in self.scheme.nodes}

    def output(self, title: str, channel: str) -> Any:
        """Return the last value that the widget `title` sent on the output `channel`, or None if it sent nothing."""
        value: Any = self._outputs.get((self.widgets[title], channel))
        return value.get_value() if LazyValue.is_lazy(value) else value

    @property
    def errors(self) -> list[str]:
        """The active error messages of all widgets, each prefixed with the widget's title."""
        return [f"{title}: {error}" for title, widget in self.widgets.items() for error in widget.Error.active]

    def settle(self, timeout_s: float = 600) -> None:
        """Run the event loop until every widget has finished.

        Re-raises the first uncaught exception in a widget, and raises `TimeoutError` after `timeout_s` seconds.
        """
        deadline, inactive_poll_count, exceptions, loop = time.monotonic() + timeout_s, 0, [], QEventLoop()
        old_hook, sys.excepthook = sys.excepthook, lambda _, error, __: exceptions.append(error)
        try:
            while inactive_poll_count < MIN_INACTIVE_POLLS:
                QTimer.singleShot(10, loop.quit)
                loop.exec()
                busy_titles = self._get_busy_titles()
                inactive_poll_count = 0 if busy_titles else inactive_poll_count + 1
                if exceptions:
                    raise exceptions[0]
                if time.monotonic() > deadline:
                    raise TimeoutError(f"These widgets did not finish in {timeout_s:g} s: {', '.join(busy_titles)}.")
        finally:
            sys.excepthook = old_hook

    def close(self) -> None:
        """Delete the widgets without saving their settings."""
        for node in self.scheme.nodes:
            # Otherwise Orange would save this workflow's settings as the user's defaults.
            self.scheme.widget_for_node(node).saveSettings = lambda: None
        self.scheme.clear()
        QApplication.sendEvent(self.scheme, QEvent(QEvent.Close))
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.DeferredDelete)

    def _get_busy_titles(self) -> list[str]:
        signal_manager = self.scheme.signal_manager
        predicates = (signal_manager.is_pending, signal_manager.is_invalidated, signal_manager.is_active)
        return [node.title for node in self.scheme.nodes if any(predicate(node) for predicate in predicates)]


@contextmanager
def run_workflow(path: str | PathLike[str]) -> Iterator[Workflow]:
    """Load a workflow, run it until every widget has finished, and close it on exit.

    Set the environment variable QT_QPA_PLATFORM=offscreen if there is no display.

    Parameters
    ----------
    path : str or path-like
        The .ows file.

    Yields
    ------
    Workflow
        The finished workflow. After changing one of its `widgets`, call `settle` to propagate the change.

    Examples
    --------
    >>> import os
    >>> from orangecontrib.hint.workflows import FOLDER
    >>> _ = os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    >>> with run_workflow(next(FOLDER.glob("tutorial-1-*.ows"))) as workflow:
    ...     workflow.errors, len(workflow.output("HINT Samples", "Data"))
    ([], 11)
    """
    workflow = Workflow(Path(path))
    try:
        workflow.settle()
        yield workflow
    finally:
        workflow.close()


@cache
def get_widget_registry() -> WidgetRegistry:
    """Return the registry of all widgets that Canvas would discover."""
    _get_application()
    config, registry = Config(), WidgetRegistry()
    config.widget_discovery(registry).run(config.widgets_entry_points())
    return registry


@cache
def _get_application() -> QApplication:
    return QApplication.instance() or QApplication(["Orange"])
