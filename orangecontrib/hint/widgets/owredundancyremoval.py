"""The Redundancy Removal widget."""

from AnyQt.QtCore import QSize
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg

from ..engine.preprocessing.changes import Change, Removal
from ..engine.runtime.monitor import Monitor
from ..redundancy import FittedRemoval, RemoveRedundant
from ..resources import get_icon_path
from .controls import create_plain_text_label
from .methods import get_method_report_items
from .preprocessing import PreprocessorWidget
from .summaries import format_count
from .task import TaskFunction
from .views.check_list import CheckList


class OWRedundancyRemoval(PreprocessorWidget):
    name = "Redundancy Removal"
    description = "Drop the features, and merge the values, that the target does not depend on."
    icon = get_icon_path("RedundancyRemoval.svg")
    priority = 30
    keywords = "redundancy removal, feature selection, irrelevant, merge values, hint"
    placeholder = "What is dropped or merged is listed here once there is data."

    class Warning(PreprocessorWidget.Warning):
        untested = Msg("No rows could test {}: the data is too sparse for this method. Untick what you doubt.")

    settings_version = 1
    keep: list[str] = Setting([], schema_only=True)  # the features whose change is vetoed

    def __init__(self) -> None:
        super().__init__()
        self.changes: tuple[Change, ...] = ()
        self._cached_removal: Removal | None = None
        box = gui.vBox(self.controlArea, "Vetoes")
        box.layout().addWidget(create_plain_text_label("Untick a change to leave its feature unchanged."))
        self.reset_button = gui.button(box, self, "Allow All Changes", self._clear_vetoes, autoDefault=False)
        gui.rubber(self.controlArea)
        self.change_list = CheckList(["Feature", "Change", "Evidence"])
        self.details_label = create_plain_text_label()
        self.mainArea.layout().addWidget(self.change_list, stretch=1)
        self.mainArea.layout().addWidget(self.details_label)
        self.change_list.list_model.toggled.connect(self._on_change_toggled)
        self.change_list.row_changed.connect(self._show_details)
        self.restart_training()

    def sizeHint(self) -> QSize:
        return QSize(920, 420)

    def make_preprocessor(self) -> RemoveRedundant:
        return RemoveRedundant(self.method, keep=self.keep, m=self.effective_m)

    def make_task_function(self, data: Table) -> TaskFunction:
        remover, cached_removal = self.make_preprocessor(), self._cached_removal

        def run_task(monitor: Monitor) -> tuple[FittedRemoval, Table]:
            if cached_removal and cached_removal.full_hierarchy:
                removal = FittedRemoval(cached_removal.with_vetoes(remover.keep), data.domain)
            else:
                removal = remover.fit(data, monitor.create_submonitor(0, 0.95))
            monitor.report_progress(0.95)
            return removal, data.transform(removal.domain)

        return run_task

    def clear_views(self) -> None:
        self._cached_removal = None
        self._show_changes((), "")

    def on_done(self, result: tuple[FittedRemoval, Table]) -> None:
        removal, reduced_data = result
        self._cached_removal = removal.removal
        self._show_changes(removal.changes, _format_summary(removal))
        self.send_result(reduced_data, removal.transform)

    def send_report(self) -> None:
        self.report_key_values(
            "", [*get_method_report_items(self.method, self.effective_m), ("Vetoed", ", ".join(self.keep) or None)]
        )
        self.report_data_summary("Data", self.data)
        if self.data is not None:
            self.report_text("Changes", self.summary_label.text())
        if self.changes:
            rows = [
                (c.feature, _format_action(c) + " (vetoed)" * c.is_vetoed, c.reason, c.evidence) for c in self.changes
            ]
            self.report_rows("", ["Feature", "Change", "Reason", "Evidence"], rows)

    def _show_changes(self, changes: tuple[Change, ...], summary: str) -> None:
        row = self.change_list.currentIndex().row()
        names, selected_name = [change.feature for change in changes], self.changes[row].feature if row >= 0 else None
        self.changes = changes
        rows = [(change.feature, _format_action(change), change.evidence or change.reason) for change in changes]
        check_states = [not change.is_vetoed for change in changes]
        self.change_list.show_rows(rows, check_states, names.index(selected_name) if selected_name in names else 0)
        self.summary_label.setText(summary)
        self.reset_button.setEnabled(bool(self.keep))
        n_untested = sum(change.is_untested and not change.is_vetoed for change in changes)
        self.Warning.untested(format_count(n_untested, "change"), shown=n_untested > 0)

    def _show_details(self, row: int) -> None:
        change = self.changes[row] if row >= 0 else None
        self.details_label.setText(
            f"{change.feature}: {_format_action(change)}. {change.reason}\n{change.evidence}" if change else ""
        )

    def _on_change_toggled(self, row: int, is_allowed: bool) -> None:
        """Update the vetoes and refit. With the paper's methods, a veto affects the tests of later features."""
        name = self.changes[row].feature
        self.keep = sorted({*self.keep} - {name} if is_allowed else {*self.keep, name})
        self.refit_preprocessor()

    def _clear_vetoes(self) -> None:
        self.keep = []
        self.refit_preprocessor()


def _format_action(change: Change) -> str:
    if not change.merged:
        return "Drop"
    return "Merge " + " and ".join("{" + ", ".join(values) + "}" for values in change.merged if len(values) > 1)


def _format_summary(removal: FittedRemoval) -> str:
    hierarchy = removal.transform.hierarchy
    n_kept, n_dropped, n_merged = len(hierarchy.outputs), len(hierarchy.dropped), len(hierarchy.concepts)
    if not removal.changes:
        return " ".join(hierarchy.notes) or "Nothing is redundant."
    counts = (
        f"Of {format_count(n_kept + n_dropped, 'feature')}: {n_dropped:,} dropped, {n_merged:,} with merged values."
    )
    return " ".join([counts, *hierarchy.notes])
