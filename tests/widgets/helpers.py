"""Shared helpers for widget tests."""

import time

from AnyQt.QtTest import QTest
from Orange.widgets.tests.base import WidgetTest

#: Long enough to compile the kernels on a busy machine.
TIMEOUT_S = 300


def wait_until(condition):
    """Run Qt's event loop until `condition()` is true, and fail after `TIMEOUT_S` seconds."""
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"{condition} was still false after {TIMEOUT_S} s."
        QTest.qWait(5)


class HintWidgetTest(WidgetTest):
    """The base class of widget tests. Subclasses set `self.widget` in `setUp`."""

    def wait_for_task(self, widget=None):
        """Wait for the background task, and fail if it raised an unexpected exception."""
        widget = widget or self.widget
        wait_until(lambda: widget.task is None)
        assert not widget.Error.failed.is_shown(), widget.Error.failed.tb

    def send_data(self, data, widget=None):
        widget = widget or self.widget
        self.send_signal(widget.Inputs.data, data, widget=widget)
        self.wait_for_task(widget)

    def get_error_text(self, widget=None):
        """Return the active error messages, joined by newlines."""
        return "\n".join(map(str, (widget or self.widget).Error.active))

    def get_report_html(self, widget=None):
        widget = widget or self.widget
        widget.create_report_html()
        return widget.report_html
