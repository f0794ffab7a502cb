"""The item model for the fallback points of a sparse table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from AnyQt.QtCore import QModelIndex
from AnyQt.QtGui import QColor

from ....engine.interpretation.fallback_points import compute_fallback_points
from ....engine.interpretation.scales import get_display_order
from ....engine.runtime.arrays import MISSING, Ints, compute_offsets
from ..style import blend_colours, format_tooltip
from .rule_models import FIRED_MARK, Role, RuleModel, TableViewModel


class PointsModel(RuleModel):
    """A row for the intercept and for each value of each input, and a column for each value of the concept.

    No cell corresponds to a rule. `case_values` are the input codes of the traced case.
    """

    def __init__(self, view_model: TableViewModel, case_values: Sequence[int] = ()) -> None:
        concept, starts = view_model.concept, 1 + compute_offsets(view_model.concept.lookup.shape)
        self.points = compute_fallback_points(concept.lookup)
        self.entries = [(0, "(to start with)", "")] + [
            (start + value, node.name, node.values[value])
            for start, node in zip(starts, view_model.inputs, strict=False)
            for value in get_display_order(node)
        ]
        self.fired_rows = {start + value for start, value in zip(starts, case_values, strict=False) if value != MISSING}
        self._max_points = max(self.points[1:].max(initial=0), 1e-9)
        super().__init__(
            view_model, ["Input", "Value", *concept.values], len(self.entries), range(2, 2 + len(concept.values))
        )
        self.group_header = f"Points for {concept.name}"

    def find_cells(self, rules: Ints) -> list[tuple[int, int]]:
        return []

    def get_text(self, row: int, column: int) -> str:
        points_row, name, value = self.entries[row]
        if column in self.output_columns:
            return f"{self._get_points(row, column):+z.1f}".replace("+0.0", "0").replace("-", "−")
        return name if column == 0 else f"{FIRED_MARK} " * (points_row in self.fired_rows) + value

    def get_colour(self, row: int, column: int) -> QColor:
        intensity = float(np.clip(self._get_points(row, column) / self._max_points, 0, 1))
        return blend_colours(QColor("white"), self.view_model.colours[column - self.output_columns.start], intensity)

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        if role == Role.ToolTipRole:
            return format_tooltip(self.get_text(index.row(), index.column()))
        return None if role == Role.FontRole else super().data(index, role)

    def _get_points(self, row: int, column: int) -> float:
        return float(self.points[self.entries[row][0], column - self.output_columns.start])
