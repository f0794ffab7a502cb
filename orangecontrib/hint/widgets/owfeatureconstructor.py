"""The Feature Constructor widget."""

from collections.abc import Collection

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QListView, QSplitter, QStackedWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.itemmodels import VariableListModel
from Orange.widgets.widget import Msg

from ..construction import N_CANDIDATES, ConstructFeatures
from ..engine.preprocessing.candidates import Leaves, Ranking, normalize_leaves
from ..engine.runtime.monitor import Monitor
from ..resources import get_icon_path
from ..transform import HierarchyTransform
from .controls import create_plain_text_label
from .methods import MAX_BOUND, get_method_report_items
from .preprocessing import PreprocessorWidget
from .summaries import format_count
from .task import TaskFunction
from .views.check_list import CheckList
from .views.sums.points_page import PointsPage, build_points_view_model, has_points
from .views.tables.concept_table import ConceptTableView

HEADERS = ("Feature", "Made of", "Values", "Evidence")


class OWFeatureConstructor(PreprocessorWidget):
    name = "Feature Constructor"
    description = "Discover new features from the data: lookup tables, indexes and a total score. No formula is typed."
    icon = get_icon_path("FeatureConstructor.svg")
    priority = 40
    keywords = "feature constructor, feature construction, constructive induction, interactions, hint"
    placeholder = "The candidates for new features are listed here once there is data."

    class Warning(PreprocessorWidget.Warning):
        no_candidates = Msg("No combination of features gives a useful new one.")
        not_combined = Msg("Not combined. {}")
        missing_columns = Msg("Not made, as a column is not in the data: {}.")

    settings_version = 1
    n_features: int = Setting(4)
    max_bound: int = Setting(2)
    # The user's overrides of the default selection (the top `n_features`), each identified by a candidate's leaves.
    include: list[Leaves] = Setting([], schema_only=True)
    exclude: list[Leaves] = Setting([], schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.ranking: Ranking | None = None
        self._pending_leaves: Leaves | None = None
        self._add_controls()
        self.candidate_list, self.table_view = CheckList(HEADERS), ConceptTableView()
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.candidate_list)
        self.points_page, self._pages = PointsPage(is_selectable=False), QStackedWidget()
        self._pages.addWidget(self.table_view)
        self._pages.addWidget(self.points_page)
        splitter.addWidget(self._pages)
        splitter.setSizes([240, 300])
        self.mainArea.layout().addWidget(splitter, stretch=1)
        self.details_label = create_plain_text_label()
        self.mainArea.layout().addWidget(self.details_label)
        self.candidate_list.list_model.toggled.connect(self._on_candidate_toggled)
        self.candidate_list.row_changed.connect(self._show_candidate)
        self.restart_training()

    def sizeHint(self) -> QSize:
        return QSize(1100, 620)

    def _add_controls(self) -> None:
        spin_options = {"keyboardTracking": False, "alignment": Qt.AlignmentFlag.AlignRight, "controlWidth": 60}
        row = self._bound_row = gui.hBox(self.method_box)
        gui.spin(
            row,
            self,
            "max_bound",
            2,
            MAX_BOUND,
            label="Most inputs joined:",
            callback=self.restart_training,
            **spin_options,
        )
        box = gui.vBox(self.controlArea, "New features")
        gui.spin(
            box,
            self,
            "n_features",
            0,
            N_CANDIDATES,
            label="Take the best:",
            callback=self.refit_preprocessor,
            **spin_options,
        )
        self.reset_button = gui.button(box, self, "Reset Ticks", self._reset_check_states, autoDefault=False)
        box = gui.vBox(self.controlArea, "Combine by hand")
        self.column_model = VariableListModel()
        self.column_view = QListView(selectionMode=QListView.SelectionMode.MultiSelection, uniformItemSizes=True)
        self.column_view.setModel(self.column_model)
        self.column_view.selectionModel().selectionChanged.connect(self._update_combine_button)
        box.layout().addWidget(self.column_view)
        self.combine_button = gui.button(
            box, self, "Combine Selected", self._combine_selected_columns, autoDefault=False
        )
        self.combine_button.setToolTip("Make a feature of two or more columns, whatever its rank.")
        self._update_combine_button()

    def handleNewSignals(self) -> None:
        self.column_model[:] = [] if self.data is None else self.data.domain.attributes
        self._update_combine_button()
        super().handleNewSignals()

    def refit_preprocessor(self) -> None:
        self.Warning.not_combined.clear()
        self._bound_row.setVisible(self.method != "auto")
        super().refit_preprocessor()

    def make_preprocessor(self) -> ConstructFeatures:
        """Return the preprocessor, omitting stored `include` entries whose columns are absent from the data."""
        names = {variable.name for variable in self.column_model}
        unavailable_sets = [leaves for leaves in self.include if self.data is not None and not names.issuperset(leaves)]
        self.Warning.missing_columns("; ".join(map(", ".join, unavailable_sets)), shown=bool(unavailable_sets))
        self.reset_button.setEnabled(bool(self.include or self.exclude))
        include = [leaves for leaves in self.include if leaves not in unavailable_sets]
        return ConstructFeatures(
            self.n_features,
            self.method,
            include=include,
            exclude=self.exclude,
            max_bound=self.max_bound,
            m=self.effective_m,
        )

    def make_task_function(self, data: Table) -> TaskFunction:
        constructor, cached_ranking = self.make_preprocessor(), self.ranking

        def run_task(monitor: Monitor) -> tuple[Ranking, Table, HierarchyTransform]:
            ranking = cached_ranking or constructor.rank(data, monitor.create_submonitor(0, 0.95))
            monitor.report_progress(0.95)
            return ranking, constructor.add(data, ranking), constructor.build_transform(data.domain, ranking)

        return run_task

    def clear_views(self) -> None:
        self.ranking = None
        self.Warning.no_candidates.clear()
        self.candidate_list.show_rows([], [])
        self.summary_label.clear()

    def on_done(self, result: tuple[Ranking, Table, HierarchyTransform]) -> None:
        ranking, augmented_data, transform = result
        check_states = [candidate.name in transform.hierarchy.outputs for candidate in ranking.candidates]
        if ranking is self.ranking:
            self.candidate_list.set_checked(check_states)
        else:
            self.ranking = ranking
            self.candidate_list.show_rows(_format_candidate_rows(ranking), check_states)
        candidate_leaves = [candidate.leaves for candidate in ranking.candidates]
        if self._pending_leaves in candidate_leaves:
            self.candidate_list.selectRow(candidate_leaves.index(self._pending_leaves))
        self._pending_leaves = None
        self.Warning.no_candidates(shown=not candidate_leaves)
        self.summary_label.setText(
            f"{sum(check_states)} of {format_count(len(check_states), 'candidate')} added to the data."
        )
        self.send_result(augmented_data, transform)

    def on_failed(self) -> None:
        """Revert a manually combined bound set that failed, since it has no list row that the user could uncheck."""
        super().on_failed()
        if self._pending_leaves in self.include:
            error_message = " ".join(map(str, self.Error.active))
            self.include = _exclude_bound_set(self.include, self._pending_leaves)
            self.restart_training()
            self.Warning.not_combined(error_message)

    def send_report(self) -> None:
        max_bound = None if self.method == "auto" else self.max_bound
        self.report_key_values(
            "", [*get_method_report_items(self.method, self.effective_m), ("Most inputs joined", max_bound)]
        )
        self.report_data_summary("Data", self.data)
        items = self.candidate_list.list_model
        if rows := [row for row, is_checked in zip(items.rows, items.checked, strict=True) if is_checked]:
            self.report_rows("New features", HEADERS, rows)
        if self.table_view.view_model:
            self.report_text("Selected candidate", self.table_view.view_model.concept.name)
            self.report_raw("", self.table_view.to_html())
        if self.points_page.view_model:
            self.report_text("Selected candidate", self.points_page.view_model.name)
            self.report_scene(self.points_page.build_printable_scene())
            self.report_raw("", self.points_page.to_html())

    def _show_candidate(self, row: int) -> None:
        self.table_view.clear()
        self.points_page.show_points(None)
        self.details_label.clear()
        if self.ranking is not None and row >= 0:
            name, inputs, _, evidence = self.candidate_list.list_model.rows[row]
            self.details_label.setText(f"{name} is made of {inputs}.\n{evidence}")
            if has_points(self.ranking.hierarchy, name):
                self.points_page.show_points(build_points_view_model(self.ranking.hierarchy, name))
            else:
                self.table_view.set_concept(self.ranking.hierarchy, name)
        self._pages.setCurrentWidget(self.points_page if self.points_page.view_model else self.table_view)

    def _on_candidate_toggled(self, row: int, is_checked: bool) -> None:
        assert self.ranking is not None
        candidate = self.ranking.candidates[row]
        self.include = _exclude_bound_set(self.include, candidate.leaves)
        self.exclude = _exclude_bound_set(self.exclude, candidate.leaves)
        if is_checked != (candidate.is_ranked and row < self.n_features):
            (self.include if is_checked else self.exclude).append(candidate.leaves)
        self.refit_preprocessor()

    def _reset_check_states(self) -> None:
        self.include, self.exclude = [], []
        self.refit_preprocessor()

    def _update_combine_button(self) -> None:
        self.combine_button.setEnabled(len(self.column_view.selectedIndexes()) >= 2)

    def _combine_selected_columns(self) -> None:
        leaves = self._pending_leaves = normalize_leaves(
            self.column_model[i.row()].name for i in self.column_view.selectedIndexes()
        )
        self.include = [*_exclude_bound_set(self.include, leaves), leaves]
        self.exclude = _exclude_bound_set(self.exclude, leaves)
        self.column_view.clearSelection()
        if self.ranking and any(candidate.leaves == leaves for candidate in self.ranking.candidates):
            self.refit_preprocessor()
        else:
            self.restart_training()


def _exclude_bound_set(bound_sets: Collection[Leaves], leaves: Leaves | None) -> list[Leaves]:
    return [other for other in bound_sets if other != leaves]


def _format_candidate_rows(ranking: Ranking) -> list[tuple[str, ...]]:
    concepts = {concept.name: concept for concept in ranking.hierarchy.concepts}
    rows: list[tuple[str, ...]] = []
    for candidate in ranking.candidates:
        concept = concepts[candidate.name]
        evidence = candidate.evidence if candidate.is_ranked else f"Combined by hand. {candidate.evidence}"
        rows.append((concept.name, ", ".join(concept.inputs), str(len(concept.values) or "number"), evidence))
    return rows
