"""Selection of a bound set, from the ranking or by checking inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from AnyQt.QtCore import QSignalBlocker, QSize, Qt, pyqtSignal
from AnyQt.QtWidgets import QHeaderView, QListWidget, QListWidgetItem, QTabWidget, QTreeWidget, QTreeWidgetItem

from ..style import format_tooltip

if TYPE_CHECKING:  # widget discovery must not load Numba
    from ....engine.exploration.state import RankedBoundSet

MAX_LISTED_CANDIDATES = 500
SUGGESTED = "suggested"


class BoundSetChooser(QTabWidget):
    """Two synchronized tabs that select `bound_set`: the ranked candidates and a check list of the inputs."""

    selection_changed = pyqtSignal()  # emitted only on user input

    def __init__(self) -> None:
        super().__init__()
        self.bound_set: tuple[str, ...] = ()
        self.candidates: Sequence[RankedBoundSet] = ()
        self.ranking = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True, columnCount=3)
        self.ranking.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.ranking.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.ranking.itemSelectionChanged.connect(self._on_candidate_selected)
        self.input_list = QListWidget(uniformItemSizes=True)
        self.input_list.itemChanged.connect(self._on_input_toggled)
        self.addTab(self.ranking, "Ranked")
        self.addTab(self.input_list, "By Hand")
        self.set_candidates((), (), True)

    def sizeHint(self) -> QSize:
        return QSize(310, 170)

    def set_candidates(self, inputs: Sequence[str], candidates: Sequence[RankedBoundSet], uses_colouring: bool) -> None:
        self.bound_set, self.candidates, self._uses_colouring = (), candidates[:MAX_LISTED_CANDIDATES], uses_colouring
        with QSignalBlocker(self.ranking), QSignalBlocker(self.input_list):
            self.ranking.clear()
            self.ranking.setHeaderLabels(self.get_header())
            benefit_description = "The share of the table's bits" if uses_colouring else "The number of expected errors"
            self.ranking.headerItem().setToolTip(2, f"{benefit_description} that the step saves.")
            for row in self.get_rows():
                item = QTreeWidgetItem(self.ranking, row)
                item.setToolTip(0, format_tooltip(row[0]))
                if row[2] == SUGGESTED:
                    item.setToolTip(2, "The default method finds a concept of these inputs.")
                for column in (1, 2):
                    item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            self.input_list.clear()
            for name in inputs:
                QListWidgetItem(name, self.input_list).setCheckState(Qt.CheckState.Unchecked)

    def get_header(self) -> list[str]:
        return ["Bound set", "Values", "Bits saved" if self._uses_colouring else "Errors saved"]

    def get_rows(self) -> list[list[str]]:
        benefit_format = ".0%" if self._uses_colouring else ",.1f"
        return [
            [", ".join(c.inputs), str(c.n_values), SUGGESTED if c.benefit is None else f"{c.benefit:z{benefit_format}}"]
            for c in self.candidates
        ]

    def select_bound_set(self, bound_set: Sequence[str]) -> None:
        """Select `bound_set` in both tabs without emitting `selection_changed`."""
        self.bound_set = tuple(bound_set)
        with QSignalBlocker(self.ranking), QSignalBlocker(self.input_list):
            self.ranking.clearSelection()
            for row, candidate in enumerate(self.candidates):
                if set(candidate.inputs) == set(bound_set):
                    self.ranking.setCurrentItem(self.ranking.topLevelItem(row))
            for item in self._get_input_items():
                item.setCheckState(Qt.CheckState.Checked if item.text() in bound_set else Qt.CheckState.Unchecked)

    def _get_input_items(self) -> list[QListWidgetItem]:
        return [self.input_list.item(row) for row in range(self.input_list.count())]

    def _on_candidate_selected(self) -> None:
        for item in self.ranking.selectedItems():
            self.select_bound_set(self.candidates[self.ranking.indexOfTopLevelItem(item)].inputs)
            self.selection_changed.emit()

    def _on_input_toggled(self) -> None:
        self.select_bound_set(
            [item.text() for item in self._get_input_items() if item.checkState() == Qt.CheckState.Checked]
        )
        self.selection_changed.emit()
