"""The HINT Samples widget."""

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QListWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Output

from ..resources import get_icon_path
from ..samples import SAMPLES, load_sample
from .base import BackgroundWidget
from .controls import create_plain_text_label


class OWSamples(BackgroundWidget):
    name = "HINT Samples"
    description = (
        "Tables to try HINT on: the paper's example, the MONK problems, housing loans, rents and heart disease."
    )
    icon = get_icon_path("Samples.svg")
    priority = 10
    keywords = "hint samples, datasets, monk, housing, examples"

    class Outputs:
        data = Output("Data", Table)

    settings_version = 1
    sample: str = Setting("monk-1")

    want_main_area = False

    def __init__(self) -> None:
        super().__init__()
        self.data: Table | None = None
        self.samples_view = QListWidget()
        self.samples_view.addItems(sample.title for sample in SAMPLES.values())
        if self.sample in SAMPLES:
            self.samples_view.setCurrentRow(list(SAMPLES).index(self.sample))
        self.samples_view.currentRowChanged.connect(self._on_row_changed)
        self.description_label = create_plain_text_label()
        self.description_label.setAlignment(Qt.AlignTop)
        # Reserve 7 lines, so that the list is not resized when the description changes.
        self.description_label.setMinimumHeight(7 * self.fontMetrics().lineSpacing())
        gui.vBox(self.controlArea, "Sample").layout().addWidget(self.samples_view)
        gui.vBox(self.controlArea, "About").layout().addWidget(self.description_label)
        self._load_selected_sample()

    def sizeHint(self) -> QSize:
        return QSize(420, 440)

    def _on_row_changed(self, row: int) -> None:
        self.sample = list(SAMPLES)[row]
        self._load_selected_sample()

    def _load_selected_sample(self) -> None:
        name = self.sample
        self.description_label.setText(SAMPLES[name].description if name in SAMPLES else "")
        self.on_done(None)
        self.start_task(lambda _: load_sample(name))

    def on_done(self, result: Table | None) -> None:
        self.data = result
        self.Outputs.data.send(result)

    def send_report(self) -> None:
        if self.data is not None:
            self.report_text(SAMPLES[self.sample].title, SAMPLES[self.sample].description)
            self.report_data_summary("Data", self.data)
