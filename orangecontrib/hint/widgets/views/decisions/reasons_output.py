"""The Reasons output, which is too slow to compute on the GUI thread."""

from collections.abc import Callable

from Orange.data import Table
from Orange.widgets.widget import OWWidget
from orangewidget.utils.signals import LazyValue

from ...links import get_output_links
from ...task import TaskRunner


class ReasonsOutput:
    """Sender of the per-row explanations for a widget that has `Outputs.reasons`."""

    def __init__(self, widget: OWWidget) -> None:
        self._widget, self._output = widget, widget.Outputs.reasons
        self._lazy_table: LazyValue | None = None
        self.runner = TaskRunner(widget)
        self.runner.done.connect(self._output.send)
        # On failure send the lazy value, so that the receiving widget reports the error.
        self.runner.failed.connect(lambda _: self._output.send(self._lazy_table))

    def send_table(self, explain: Callable[[], Table] | None, n_rows: int) -> None:
        """Send the result of `explain`: computed in the background if the output is linked, otherwise lazily."""
        self.runner.cancel_task()
        self._lazy_table = explain and LazyValue[Table](explain, length=n_rows)
        if explain and get_output_links(self._widget, self._output.name):
            self._output.invalidate()
            self.runner.start_task(lambda _: explain())
        else:
            self._output.send(self._lazy_table)
