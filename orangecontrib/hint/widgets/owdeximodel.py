"""The DEXi Model widget."""

import os
from pathlib import Path
from typing import NamedTuple

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QComboBox, QFileDialog, QFormLayout
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, Output

from ..dexi import DexiFile
from ..engine.errors import InputError
from ..engine.runtime.monitor import Monitor
from ..model import HINTModel
from ..resources import get_icon_path
from ..samples import HOUSING_FILE
from ..space import MAX_ROWS, count_combinations, space_table
from .base import BackgroundWidget
from .controls import create_plain_text_label, create_setting_combo
from .views.outline import Outline

EXTENT_LABELS = {"sample": "A random sample", "whole": "All combinations"}


class LoadResult(NamedTuple):
    """The parts of a DEXi file that were loaded, and the error message if loading stopped early."""

    roots: list[str]
    root: str
    model: HINTModel | None
    alternatives: Table | None
    data: Table | None
    error_message: str


def load_model(path: Path, root: str, n_rows: int | None, noise: float, seed: int, monitor: Monitor) -> LoadResult:
    """Load the model under `root` (or the main root), its alternatives and `n_rows` of its input space (None: all)."""
    file = DexiFile(path)
    root = root if root in file.roots else file.main_root
    model, alternatives, data, error_message = None, None, None, ""
    try:
        model = file.model(root)
        alternatives = file.alternatives(root) or None
        data = space_table(model, n_rows, noise, seed, monitor)
    except InputError as error:  # the user can still choose another root, or a smaller sample
        error_message = str(error)
    return LoadResult(file.roots, root, model, alternatives, data, error_message)


