"""Controls that refit the model on subsamples and count how often each concept recurs."""

from AnyQt.QtCore import pyqtSignal
from AnyQt.QtWidgets import QPushButton, QVBoxLayout, QWidget
from Orange.data import Table

from ....analysis.recurrence import N_REFITS, SUBSAMPLE_FRACTION, count_concept_recurrence, get_refit_error
from ....model import HINTModel
from ...controls import create_plain_text_label
from ...task import TaskRunner, format_error

_HINT = (
    f"Learns {N_REFITS} more times, each on a random {SUBSAMPLE_FRACTION:.0%} of the Data, "
    "to see which concepts come back."
)


class RefitPanel(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.recurrence_counts: dict[frozenset[str], int] = {}  # keyed by the concept's leaves
        self._inputs: tuple[object, Table | None] = (None, None)
        self.runner = TaskRunner(self, needs_training_kernels=True)
        self.runner.done.connect(self._on_done)
        self.runner.failed.connect(lambda error: self._reset_controls(f"The refits failed. {format_error(error)}"))
        self.runner.progressed.connect(self._on_progress)
        self.button = QPushButton(autoDefault=False, toolTip=_HINT, clicked=self._on_click)
        self.status = create_plain_text_label()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.status)
        self.set_inputs(None, None)

    def set_inputs(self, source: object, data: Table | None) -> None:
        self.runner.cancel_task()
        self.recurrence_counts, self._inputs = {}, (source, data)
        error_message = get_refit_error(source, data)
        self.setVisible(isinstance(source, HINTModel))
        self.button.setEnabled(error_message is None)
        self._reset_controls(error_message or _HINT)

    def _reset_controls(self, status: str) -> None:
        self.button.setText("Refit on Resamples")
        self.status.setText(status)

    def _on_click(self) -> None:
        model, data = self._inputs
        if self.runner.task:
            self.runner.cancel_task()
            self._reset_controls(_HINT)
        elif isinstance(model, HINTModel):
            self.runner.start_task(lambda monitor: count_concept_recurrence(model, data, monitor=monitor))
            self.button.setText("Cancel Refits")
            self._on_progress(0)

    def _on_progress(self, progress: float) -> None:
        self.status.setText(f"Refit {min(int(progress * N_REFITS) + 1, N_REFITS)} of {N_REFITS}…")

    def _on_done(self, counts: dict[frozenset[str], int]) -> None:
        self.recurrence_counts = counts
        n_stable = sum(count > N_REFITS / 2 for count in counts.values())
        self._reset_controls(f"Concepts that recur in most of {N_REFITS} refits: {n_stable} of {len(counts)}.")
        self.changed.emit()
