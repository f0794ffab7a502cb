"""The label with the model's accuracy or RMSE on the Data and its cross-validated estimate."""

from functools import partial

from AnyQt.QtCore import Qt
from AnyQt.QtGui import QShowEvent
from AnyQt.QtWidgets import QLabel
from Orange.data import Table

from ....analysis.usage import EditResult
from ....engine.interpretation.sums.notation import get_notation
from ....experiments.cross_validation import N_FOLDS, can_cross_validate, cross_validate_model, get_training_overlap
from ....model import HINTModel
from ...task import TaskRunner

_OVERLAP_LABELS = {
    "all": "the training rows",
    "some": "the Data, partly training rows",
    "none": "the Data, not learned from",
    "unknown": "the Data, which may be training rows",
}
_HINT = (
    "<qt>A model does best on the rows that it learned from. For the held-out estimate it is learned again, without "
    f"your edits, each time leaving out one of {N_FOLDS} parts of its training rows to be tested on. "
    "RMSE is the root mean squared error, in the target's units.</qt>"
)


class AccuracyLabel(QLabel):
    """The score label. Cross-validation takes several fits, so it starts only when the label becomes visible."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True, minimumWidth=1, toolTip=_HINT)
        self.held_out_score: float | None = None
        self._model: HINTModel | None = None
        self._training_overlap, self._needs_estimate, self._is_edited = "unknown", False, False
        self._outcome: EditResult | None = None
        self.runner = TaskRunner(self, needs_training_kernels=True)
        self.runner.done.connect(self._on_done)
        self.runner.failed.connect(lambda _: self._on_done(None))

    def set_inputs(self, source: object, data: Table | None) -> None:
        model = source if isinstance(source, HINTModel) else None
        self._training_overlap = "unknown" if data is None else get_training_overlap(model, data)
        if model is not self._model:
            self.runner.cancel_task()
            self._model, self.held_out_score, self._needs_estimate = model, None, can_cross_validate(model)
            if self.isVisible():
                self._start_estimation()

    def show_outcome(self, outcome: EditResult | None, is_edited: bool) -> None:
        self._outcome, self._is_edited = outcome, is_edited
        self.setText("\n".join(map(": ".join, self.get_facts())))

    def get_facts(self) -> list[tuple[str, str]]:
        """Return the (label, text) pairs for the score on the Data and for the held-out estimate."""
        outcome, facts = self._outcome, []
        if self._model is None:
            return []
        hierarchy = self._model.hierarchy
        metric_name = "Error (RMSE)" if hierarchy.gives_amounts else "Accuracy"
        format_score = get_notation(hierarchy).format_error if hierarchy.gives_amounts else "{:.2%}".format
        if outcome and outcome.usage and (score := outcome.usage.accuracy) is not None:
            original_score = outcome.original_accuracy
            suffix = (
                f" ({format_score(original_score)} without the corrections)"
                if self._is_edited and original_score is not None
                else ""
            )
            facts.append((f"{metric_name} on {_OVERLAP_LABELS[self._training_overlap]}", format_score(score) + suffix))
        if self.held_out_score is not None:
            text = format_score(self.held_out_score) if hierarchy.gives_amounts else f"{self.held_out_score:.1%}"
            text += " without the costs" * bool(outcome and outcome.hierarchy.costs is not None)
            facts.append(
                (f"{metric_name} on held-out rows", f"about {text}" + " without the corrections" * self._is_edited)
            )
        elif self.runner.task:
            facts.append((f"{metric_name} on held-out rows", "estimating…"))
        elif facts and self._training_overlap != "none":
            facts.append(("For new rows", "see Test and Score"))
        return facts

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._start_estimation()
        self.show_outcome(self._outcome, self._is_edited)

    def _start_estimation(self) -> None:
        if self._needs_estimate and self._model:
            self._needs_estimate = False
            self.runner.start_task(partial(cross_validate_model, self._model))

    def _on_done(self, score: float | None) -> None:
        self.held_out_score = score
        self.show_outcome(self._outcome, self._is_edited)
