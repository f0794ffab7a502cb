"""The base class of the widgets that save a file."""

from typing import Any

from Orange.widgets.utils.save.owsavebase import OWSaveBase

from ..dexi.writing import write_file_atomically
from .base import BackgroundWidget
from .controls import create_plain_text_label


class SavingWidget(BackgroundWidget, OWSaveBase, openclass=True):  # type: ignore[call-arg]
    """A widget that builds the file contents into `data` when the input arrives, so errors show before saving."""

    class Error(BackgroundWidget.Error, OWSaveBase.Error):
        pass

    class Information(BackgroundWidget.Information, OWSaveBase.Information):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.data: Any = None  # the task's result, whose `contents` are the bytes to write
        self.status_label = create_plain_text_label()
        self.grid.addWidget(self.status_label, 1, 0, 1, 2)

    def format_status(self, state: str) -> str:
        """Return the status text: `state` ("Saved" or "Not saved yet") followed by a description of the contents."""
        raise NotImplementedError

    def clear_contents(self) -> None:
        self.cancel_task()
        self.data = None
        self.on_new_input()
        self.on_busy_changed(False)

    def on_done(self, result: Any) -> None:
        self.data = result
        self.on_new_input()

    def on_busy_changed(self, busy: bool) -> None:
        self.buttonsArea.setEnabled(not busy)
        if busy or self.data is None:
            self.status_label.setText("Preparing…" if busy else "There is nothing to save.")

    def update_status(self) -> None:
        if self.data is not None:
            self.status_label.setText(self.format_status("Not saved yet"))

    def do_save(self) -> None:
        self.update_status()
        write_file_atomically(self.filename, self.data.contents)
        self.status_label.setText(self.format_status("Saved"))

    def send_report(self) -> None:
        self.report_key_values("", [("File", self.filename or "not set"), ("State", self.status_label.text())])
