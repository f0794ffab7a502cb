"""The list of concepts that the user has accepted."""

from collections.abc import Mapping, Sequence

from AnyQt.QtCore import QSize, Qt, pyqtSignal
from AnyQt.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy

from ..style import format_tooltip


class AcceptedConceptList(QListWidget):
    concept_selected = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self._names: list[str] = []
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemSelectionChanged.connect(self._on_selection_changed)

    def sizeHint(self) -> QSize:
        return QSize(200, 5 * self.fontMetrics().height())

    def set_groups(self, groups: Sequence[tuple[str, Sequence[str]]], skip_reasons: Mapping[str, str]) -> None:
        """List the (name, inputs) pairs of `groups`. Those named in `skip_reasons` are disabled."""
        self.clear()
        self._names = [name for name, _ in groups]
        for name, inputs in groups:
            item = QListWidgetItem(f"{name} ← {', '.join(inputs)}", self)
            item.setToolTip(format_tooltip(item.text(), skip_reasons.get(name, "Click to see its step again.")))
            if name in skip_reasons:
                item.setFlags(Qt.ItemFlag.NoItemFlags)
        self.scrollToBottom()

    def select_concept(self, name: str) -> None:
        self.setCurrentRow(self._names.index(name))

    def _on_selection_changed(self) -> None:
        for item in self.selectedItems():
            self.concept_selected.emit(self._names[self.row(item)])
