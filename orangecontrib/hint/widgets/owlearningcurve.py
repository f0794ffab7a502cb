"""The Learning Curve widget."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from AnyQt.QtWidgets import QWidget
from Orange.data import Table
from Orange.preprocess import Preprocess
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg

from ..experiments import Results, learning_curve
from ..experiments.scores import SIZE_SCORES
from ..resources import get_icon_path
from .experiment import ExperimentWidget


class OWLearningCurve(ExperimentWidget):
    name = "Learning Curve"
    description = "Plot how well learners do against the share of the data that they learn from."
    icon = get_icon_path("LearningCurve.svg")
    priority = 110
    keywords = "learning curve, training size, sample size, evaluation, compare"

    class Inputs(ExperimentWidget.Inputs):
        preprocessor = Input("Preprocessor", Preprocess)

    class Information(ExperimentWidget.Information):
        no_learners = Msg("Connect one or more learners, such as Tree and HINT Decompose.")
        no_trees = Msg("None of the learners makes a tree, so there is no size to plot.")

    settings_version = 1
    first_percent = Setting(10.0)
    last_percent = Setting(90.0)
    n_points = Setting(9)
    logarithmic = Setting(False)
    repeats = Setting(5)

    def __init__(self) -> None:
        super().__init__()
        self.preprocessor: Preprocess | None = None

    def add_controls(self) -> QWidget:
        box = gui.vBox(self.controlArea, "Training Share")
        self.add_spin_box(box, "From (%):", "first_percent", 0.01, 99.0, step=1, decimals=2)
        self.add_spin_box(box, "To (%):", "last_percent", 0.01, 99.0, step=1, decimals=2)
        self.add_spin_box(box, "Points:", "n_points", 2, 50)
        gui.checkBox(box, self, "logarithmic", "Logarithmic spacing", callback=self.restart_training)
        self.add_spin_box(box, "Repeats:", "repeats", 1, 100)
        box = gui.vBox(self.controlArea, "Plot")
        self.add_score_controls(box, SIZE_SCORES)
        return box

    @Inputs.preprocessor
    def set_preprocessor(self, preprocessor: Preprocess | None) -> None:
        self.preprocessor = preprocessor

    def restart_training(self) -> None:
        self.Information.no_learners(shown=self.data is not None and not self.learners)
        if self.learners:
            super().restart_training()
        else:
            self.clear_results()
            self.cancel_task()

    def update_plot(self) -> None:
        super().update_plot()
        self.Information.no_trees(shown=self.results is not None and self.selected_score not in self.results.scores)

    def make_experiment(self, data: Table) -> Callable[..., Results]:
        spacing_function = np.geomspace if self.logarithmic else np.linspace
        fractions = (spacing_function(self.first_percent, self.last_percent, self.n_points) / 100).tolist()
        learners = list(self.learners)
        return partial(learning_curve, data, learners, fractions, repeats=self.repeats, preprocessor=self.preprocessor)

    def get_plotted_scores(self) -> Sequence[str]:
        return [self.selected_score]

    def has_log_axis(self) -> bool:
        return bool(self.logarithmic)

    def get_report_settings(self) -> list[tuple[str, object]]:
        return [
            ("Training share", f"{self.first_percent:g}% to {self.last_percent:g}%, tested on the rest"),
            ("Repeats", self.repeats),
            ("Preprocessor", "fitted on each training sample" if self.preprocessor else None),
        ]
