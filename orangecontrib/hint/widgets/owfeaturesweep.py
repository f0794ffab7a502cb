"""The Feature Sweep widget."""

from collections.abc import Callable, Sequence
from functools import partial

from AnyQt.QtWidgets import QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting

from ..construction import N_CANDIDATES, ConstructFeatures
from ..experiments import Results, feature_sweep
from ..experiments.scores import TREE_SIZE
from ..resources import get_icon_path
from .controls import create_setting_combo
from .experiment import ExperimentWidget
from .methods import METHOD_LABELS

SAMPLING_LABELS = {"cross_validation": "Cross-validation", "repeated": "Repeated sampling"}


class OWFeatureSweep(ExperimentWidget):
    name = "Feature Sweep"
    description = "Plot the accuracy and size of trees against the number of features that HINT constructs."
    icon = get_icon_path("FeatureSweep.svg")
    priority = 120
    keywords = "feature sweep, feature construction, tree size, evaluation"

    settings_version = 1
    method = Setting("auto", schema_only=True)  # schema-only, so examples do not change the user's default
    max_features = Setting(8)
    sampling = Setting("cross_validation")
    folds = Setting(10)
    training_percent = Setting(70.0)
    repeats = Setting(10)

    def add_controls(self) -> QWidget:
        box = gui.vBox(self.controlArea, "Constructed Features")
        self.add_combo_box(box, "Method:", "method", METHOD_LABELS, self.restart_training)
        self.add_spin_box(box, "From none up to:", "max_features", 1, N_CANDIDATES)
        box = gui.vBox(self.controlArea, "Testing")
        box.layout().addWidget(create_setting_combo(self, "sampling", SAMPLING_LABELS, self.restart_training))
        self._sampling_boxes = {sampling: gui.vBox(box) for sampling in SAMPLING_LABELS}
        self.add_spin_box(self._sampling_boxes["cross_validation"], "Folds:", "folds", 2, 100)
        repeated_box = self._sampling_boxes["repeated"]
        self.add_spin_box(repeated_box, "Training share (%):", "training_percent", 0.01, 99.0, step=1, decimals=2)
        self.add_spin_box(repeated_box, "Repeats:", "repeats", 1, 100)
        self._update_sampling_controls()
        box = gui.vBox(self.controlArea, "Plot")
        self.add_score_controls(box, {})
        return box

    def restart_training(self) -> None:
        self._update_sampling_controls()
        super().restart_training()

    def make_experiment(self, data: Table) -> Callable[..., Results]:
        return partial(
            feature_sweep,
            data,
            list(self.learners),
            self.max_features,
            constructor=ConstructFeatures(method=self.method),
            folds=self.folds,
            share=self.training_percent / 100 if self.sampling == "repeated" else None,
            repeats=self.repeats,
        )

    def get_plotted_scores(self) -> Sequence[str]:
        return [self.selected_score, *[TREE_SIZE] * bool(self.results and TREE_SIZE in self.results.scores)]

    def get_report_settings(self) -> list[tuple[str, object]]:
        sampling_text = f"{self.folds}-fold cross-validation"
        if self.sampling == "repeated":
            sampling_text = f"{self.repeats} samples of {self.training_percent:g}%, tested on the rest"
        return [
            ("Features", f"0 to {self.max_features}"),
            ("Method", METHOD_LABELS.get(self.method)),
            ("Testing", sampling_text),
        ]

    def _update_sampling_controls(self) -> None:
        for sampling, box in self._sampling_boxes.items():
            box.setVisible(sampling == self.sampling)
