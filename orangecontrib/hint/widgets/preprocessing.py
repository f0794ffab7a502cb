"""The base class of Redundancy Removal and Feature Constructor."""

from AnyQt.QtWidgets import QWidget
from Orange.classification import CN2Learner, LogisticRegressionLearner, NaiveBayesLearner, ScoringSheetLearner
from Orange.data import Table
from Orange.preprocess import Preprocess
from Orange.regression import LinearRegressionLearner
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, Output, OWWidget

from ..engine.errors import InputError
from ..preprocessor import HINTPreprocess
from ..transform import HierarchyTransform
from .base import SEARCHING_MESSAGE, TrainingWidget
from .controls import create_plain_text_label, create_setting_combo
from .leaks import LEAK_WARNING, start_leak_monitor
from .methods import M_TOOLTIP, METHOD_DESCRIPTIONS, METHOD_LABELS

# The widgets of these learners skip their own preprocessing when they are given a Preprocessor.
_LEARNERS = {
    "Logistic Regression": LogisticRegressionLearner,
    "Linear Regression": LinearRegressionLearner,
    "Naive Bayes": NaiveBayesLearner,
    "CN2 Rule Induction": CN2Learner,
    "Scoring Sheet": ScoringSheetLearner,
}
_LEARNER_TOOLTIP = "If the Preprocessor output goes straight to one of these learners, choose it to add what it needs."


class PreprocessorWidget(TrainingWidget, openclass=True):  # type: ignore[call-arg]
    """A widget that selects a method, fits a preprocessor, and outputs it with the transformed data and the hierarchy.

    Override `make_preprocessor`, `clear_views`, `make_task_function` and `on_done`.
    """

    placeholder: str  # the summary text shown while there is no data

    class Outputs:
        # Explicit, so that Canvas links Preprocessor, which does not leak the target, to learners and evaluators.
        data = Output("Data", Table, explicit=True)
        preprocessor = Output("Preprocessor", Preprocess, default=True, dynamic=False)
        hierarchy = Output("Hierarchy", HierarchyTransform)

    class Warning(OWWidget.Warning):
        leak = Msg(LEAK_WARNING)

    class Information(TrainingWidget.Information):
        cancelled = Msg("Cancelled. Press Start to search again.")

    method: str = Setting("auto", schema_only=True)  # schema-only, so examples do not change the user's default
    fixed_m: bool = Setting(False)
    m: float = Setting(2.0)
    next_learner: str = Setting("", schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.method_box: QWidget = gui.vBox(self.controlArea, "Method")
        self._method_description = create_plain_text_label()
        self.method_box.layout().addWidget(create_setting_combo(self, "method", METHOD_LABELS, self.restart_training))
        self.method_box.layout().addWidget(self._method_description)
        self._m_row = gui.hBox(self.method_box)
        self._m_row.setToolTip(M_TOOLTIP)
        gui.checkBox(self._m_row, self, "fixed_m", "Fixed noise, m:", callback=self.restart_training)
        spin_options = {"decimals": 2, "keyboardTracking": False, "controlWidth": 80}
        gui.doubleSpin(self._m_row, self, "m", 0, 1000, 0.1, callback=self.restart_training, **spin_options)
        learner_combo = create_setting_combo(
            self, "next_learner", {"": "Any other widget"} | {name: name for name in _LEARNERS}, self.refit_preprocessor
        )
        learner_combo.setToolTip(_LEARNER_TOOLTIP)
        gui.vBox(self.controlArea, "Preprocessor goes to").layout().addWidget(learner_combo)
        self.run_button = gui.button(self.buttonsArea, self, "Cancel", self._on_run_clicked, autoDefault=False)
        self.summary_label = create_plain_text_label()
        self.mainArea.layout().addWidget(self.summary_label)
        start_leak_monitor(self, "Preprocessor")

    @property
    def effective_m(self) -> float | None:
        return self.m if self.fixed_m and self.method == "min_error" else None

    def make_preprocessor(self) -> HINTPreprocess:
        raise NotImplementedError

    def clear_views(self) -> None:
        raise NotImplementedError

    def restart_training(self) -> None:
        self.clear_views()
        self.refit_preprocessor()

    def refit_preprocessor(self) -> None:
        """Send the preprocessor and start fitting it, leaving the views unchanged until the result arrives."""
        self._method_description.setText(METHOD_DESCRIPTIONS.get(self.method, ""))
        self._m_row.setVisible(self.method == "min_error")
        self.controls.m.setEnabled(self.fixed_m)
        self.Information.cancelled.clear()
        self.send_result(None, None)
        self.cancel_task()
        try:
            preprocessor, learner = self.make_preprocessor(), _LEARNERS.get(self.next_learner)
            self.Outputs.preprocessor.send(preprocessor.for_learner(learner) if learner else preprocessor)
        except InputError as error:
            self.Outputs.preprocessor.send(None)
            self.reject_settings(error)
        else:
            if self.data is not None:
                self.start_task(self.make_task_function(self.data))
        self.on_busy_changed(self.task is not None)

    def send_result(self, data: Table | None, transform: HierarchyTransform | None) -> None:
        self.Outputs.data.send(data)
        self.Outputs.hierarchy.send(transform)

    def on_failed(self) -> None:
        self.clear_views()

    def on_busy_changed(self, busy: bool) -> None:
        is_cancelled = self.Information.cancelled.is_shown()
        self.run_button.setText("Start" if is_cancelled else "Cancel")
        self.run_button.setEnabled(busy or is_cancelled)
        if self.summary_label.text() in ("", SEARCHING_MESSAGE, self.placeholder):
            self.summary_label.setText(SEARCHING_MESSAGE if busy else self.placeholder * (self.data is None))

    def _on_run_clicked(self) -> None:
        if self.task is None:
            self.restart_training()
        else:
            self.Information.cancelled()
            self.clear_views()
            self.cancel_task()
