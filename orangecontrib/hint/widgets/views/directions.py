"""The editor for the monotonic constraint (direction) of each input."""

from collections.abc import Iterable, Mapping

from AnyQt.QtCore import QSize, pyqtSignal
from AnyQt.QtWidgets import QHBoxLayout, QHeaderView, QPushButton, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget
from Orange.data import Table, Variable

from ...analysis.directions import suggest_directions
from ..controls import create_plain_text_label
from .style import format_tooltip

DIRECTION_LABELS = {1: "↑ raises", -1: "↓ lowers", 0: ""}
_MAX_LISTED_VALUES = 8  # a longer value order is elided


class DirectionList(QWidget):
    # Emitted on user input, with the direction (1, -1, or 0 for none) of each affected input by name.
    changed = pyqtSignal(dict)

    def __init__(self) -> None:
        super().__init__()
        self._data: Table | None = None
        self.heading = create_plain_text_label()
        self.list = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True, alternatingRowColors=True)
        self.list.setHeaderLabels(["Input", "Direction", "Going through"])
        self.list.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        buttons, self.buttons = QHBoxLayout(), {}
        for label, tooltip, action in (
            (
                "Raises",
                "Later values of the selected inputs never lower the target.",
                lambda: self._assign_direction(1),
            ),
            (
                "Lowers",
                "Later values of the selected inputs never raise the target.",
                lambda: self._assign_direction(-1),
            ),
            ("None", "The selected inputs may move the target either way.", lambda: self._assign_direction(0)),
            ("All Raise", "Every input is listed from worst to best.", lambda: self._assign_direction(1, to_all=True)),
            ("Suggest", "Take the directions that the data clearly shows.", self._apply_suggested_directions),
        ):
            button = self.buttons[label] = QPushButton(label, toolTip=tooltip, autoDefault=False)
            button.clicked.connect(action)
            buttons.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addWidget(self.heading)
        layout.addWidget(self.list)
        layout.addLayout(buttons)
        self.list.itemSelectionChanged.connect(self._enable_buttons)
        self.show_inputs(None, {})

    def sizeHint(self) -> QSize:
        return QSize(400, 300)

    def show_inputs(self, data: Table | None, directions: Mapping[str, int]) -> None:
        self._data = data
        self.list.clear()
        if data is None:
            self.heading.setText("Connect data to say in which direction each input moves the target.")
        else:
            self.heading.setText(
                "The model never goes against a direction. "
                f"The target rises through: {_format_value_order(data.domain.class_var)}. "
                "If an order is wrong, change it in Edit Domain."
            )
            for variable in data.domain.attributes:
                item = QTreeWidgetItem(
                    [variable.name, DIRECTION_LABELS[directions.get(variable.name, 0)], _format_value_order(variable)]
                )
                for column in (0, 2):
                    item.setToolTip(column, format_tooltip(item.text(column)))
                self.list.addTopLevelItem(item)
        self._enable_buttons()

    def _get_items(self) -> list[QTreeWidgetItem]:
        return [self.list.topLevelItem(row) for row in range(self.list.topLevelItemCount())]

    def _enable_buttons(self) -> None:
        for label, button in self.buttons.items():
            applies_to_all = label in ("All Raise", "Suggest")
            button.setEnabled(bool(self.list.topLevelItemCount() if applies_to_all else self.list.selectedItems()))

    def _assign_direction(self, direction: int, to_all: bool = False) -> None:
        self._update_directions(
            (item, direction) for item in (self._get_items() if to_all else self.list.selectedItems())
        )

    def _apply_suggested_directions(self) -> None:
        suggested = suggest_directions(self._data)
        self._update_directions((item, suggested.get(item.text(0), 0)) for item in self._get_items())

    def _update_directions(self, assignments: Iterable[tuple[QTreeWidgetItem, int]]) -> None:
        directions = {}
        for item, direction in assignments:
            item.setText(1, DIRECTION_LABELS[direction])
            directions[item.text(0)] = direction
        self.changed.emit(directions)


def _format_value_order(variable: Variable) -> str:
    if not variable.is_discrete:
        return "earlier → later" if variable.is_time else "smaller → larger"
    values = variable.values
    return " → ".join(
        values if len(values) <= _MAX_LISTED_VALUES else (*values[: _MAX_LISTED_VALUES - 1], "…", values[-1])
    )
