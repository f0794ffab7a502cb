"""The selector of the class or the numeric bound that a counterfactual must reach."""

from collections.abc import Callable

import numpy as np
from AnyQt.QtCore import pyqtSignal
from AnyQt.QtWidgets import QComboBox, QHBoxLayout, QLineEdit, QWidget

from ....engine.interpretation.whatif import Trace
from ....engine.model.hierarchy import Hierarchy
from ....engine.runtime.arrays import Flags, Floats
from .value_menu import parse_number

_BOUND_LABELS = ("at least", "at most")


class GoalPicker(QWidget):
    changed = pyqtSignal()  # emitted only on user input

    def __init__(self) -> None:
        super().__init__()
        self._hierarchy: Hierarchy | None = None
        self.choice_combo, self.value_edit = QComboBox(minimumContentsLength=6), QLineEdit()
        self.choice_combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.choice_combo.activated.connect(self.changed)
        self.value_edit.editingFinished.connect(self.changed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.choice_combo, 1)
        layout.addWidget(self.value_edit, 1)

    @property
    def text(self) -> str:
        return f"{self.choice_combo.currentText()} {self.value_edit.text()}".strip()

    def set_hierarchy(self, hierarchy: Hierarchy | None, choice: str, value_text: str) -> None:
        self._hierarchy, root = hierarchy, hierarchy.root if hierarchy else None
        is_regression = bool(hierarchy and hierarchy.gives_amounts)
        self.choice_combo.clear()
        self.choice_combo.addItems(_BOUND_LABELS if is_regression else ["another class", *root.values] if root else [])
        self.choice_combo.setCurrentIndex(max(self.choice_combo.findText(choice), 0))
        self.value_edit.setText(value_text * is_regression)
        self.value_edit.setPlaceholderText("2024-12-31" if hierarchy and hierarchy.has_date_target else "an amount")
        self.value_edit.setVisible(is_regression)

    def build_predicate(self, trace: Trace) -> Callable[[Floats], Flags] | None:
        """Return a vectorized test of whether predictions reach the goal, or None if the bound is not valid."""
        assert self._hierarchy is not None
        index = self.choice_combo.currentIndex()
        if not self._hierarchy.gives_amounts:
            return lambda classes: classes == index - 1 if index else classes != trace.outcome
        bound = parse_number(self.value_edit.text(), self._hierarchy.has_date_target)
        return None if np.isnan(bound) else lambda predictions: predictions <= bound if index else predictions >= bound
