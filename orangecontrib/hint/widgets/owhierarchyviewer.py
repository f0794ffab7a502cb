"""The Hierarchy Viewer widget."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QPushButton, QSplitter, QTabWidget
from Orange.base import Model
from Orange.data import Table
from Orange.widgets.settings import Setting
from Orange.widgets.utils.annotated_data import ANNOTATED_DATA_SIGNAL_NAME, lazy_annotated_table
from Orange.widgets.utils.sql import check_sql_input
from Orange.widgets.widget import Input, Msg, Output, OWWidget
from orangewidget.utils.signals import LazyValue

from ..analysis.usage import EditResult, apply_edited_hierarchy, find_missing_features, get_input_variables
from ..analysis.wrapped_models import unwrap_model
from ..engine.drawing.layout import get_default_collapsed
from ..engine.editing.edits import Edit, EditedHierarchy
from ..engine.interpretation.decisions import DecisionSettings, apply_decision_settings
from ..engine.interpretation.sums.terms import find_term_by_rule
from ..engine.interpretation.whatif import Trace
from ..engine.model.hierarchy import Concept, Hierarchy
from ..engine.runtime.arrays import Ints
from ..model import HINTModel
from ..resources import get_icon_path
from ..transform import HierarchyTransform
from .base import BackgroundWidget
from .summaries import format_count
from .views.decisions.costs_panel import CostsPanel
from .views.decisions.reasons_output import ReasonsOutput
from .views.decisions.reasons_panel import ReasonsPanel
from .views.style import Theme, format_list
from .views.sums.points_dialog import PointsDialog
from .views.viewer.accuracy_label import AccuracyLabel
from .views.viewer.concept_panel import ConceptPanel, RenameDialog
from .views.viewer.graph_scene import HierarchyScene
from .views.viewer.graph_view import HierarchyGraph
from .views.viewer.history_panel import HistoryPanel
from .views.viewer.overview import Overview
from .views.viewer.refit_panel import RefitPanel
from .views.viewer.remembered_rows import EXPLANATION, RememberedDialog, format_remembered_rows
from .views.viewer.selection import Selection
from .views.viewer.view_model import HierarchyViewModel
from .views.whatif.panel import WhatIfPanel

Source = HINTModel | HierarchyTransform


class OWHierarchyViewer(BackgroundWidget):
    """Widget that displays and edits a hierarchy, and evaluates it on the input data in the background."""

    name = "Hierarchy Viewer"
    description = (
        "Read a hierarchy with its rules and points, follow a case through it, and rename or correct its concepts."
    )
    icon = get_icon_path("HierarchyViewer.svg")
    priority = 25
    keywords = "hierarchy viewer, concepts, rules, scorecard, points, explain, what if, dexi, graph"

    class Inputs:
        hierarchy = Input("Hierarchy", (Model, HierarchyTransform), default=True)
        data = Input("Data", Table)
        reference = Input("Reference", (Model, HierarchyTransform))

    class Outputs:
        selected_data = Output("Selected Data", Table, default=True)
        annotated_data = Output(ANNOTATED_DATA_SIGNAL_NAME, Table)
        concept_table = Output("Concept Table", Table)
        model = Output("Model", HINTModel, dynamic=False)
        concept_data = Output("Data with Concepts", Table)
        reasons = Output("Reasons", Table)
        importances = Output("Importances", Table)

    class Error(BackgroundWidget.Error):
        no_hierarchy = Msg("The model '{}' has no hierarchy. Connect HINT Decompose, DEXi Model or a saved HINT model.")

    class Warning(OWWidget.Warning):
        bad_reference = Msg("The Reference '{}' has no hierarchy, so nothing is compared.")
        calibrated = Msg("The model is shown and sent on without its calibration. Set a threshold or costs in Costs.")
        no_rows = Msg("The data has no rows.")
        absent = Msg("The data lacks these features, which are taken as unknown: {}.")
        unused_edits = Msg("Kept, but left out where this hierarchy differs: {}. See Edits.")

    settings_version = 2  # Version 2 added points, lock and structure edits. Settings of version 1 need no migration.
    table_mode: str = Setting("matrix")
    # Concepts and rules are stored by key, not by name: see engine/interpretation/keys.py.
    edits: list[Edit] = Setting([], schema_only=True)
    selected_concept: int | None = Setting(None, schema_only=True)
    selected_rules: list[int] = Setting([], schema_only=True)
    # None until the user collapses or expands a concept. The default set is then used.
    collapsed: list[int] | None = Setting(None, schema_only=True)
    case: dict[str, Any] = Setting({}, schema_only=True)  # WhatIfPanel.state, by feature and value name
    decision: DecisionSettings = Setting({}, schema_only=True)
    explained_class: str | None = Setting(None, schema_only=True)

    graph_name = "printable_scene"

    def __init__(self) -> None:
        super().__init__()
        self.source: Source | None = None
        self.reference: Source | None = None
        self.data: Table | None = None
        self.edited_hierarchy: EditedHierarchy | None = None
        self.view_model: HierarchyViewModel | None = None
        # Result of the background task. After an edit it is stale until the new task finishes.
        self.outcome: EditResult | None = None
        self.selected_name: str | None = None
        self._has_new_source = False

        self.overview, self.whatif, self.history = Overview(), WhatIfPanel(self.case), HistoryPanel(self.edits, self)
        self.tabs = QTabWidget(minimumWidth=270, maximumWidth=270)
        for panel, title in ((self.overview, "Overview"), (self.whatif, "What if"), (self.history, "Edits")):
            self.tabs.addTab(panel, title)
        self.reasons_panel, self.costs_panel = ReasonsPanel(self.explained_class), CostsPanel(self.decision)
        self.reasons_output = ReasonsOutput(self)
        self.tabs.addTab(self.reasons_panel, "Reasons")
        self.tabs.addTab(self.costs_panel, "Costs")
        self.tabs.setFixedWidth(max(self.tabs.minimumWidth(), self.tabs.tabBar().sizeHint().width()))
        self.accuracy_label, self.refit_panel = AccuracyLabel(), RefitPanel()
        self.controlArea.layout().addWidget(self.tabs, 1)
        self.remembered_button = QPushButton("Remembered Rows…", autoDefault=False, clicked=self.open_remembered_dialog)
        self.controlArea.layout().addWidget(self.remembered_button)
        self.controlArea.layout().addWidget(self.refit_panel)
        self.controlArea.layout().addWidget(self.accuracy_label)
        self.graph, self.panel = HierarchyGraph(), ConceptPanel(self.table_mode)
        self.splitter = QSplitter(Qt.Orientation.Horizontal)
        self.splitter.addWidget(self.graph)
        self.splitter.addWidget(self.panel)
        self._configure_splitters(has_sums=False)
        self.mainArea.layout().addWidget(self.splitter)

        self.tabs.currentChanged.connect(self._refresh_views)
        self.whatif.changed.connect(self._on_case_changed)
        self.history.changed.connect(self._on_edits_changed)
        self.overview.concept_clicked.connect(self.graph.scroll_and_select)
        self.graph.view.clicked.connect(self.select_node)
        self.graph.view.activated.connect(self.open_rename_dialog)
        self.graph.collapse_requested.connect(self._on_collapse_requested)
        self.panel.rename_requested.connect(self.open_rename_dialog)
        self.panel.correction_requested.connect(self.correct_rules)
        self.panel.table.selection_changed.connect(self._on_rule_selection_changed)
        self.panel.points_page.selection_changed.connect(self._on_rule_selection_changed)
        self.panel.points_requested.connect(self.open_points_dialog)
        self.panel.structure_editor.edit_created.connect(self.history.add_edit)
        self.reasons_panel.class_changed.connect(self._on_explained_class_changed)
        self.costs_panel.changed.connect(self._on_decision_changed)
        self.refit_panel.changed.connect(self._update_view_model)
        self.panel.table.mode_changed.connect(partial(setattr, self, "table_mode"))
        self._rebuild_hierarchy()

    def sizeHint(self) -> QSize:
        return QSize(1240, 740)

    @Inputs.hierarchy
    def set_hierarchy(self, source: Model | HierarchyTransform | None) -> None:
        source, is_calibrated = unwrap_model(source)
        self.Warning.calibrated(shown=is_calibrated)
        self.source, self._has_new_source = _validate_source(source, self.Error.no_hierarchy), True
        self.costs_panel.set_hierarchy(self.source.hierarchy if self.source else None)

    @Inputs.reference
    def set_reference(self, source: Model | HierarchyTransform | None) -> None:
        self.reference = _validate_source(unwrap_model(source)[0], self.Warning.bad_reference)

    @Inputs.data
    @check_sql_input
    def set_data(self, data: Table | None) -> None:
        self.Warning.no_rows(shown=data is not None and not len(data))
        self.data = data if data is not None and len(data) else None

    def handleNewSignals(self) -> None:
        for dialog in self.findChildren((RenameDialog, PointsDialog, RememberedDialog)):
            dialog.reject()
        self.refit_panel.set_inputs(self.source, self.data)
        self.accuracy_label.set_inputs(self.source, self.data)
        self.outcome = None
        self.whatif.set_hierarchy(None, None)
        self.whatif.set_data(self.data)
        absent_names = find_missing_features(self.source, self.data.domain) if self.source and self.data else []
        self.Warning.absent(format_list(absent_names, max_items=5), shown=bool(absent_names))
        self._rebuild_hierarchy()
        if self._has_new_source:
            self._has_new_source = False
            if self.source:
                self._configure_splitters(has_sums=bool(self.source.hierarchy.sums))
            self.graph.reset_view()

    def select_node(self, name: str) -> None:
        if name != self.selected_name and self.edited_hierarchy:
            self.selected_name, self.selected_rules = name, []
            self.selected_concept = self.edited_hierarchy.get_concept_key(name) if self._concept else None
            self._show_selected_node()
            self._send_selection()

    def open_rename_dialog(self) -> None:
        if (concept := self._concept) and self._selection and self._selection.can_be_renamed:
            RenameDialog(self, concept, self.rename_concept).open()

    def rename_concept(self, name: str, labels: list[str]) -> None:
        assert self.edited_hierarchy and self.selected_name
        self.history.add_edit(self.edited_hierarchy.build_rename_edit(self.selected_name, name, labels))

    def correct_rules(self, value: int) -> None:
        """Add an edit that sets the output code of the selected rules to `value`."""
        assert self.edited_hierarchy and self.selected_name
        self.history.add_edit(
            self.edited_hierarchy.build_correction_edit(
                self.selected_name, self.panel.table.get_selected_rules(), value
            )
        )

    def open_points_dialog(self) -> None:
        if (
            self.edited_hierarchy
            and (view_model := self.panel.points_page.view_model)
            and (selected_rule := self.panel.points_page.get_single_selected_rule())
        ):
            edited, (name, rule) = self.edited_hierarchy, selected_rule
            concept = edited.hierarchy[name]
            assert isinstance(concept, Concept)
            term_ref = find_term_by_rule(edited.hierarchy, concept, rule)
            heading = f"{term_ref.node.name}: {view_model.get_labels(term_ref)[rule - term_ref.rule_offset]}"

            def apply_points(points: list[float]) -> None:
                self.history.add_edit(
                    edited.build_points_edit(name, rule, points, view_model.formatters.get(term_ref.node.name))
                )

            PointsDialog(
                self, heading, view_model.scores, concept.sum.points[rule].tolist(), apply_points, view_model.notation
            ).open()

    def open_remembered_dialog(self) -> None:
        assert self.view_model
        RememberedDialog(self, *format_remembered_rows(self.view_model.hierarchy, self.view_model.formatters)).open()

    def on_done(self, outcome: EditResult) -> None:
        self.outcome = outcome
        self.whatif.set_hierarchy(outcome.hierarchy, outcome.usage)
        self._refresh_views()
        self._send_all_outputs()

    def on_failed(self) -> None:
        self.outcome = None
        self._send_all_outputs()

    @property
    def printable_scene(self) -> HierarchyScene:
        """The unzoomed graph in the print theme, with only the concepts that the user collapsed hidden."""
        return self._build_printable_scene(expand_all=self.collapsed is None)

    def _build_printable_scene(self, expand_all: bool) -> HierarchyScene:
        scene, graph_spec = HierarchyScene(), self.graph.graph_spec
        scene.draw_graph(
            replace(graph_spec, collapsed=()) if graph_spec and expand_all else graph_spec, Theme.create_printable()
        )
        return scene

    def send_report(self) -> None:
        if self.view_model is None:
            return
        self.report_key_values("", [*self.view_model.get_overview_facts(), *self.accuracy_label.get_facts()])
        self.report_scene(self._build_printable_scene(expand_all=True))
        self.report_rows("Concepts", ["Concept", "Inputs", "Meaning", "Evidence"], self.view_model.get_concept_rows())
        self._report_concepts(self.view_model)
        if self.view_model.hierarchy.remembered_rows:
            self.report_text("Remembered rows", EXPLANATION)
            self.report_rows("", *format_remembered_rows(self.view_model.hierarchy, self.view_model.formatters))
        if self._active_trace is not None:
            self.report_text("What if", self.whatif.format_report_text())
            self.report_rows("", *self.whatif.get_report_rows())
        if importances := self.reasons_panel.get_report_rows():
            self.report_rows("Importances", ["Feature", "Share"], importances)
        if self.edits:
            self.report_text("Edits", "\n".join(self.history.descriptions))

    def _report_concepts(self, view_model: HierarchyViewModel) -> None:
        """Report the facts and the table or points of each concept, from the root down."""
        assert self.edited_hierarchy
        panel = ConceptPanel(self.table_mode)
        for concept in reversed(view_model.hierarchy.concepts):
            Selection(self.edited_hierarchy, concept.name, self.outcome.usage if self.outcome else None).show_in_panel(
                panel, view_model, self._active_trace, ()
            )
            self.report_key_values(concept.name, view_model.get_node_facts(concept.name))
            if panel.points_page.view_model:
                self.report_scene(panel.points_page.build_printable_scene())
            self.report_raw("", panel.points_page.to_html() + panel.table.to_html())
        panel.deleteLater()

    @property
    def _selection(self) -> Selection | None:
        usage = self.outcome.usage if self.outcome else None
        return (
            Selection(self.edited_hierarchy, self.selected_name, usage)
            if self.edited_hierarchy and self.selected_name
            else None
        )

    @property
    def _concept(self) -> Concept | None:
        return self._selection.concept if self._selection else None

    @property
    def _active_trace(self) -> Trace | None:
        """The trace of the what-if case, or None unless the What if tab is the current tab."""
        return self.whatif.trace if self.tabs.currentWidget() is self.whatif else None

    def _rebuild_hierarchy(self) -> None:
        """Apply the decision settings and edits, redraw, and start evaluating the data in the background."""
        self.edited_hierarchy = self.view_model = self.selected_name = None
        if self.source is None:
            self.cancel_task()
            self._send_all_outputs()
        else:
            self.edited_hierarchy = edited = EditedHierarchy(
                apply_decision_settings(self.source.hierarchy, self.decision), self.edits
            )
            if self.outcome and (
                _get_table_signatures(self.outcome.hierarchy) != _get_table_signatures(edited.hierarchy)
            ):
                self.outcome = None  # its rule counts belong to other tables
            output_concepts = [
                concept.name for concept in edited.hierarchy.concepts if concept.name in edited.hierarchy.outputs
            ]
            self.selected_name = edited.find_concept_name(self.selected_concept) or next(iter(output_concepts), None)
            # An edit may change the names that the case refers to. A hidden tab is updated in on_done instead.
            visible_outcome = self.outcome if self.tabs.currentWidget() is self.whatif else None
            self.whatif.set_hierarchy(
                edited.hierarchy if visible_outcome else None, visible_outcome.usage if visible_outcome else None
            )
        self.panel.structure_editor.set_model(self.source, self.edited_hierarchy, self.data)
        unused_edits = self.edited_hierarchy.skipped_edits if self.edited_hierarchy else []
        self.Warning.unused_edits(format_count(len(unused_edits), "edit"), shown=bool(unused_edits))
        self.history.show_edits(unused_edits)
        self.tabs.setTabText(2, f"Edits ({len(self.edits)})" if self.edits else "Edits")
        self._update_view_model()
        if self.source and self.edited_hierarchy:  # started last, so that the task does not slow the drawing
            source = self.source
            if isinstance(source, HINTModel):
                source = source.with_hierarchy(self.edited_hierarchy.original)
            self.start_task(
                partial(apply_edited_hierarchy, source, self.edited_hierarchy.hierarchy, self.data, self.outcome)
            )

    def _update_view_model(self) -> None:
        """Rebuild `view_model` from the edited hierarchy and refresh the views."""
        if self.source and self.edited_hierarchy:
            target = self.source.domain.class_var if isinstance(self.source, HINTModel) else None
            reference = self.reference.hierarchy if self.reference else None
            self.view_model = HierarchyViewModel(
                self.edited_hierarchy,
                reference,
                target,
                get_input_variables(self.source),
                self.refit_panel.recurrence_counts,
            )
            self.whatif.formatters = self.view_model.formatters
        self.remembered_button.setVisible(bool(self.view_model and self.view_model.hierarchy.remembered_rows))
        violating_concepts = (
            [name for name, rules in self.view_model.violations.items() if rules] if self.view_model else []
        )
        self.overview.show_facts(
            self.view_model.get_overview_facts() if self.view_model else [],
            violating_concepts,
            self.view_model.get_legend_keys() if self.view_model else (),
        )
        self._refresh_views()

    def _configure_splitters(self, has_sums: bool) -> None:
        """Put the concept panel beside the graph if `has_sums` (both are tall), and otherwise below it."""
        horizontal, vertical = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
        if self.splitter.orientation() != (horizontal if has_sums else vertical):
            self.splitter.setOrientation(horizontal if has_sums else vertical)
            self.splitter.setSizes([420, 550] if has_sums else [420, 280])
            self.panel.setOrientation(vertical if has_sums else horizontal)
            self.panel.setSizes([540, 160] if has_sums else [680, 280])

    def _refresh_views(self) -> None:
        self.whatif.set_search_enabled(self.tabs.currentWidget() is self.whatif)
        self._draw_graph()
        self._show_selected_node()
        self.accuracy_label.show_outcome(
            self.outcome, bool(self.edited_hierarchy and self.edited_hierarchy.has_rule_changes)
        )

    def _draw_graph(self) -> None:
        if self.edited_hierarchy is None or self.view_model is None:
            self.graph.set_graph_spec(None)
            return
        collapsed = {name for key in self.collapsed or () if (name := self.edited_hierarchy.find_concept_name(key))}
        if self.collapsed is None:
            collapsed = get_default_collapsed(self.edited_hierarchy.hierarchy)
        self.graph.set_graph_spec(
            self.view_model.build_graph_spec(collapsed, self._active_trace, self.whatif.other_trace)
        )

    def _show_selected_node(self) -> None:
        self.graph.select_node(self.selected_name)
        if self._selection and self.view_model:
            self._selection.show_in_panel(self.panel, self.view_model, self._active_trace, self.selected_rules)
        else:
            self.panel.points_page.show_points(None)
            self.panel.show_node(None)

    def _on_case_changed(self) -> None:
        self.case = self.whatif.state
        self._refresh_views()

    def _on_edits_changed(self) -> None:
        self.edits = self.history.edits
        self._rebuild_hierarchy()

    def _on_decision_changed(self) -> None:
        # Discard the result: its original_accuracy also depends on the decision settings.
        self.decision, self.outcome = self.costs_panel.decision_settings, None
        self._rebuild_hierarchy()

    def _on_explained_class_changed(self, label: str) -> None:
        self.explained_class = label
        self._send_reasons()

    def _send_reasons(self) -> None:
        data = None if self.Warning.absent.is_shown() else self.data
        self.reasons_output.send_table(self.reasons_panel.make_explainer(data), len(data or ()))

    def _on_collapse_requested(self, names: set[str]) -> None:
        if self.edited_hierarchy:
            self.collapsed = sorted(map(self.edited_hierarchy.get_concept_key, names))
            self._draw_graph()

    def _on_rule_selection_changed(self) -> None:
        assert self.edited_hierarchy and self._selection
        self.selected_concept = self.edited_hierarchy.get_concept_key(self._selection.name) if self._concept else None
        self.selected_rules = self._selection.get_rule_keys(self.panel.get_selected_rules())
        self._send_selected_rows()

    def _send_all_outputs(self) -> None:
        self.Outputs.model.send(self.outcome and self.outcome.model)
        self.Outputs.concept_data.send(self.outcome and self.outcome.data)
        self.costs_panel.show_outcome(self.outcome)
        self.reasons_panel.set_model(self.outcome.model if self.outcome else None)
        self.Outputs.importances.send(self.reasons_panel.get_importance_table())
        self._send_reasons()
        self._send_selection()

    def _send_selection(self) -> None:
        if self.task is None:  # otherwise it is sent when the task finishes
            self.Outputs.concept_table.send(
                self._selection.to_rule_table() if self.outcome and self._selection else None
            )
            self._send_selected_rows()

    def _send_selected_rows(self) -> None:
        if self.task is None:
            rows = self._selection.find_rows(self.panel.get_selected_rules()) if self._selection else np.empty(0, int)
            has_usage = self.outcome and self.outcome.usage
            self.Outputs.selected_data.send(_make_lazy_subset(self.data, rows) if self.data and len(rows) else None)
            self.Outputs.annotated_data.send(lazy_annotated_table(self.data, rows) if has_usage else None)


def _get_table_signatures(hierarchy: Hierarchy) -> list[tuple[frozenset[str], int, int]]:
    """Return the leaves, rule count and value count of each concept, to detect changes of structure."""
    return [(concept.leaves, concept.table.n_rules, len(concept.values)) for concept in hierarchy.concepts]


def _make_lazy_subset(data: Table, rows: Ints) -> LazyValue:
    """Return `data[rows]` as a lazy value, so that the rows are copied only if a widget reads them."""
    return LazyValue[Table](lambda: data[rows], length=len(rows), domain=data.domain)


def _validate_source(source: Any, message: Any) -> Source | None:
    """Return `source`, or show the widget `message` and return None if its type is unsupported."""
    is_unsupported = source is not None and not isinstance(source, Source)
    message(getattr(source, "name", None) or type(source).__name__, shown=is_unsupported)
    return None if is_unsupported else source