class OWDexiModel(BackgroundWidget):
    name = "DEXi Model"
    description = "Open a DEXi decision model (.dxi), with its alternatives and a table of its input space."
    icon = get_icon_path("DexiModel.svg")
    priority = 200
    keywords = "dexi model, dex, dxi, open, load, decision model"

    class Outputs:
        data = Output("Data", Table, default=True)
        alternatives = Output("Alternatives", Table)
        model = Output("Model", HINTModel, dynamic=False)

    class Information(BackgroundWidget.Information):
        root_not_found = Msg("The file has no root '{}', so '{}' is shown.")

    settings_version = 1
    path: str = Setting("")  # empty for the bundled housing model, whose path depends on the installation
    # Relative to the workflow's directory, so that the workflow and the model can be moved together.
    relative_path: str = Setting("", schema_only=True)
    root: str = Setting("", schema_only=True)
    extent: str = Setting("sample")
    n_rows: int = Setting(1000)
    noise_percent: int = Setting(0)
    seed: int = Setting(0)

    def __init__(self) -> None:
        super().__init__()
        self.load_result: LoadResult | None = None
        self._add_file_controls()
        self._add_space_controls()
        gui.rubber(self.controlArea)
        self.outline = Outline("No model is open.")
        self.mainArea.layout().addWidget(self.outline)
        # An example workflow's `relative_path` refers to the bundled samples directory.
        for directory in (Path(HOUSING_FILE).parent, self.workflowEnv().get("basedir")):
            if directory and self.relative_path and Path(directory, self.relative_path).is_file():
                self.path = os.path.normpath(Path(directory, self.relative_path))
        self.reload_file()

    def sizeHint(self) -> QSize:
        return QSize(720, 460)

    def _add_file_controls(self) -> None:
        box = gui.vBox(self.controlArea, "File")
        self.file_label = create_plain_text_label()
        box.layout().addWidget(self.file_label)
        buttons = gui.hBox(box)
        gui.button(buttons, self, "Open…", callback=self._open_file_dialog, autoDefault=False)
        gui.button(buttons, self, "Reload", callback=self.reload_file, autoDefault=False)
        gui.button(buttons, self, "Sample", lambda: self.open_file(""), autoDefault=False, tooltip="Housing loans")
        self.root_box = gui.vBox(self.controlArea, "Root")
        self.root_combo = QComboBox(sizeAdjustPolicy=QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.root_combo.textActivated.connect(self._on_root_activated)
        self.root_box.layout().addWidget(self.root_combo)
        self.root_box.hide()

    def _add_space_controls(self) -> None:
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        gui.widgetBox(self.controlArea, "Data from the input space", orientation=form)
        self.size_label = create_plain_text_label()
        form.addRow(self.size_label)
        form.addRow(create_setting_combo(self, "extent", EXTENT_LABELS, self.reload_file))
        for label, setting, minimum, maximum, step in [
            ("Rows:", "n_rows", 1, MAX_ROWS, 100),
            ("Classes redrawn at random (%):", "noise_percent", 0, 100, 5),
            ("Seed:", "seed", 0, 9999, 1),
        ]:
            spin = gui.spin(
                None, self, setting, minimum, maximum, step, callback=self.reload_file, keyboardTracking=False
            )
            form.addRow(label, spin)

    def _open_file_dialog(self) -> None:
        initial_path = self.path or self.workflowEnv().get("basedir") or str(Path.home())
        path, _ = QFileDialog.getOpenFileName(
            self, "Open a DEXi Model", initial_path, "DEXi models (*.dxi);;All files (*)"
        )
        if path:
            self.open_file(path)

    def open_file(self, path: str) -> None:
        self.path, self.root = path, ""
        self._update_relative_path()
        self.reload_file()

    def _on_root_activated(self, root: str) -> None:
        self.root = root
        self.reload_file()

    def workflowEnvChanged(self, key: str, value: object, oldvalue: object) -> None:
        self._update_relative_path()

    def _update_relative_path(self) -> None:
        directory = self.workflowEnv().get("basedir")
        is_inside = directory and self.path and Path(self.path).is_relative_to(directory)
        self.relative_path = Path(self.path).relative_to(directory).as_posix() if is_inside else ""

    def reload_file(self) -> None:
        self.file_label.setText(self._get_file_title())
        self.controls.n_rows.setEnabled(self.extent == "sample")
        self._set_result(None)
        path, n_rows = Path(self.path or HOUSING_FILE), self.n_rows if self.extent == "sample" else None
        arguments = (path, self.root, n_rows, self.noise_percent / 100, self.seed)
        self.start_task(lambda monitor: load_model(*arguments, monitor))

    def on_done(self, result: LoadResult) -> None:
        self.root_combo.clear()
        self.root_combo.addItems(result.roots)
        self.root_combo.setCurrentText(result.root)
        self.root_box.setVisible(len(result.roots) > 1)
        self.Error.bad_input(result.error_message, shown=bool(result.error_message))
        self._set_result(result)

    def on_failed(self) -> None:
        self.root_box.hide()

    def _set_result(self, result: LoadResult | None) -> None:
        self.load_result = result
        model = result and result.model
        self.Information.root_not_found.clear()
        if result and self.root not in ("", result.root):
            self.Information.root_not_found(self.root, result.root)
        self.outline.show_hierarchy(model.hierarchy if model else None)
        self.size_label.setText(f"{count_combinations(model):,} combinations of inputs" if model else " ")
        self.Outputs.model.send(model)
        self.Outputs.alternatives.send(result and result.alternatives)
        self.Outputs.data.send(result and result.data)

    def _get_file_title(self) -> str:
        return Path(self.path).name if self.path else "Housing loans (a model-made stand-in)"

    def send_report(self) -> None:
        if self.load_result and self.load_result.model:
            items = [
                ("File", self._get_file_title()),
                ("Root", self.load_result.root),
                ("Input space", EXTENT_LABELS[self.extent]),
            ]
            self.report_key_values("", [*items, ("Classes redrawn", f"{self.noise_percent}%"), ("Seed", self.seed)])
            self.report_text("Hierarchy", str(self.load_result.model.hierarchy))
            self.report_data_summary("Data", self.load_result.data)
            self.report_data_summary("Alternatives", self.load_result.alternatives)
