"""The C4.5 widget."""

from typing import Any

from AnyQt.QtCore import Qt
from Orange.base import Learner
from Orange.data import Table
from Orange.preprocess import Preprocess
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Output

from ..c45 import C45Learner, C45Model
from ..resources import get_icon_path
from .base import TrainingWidget
from .controls import create_plain_text_label
from .summaries import format_count
from .task import TaskFunction


class OWC45(TrainingWidget):
    name = "C4.5"
    description = "Quinlan's decision tree, with gain ratio, fractional rows for missing values, and pruning."
    icon = get_icon_path("C45.svg")
    priority = 100
    keywords = "c4.5, c45, j48, decision tree, quinlan"

    class Inputs(TrainingWidget.Inputs):
        preprocessor = Input("Preprocessor", Preprocess)

    class Outputs:
        learner = Output("Learner", Learner, dynamic=False)
        model = Output("Model", C45Model, dynamic=False)

    needs_training_kernels = False  # C4.5 has its own kernels, and need not wait for HINT's to compile
    want_main_area = False
    resizing_enabled = False

    settings_version = 1
    learner_name = Setting("", schema_only=True)
    min_samples_leaf = Setting(2)
    prune = Setting(True)
    confidence_percent = Setting(25)
    subtree_raising = Setting(True)
    auto_apply = Setting(True)

    def __init__(self) -> None:
        super().__init__()
        self.preprocessor: Preprocess | None = None
        self.learner = self._make_learner()
        self.model: C45Model | None = None
        on_changed = self.commit.deferred
        gui.lineEdit(self.controlArea, self, "learner_name", box="Name", placeholderText=self.name, callback=on_changed)
        spin_options: dict[str, Any] = {
            "callback": on_changed,
            "keyboardTracking": False,
            "alignment": Qt.AlignmentFlag.AlignRight,
            "controlWidth": 70,
        }
        box = gui.vBox(self.controlArea, "Growing")
        gui.spin(box, self, "min_samples_leaf", 1, 100_000, label="Two branches need at least (rows):", **spin_options)
        box = gui.vBox(self.controlArea, "Pruning")
        prune_check_box = gui.checkBox(box, self, "prune", "Prune the tree", callback=on_changed)
        pruning_box = gui.indentedBox(box)
        gui.spin(
            pruning_box, self, "confidence_percent", 1, 50, label="Confidence (%), lower prunes more:", **spin_options
        )
        gui.checkBox(pruning_box, self, "subtree_raising", "Raise a subtree's largest branch", callback=on_changed)
        pruning_box.setEnabled(self.prune)
        prune_check_box.toggled.connect(pruning_box.setEnabled)
        self.size_label = create_plain_text_label()
        self.controlArea.layout().addWidget(self.size_label)
        gui.auto_apply(self.buttonsArea, self, "auto_apply")
        self.commit.now()

    @Inputs.preprocessor
    def set_preprocessor(self, preprocessor: Preprocess | None) -> None:
        self.preprocessor = preprocessor

    def handleNewSignals(self) -> None:
        self.commit.now()

    @gui.deferred
    def commit(self) -> None:
        self.learner = self._make_learner()
        self.Outputs.learner.send(self.learner)
        self.restart_training()

    def clear_results(self) -> None:
        self.model = None
        self.size_label.setText("No tree.")
        self.Outputs.model.send(None)

    def make_task_function(self, data: Table) -> TaskFunction:
        learner = self.learner
        return lambda monitor: learner(data, monitor=monitor)

    def on_done(self, model: C45Model) -> None:
        self.model = model
        self.size_label.setText(f"{format_count(model.node_count(), 'node')}, depth {model.depth()}.")
        self.Outputs.model.send(model)

    def send_report(self) -> None:
        learner = self.learner
        raising = "with" if learner.subtree_raising else "without"
        pruning = f"at {learner.confidence:.0%} confidence, {raising} subtree raising" if learner.prune else "none"
        items = [
            ("Name", learner.name),
            ("Least rows in two branches", learner.min_samples_leaf),
            ("Pruning", pruning),
            ("Tree", self.size_label.text() if self.model else None),
        ]
        self.report_key_values("", items)
        self.report_data_summary("Data", self.data)

    def _make_learner(self) -> C45Learner:
        learner = C45Learner(
            min_samples_leaf=self.min_samples_leaf,
            prune=self.prune,
            confidence=self.confidence_percent / 100,
            subtree_raising=self.subtree_raising,
            preprocessors=self.preprocessor,
        )
        learner.name = self.learner_name or self.name
        return learner
