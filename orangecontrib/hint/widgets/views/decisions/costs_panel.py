"""Controls for a decision threshold or misclassification costs, with the resulting errors on the data."""

from itertools import permutations
from typing import Any

import numpy as np
from AnyQt.QtCore import QSignalBlocker, Qt, pyqtSignal
from AnyQt.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QHeaderView,
    QRadioButton,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....analysis.decisions import format_decision_summary
from ....analysis.usage import EditResult
from ....engine.interpretation.decisions import DecisionSettings, apply_decision_settings, find_minority_class
from ....engine.model.costs import convert_costs_to_threshold
from ....engine.model.hierarchy import Hierarchy
from ...controls import create_plain_text_label
from ...task import TaskRunner, format_error

_MODE_LABELS = {"likeliest": "The likeliest class", "threshold": "By a threshold", "costs": "By the cost of each error"}
_MAX_CLASSES = 12  # the table has n * (n - 1) costs, too many to enter for more classes
_MAX_VISIBLE_ROWS = 6


class CostsPanel(QWidget):
    """The Costs tab. While `decision_settings` is empty, the controls show the costs stored in the model."""

    changed = pyqtSignal()

    def __init__(self, decision_settings: DecisionSettings) -> None:
        super().__init__()
        self.decision_settings = decision_settings
        self._classes: tuple[str, ...] = ()
        self.heading, self.summary, self.runner = create_plain_text_label(), create_plain_text_label(), TaskRunner(self)
        self.runner.done.connect(self.summary.setText)
        self.runner.failed.connect(lambda error: self.summary.setText(format_error(error)))
        self.mode_buttons = {mode: QRadioButton(label, clicked=self._on_change) for mode, label in _MODE_LABELS.items()}
        self._button_group = QButtonGroup(self)
        for button in self.mode_buttons.values():
            self._button_group.addButton(button)
        self.target_combo = QComboBox(minimumWidth=60, activated=self._on_change)
        self.threshold_spin = _create_spin_box(0.01, 99.99, suffix="%")
        self.threshold_spin.valueChanged.connect(self._on_change)
        self.cost_fields: dict[tuple[str, str], QDoubleSpinBox] = {}
        self.cost_table = QTableWidget(0, 3, selectionMode=QTableWidget.SelectionMode.NoSelection)
        self.cost_table.setHorizontalHeaderLabels(["Actual", "Predicted", "Cost"])
        self.cost_table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.cost_table.verticalHeader().hide()
        self.threshold_row = QWidget()
        row, layout = QHBoxLayout(self.threshold_row), QVBoxLayout(self)
        row.setContentsMargins(20, 0, 0, 0)
        for widget, stretch in ((self.target_combo, 1), (create_plain_text_label("from"), 0), (self.threshold_spin, 0)):
            row.addWidget(widget, stretch)
        by_probability, by_threshold, by_costs = self.mode_buttons.values()
        for widget in (
            self.heading,
            by_probability,
            by_threshold,
            self.threshold_row,
            by_costs,
            self.cost_table,
            self.summary,
        ):
            layout.addWidget(widget)
        layout.addStretch(1)
        self.set_hierarchy(None)

    def set_hierarchy(self, hierarchy: Hierarchy | None) -> None:
        """Configure the controls for `hierarchy`, which must not have `decision_settings` applied yet."""
        root = hierarchy.root if hierarchy and not hierarchy.gives_amounts else None
        self._classes = classes = root.values if root else ()
        supports_costs = 2 <= len(classes) <= _MAX_CLASSES
        for widget in (self.mode_buttons["likeliest"], self.mode_buttons["costs"], self.cost_table):
            widget.setVisible(supports_costs)
        for widget in (self.mode_buttons["threshold"], self.threshold_row):
            widget.setVisible(len(classes) == 2)
        self.heading.setText("Predict:" if supports_costs else f"Costs are for a model of 2 to {_MAX_CLASSES} classes.")
        if hierarchy and supports_costs:
            self._populate_controls(apply_decision_settings(hierarchy, self.decision_settings))

    def show_outcome(self, outcome: EditResult | None) -> None:
        """Compute the error summary for `outcome` in the background and display it."""
        self.runner.cancel_task()
        self.summary.setText("Connect Data to see the errors that this leads to." if self._classes else "")
        if outcome and self._classes and (usage := outcome.usage):
            uses_costs = self.mode_buttons["costs"].isChecked()
            self.runner.start_task(lambda _: format_decision_summary(outcome.hierarchy, usage, uses_costs))

    def _populate_controls(self, hierarchy: Hierarchy) -> None:
        classes, costs, settings = self._classes, hierarchy.costs, self.decision_settings
        has_target = settings.get("target") in classes
        target = classes.index(settings["target"]) if has_target else find_minority_class(hierarchy)
        mode = (
            "likeliest"
            if costs is None
            else "threshold"
            if len(classes) == 2 and np.isclose(costs.sum(), 1)
            else "costs"
        )
        checked_mode = settings["way"] if has_target and costs is not None and len(classes) == 2 else mode
        self.mode_buttons[checked_mode].setChecked(True)
        self.target_combo.clear()
        self.target_combo.addItems(classes)
        self.target_combo.setCurrentIndex(target)
        with QSignalBlocker(self.threshold_spin):
            model_threshold = convert_costs_to_threshold(costs, target) if len(classes) == 2 else 0.5
            self.threshold_spin.setValue(100 * (settings["threshold"] if has_target else model_threshold))
        user_costs = {(actual, predicted): cost for actual, predicted, cost in settings.get("costs", ())}
        pairs, self.cost_fields = list(permutations(range(len(classes)), 2)), {}
        self.cost_table.setRowCount(len(pairs))
        for row, (actual, predicted) in enumerate(pairs):
            labels = classes[actual], classes[predicted]
            for column, label in enumerate(labels):
                self.cost_table.setItem(row, column, item := QTableWidgetItem(label))
                item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            self.cost_fields[labels] = field = _create_spin_box(0.01, 1e9, frame=False)
            model_cost = (
                costs[actual, predicted] - costs[actual, actual] if costs is not None and mode == "costs" else 1
            )
            field.setValue(user_costs.get(labels, model_cost))
            field.valueChanged.connect(self._on_change)
            self.cost_table.setCellWidget(row, 2, field)
        rows_height = min(len(pairs), _MAX_VISIBLE_ROWS) * self.cost_table.rowHeight(0)
        self.cost_table.setFixedHeight(self.cost_table.horizontalHeader().sizeHint().height() + rows_height + 4)
        self._update_enabled_state()

    def _update_enabled_state(self) -> None:
        self.threshold_row.setEnabled(self.mode_buttons["threshold"].isChecked())
        self.cost_table.setEnabled(self.mode_buttons["costs"].isChecked())

    def _on_change(self) -> None:
        self.decision_settings = {
            "way": next(mode for mode, button in self.mode_buttons.items() if button.isChecked()),
            "target": self.target_combo.currentText(),
            "threshold": self.threshold_spin.value() / 100,
            "costs": [[*labels, field.value()] for labels, field in self.cost_fields.items()],
        }
        self._update_enabled_state()
        self.changed.emit()


def _create_spin_box(minimum: float, maximum: float, **options: Any) -> QDoubleSpinBox:
    return QDoubleSpinBox(minimum=minimum, maximum=maximum, keyboardTracking=False, **options)
