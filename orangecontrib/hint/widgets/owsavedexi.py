"""The Save DEXi widget."""

import math

from Orange.base import Model
from Orange.data import Table
from Orange.widgets.utils.sql import check_sql_input
from Orange.widgets.widget import Input

from ..dexi.rounding.disagreement import N_SAMPLED_ROWS
from ..dexi.rounding.tabulation import get_categorical_outputs
from ..dexi.writing import to_dexi
from ..resources import get_icon_path
from ..transform import HierarchyTransform
from .saving import SavingWidget
from .summaries import describe_size, format_count


class OWSaveDexi(SavingWidget):
    name = "Save DEXi"
    description = "Save a hierarchy as a DEXi decision model (.dxi)."
    icon = get_icon_path("SaveDexi.svg")
    priority = 210
    keywords = "save dexi, dex, dxi, export, decision model"

    class Inputs:
        hierarchy = Input("Hierarchy", (Model, HierarchyTransform), default=True)
        rows = Input("Data", Table)

    settings_version = 1
    filters = ["DEXi model (*.dxi)"]

    def __init__(self) -> None:
        super().__init__()
        self.source: Model | HierarchyTransform | None = None
        self.input_data: Table | None = None
        self.controls.auto_save.setText("Autosave when receiving a new hierarchy")
        self.on_busy_changed(False)

    @Inputs.hierarchy
    def set_hierarchy(self, source: Model | HierarchyTransform | None) -> None:
        self.source = source

    @Inputs.rows
    @check_sql_input
    def set_data(self, data: Table | None) -> None:
        self.input_data = data if data is not None and len(data) else None

    def handleNewSignals(self) -> None:
        self.clear_contents()
        source, data = self.source, self.input_data
        if source is not None:
            self.start_task(lambda monitor: to_dexi(source, data, monitor))

    def format_status(self, state: str) -> str:
        return f"{state}: {self._describe_export()}" if self.source else self.status_label.text()

    def _describe_export(self) -> str:
        assert self.data is not None and self.source
        hierarchy = self.source.hierarchy
        lines = [f"{describe_size(hierarchy)}."]
        lines += [
            f"DEXi lists every rule, so '{concept.name}' gets all {math.prod(concept.lookup.shape):,} combinations, "
            "as the model predicts them."
            for concept in hierarchy.tables
            if not concept.lookup.is_dense
        ]
        if hierarchy.sums:
            exported_hierarchy = self.data.hierarchy
            tables_text = format_count(len(exported_hierarchy.concepts), "table")
            rules_text = format_count(exported_hierarchy.n_rules, "rule")
            lines.append(f"DEXi has no sums, so they are rounded: the file has {tables_text} with {rules_text}.")
        if get_categorical_outputs(hierarchy) and (hierarchy.sums or self.input_data):
            rows_text = f"{N_SAMPLED_ROWS:,} rows drawn at random. Connect Data to measure it on yours"
            rows_text = f"the {format_count(len(self.input_data), 'row')} of the Data" if self.input_data else rows_text
            percent_text = f"{max(self.data.disagreement_rate, 0.0001):.2%}" if self.data.disagreement_rate else "none"
            lines.append(f"The file changes {percent_text} of the decisions on {rows_text}.")
        return "\n".join(lines)
