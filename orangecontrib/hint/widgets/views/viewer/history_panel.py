"""The list of the user's edits, with undo and redo."""

from collections.abc import Collection

from AnyQt.QtCore import Qt, pyqtSignal
from AnyQt.QtGui import QKeySequence
from AnyQt.QtWidgets import QHBoxLayout, QListWidget, QListWidgetItem, QPushButton, QShortcut, QVBoxLayout, QWidget

from ....engine.editing.edits import Edit
from ...controls import create_plain_text_label


class HistoryPanel(QWidget):
    """The Edits tab, with an undo stack of snapshots of `edits`, so that removals can be undone too.

    Edits loaded from a saved workflow are undone one at a time.
    """

    changed = pyqtSignal()

    def __init__(self, edits: list[Edit], window: QWidget) -> None:
        super().__init__()
        self._states = [edits[:length] for length in range(len(edits) + 1)]
        self._position = len(edits)
        self.descriptions: list[str] = []
        hint = create_plain_text_label(
            "Double-click a concept to rename it. To correct rules, select them in its table. "
            "Restructure groups and moves its inputs. "
            "To edit points, double-click a bar or a knot."
        )
        self.list = QListWidget(wordWrap=True, alternatingRowColors=True, spacing=3, minimumHeight=70)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.itemSelectionChanged.connect(self._enable_buttons)
        self.undo_button = QPushButton("Undo", autoDefault=False, clicked=lambda: self._move_position(-1))
        self.redo_button = QPushButton("Redo", autoDefault=False, clicked=lambda: self._move_position(1))
        self.remove_button = QPushButton("Remove", autoDefault=False, clicked=self._remove_selected)
        QShortcut(QKeySequence.StandardKey.Undo, window, activated=self.undo_button.click)
        QShortcut(QKeySequence.StandardKey.Redo, window, activated=self.redo_button.click)
        buttons = QHBoxLayout()
        for button in (self.undo_button, self.redo_button, self.remove_button):
            buttons.addWidget(button)
        layout = QVBoxLayout(self)
        layout.addWidget(hint)
        layout.addWidget(self.list)
        layout.addLayout(buttons)

    @property
    def edits(self) -> list[Edit]:
        return self._states[self._position]

    def add_edit(self, edit: Edit | None) -> None:
        if edit is not None:
            self._push_state([*self.edits, edit])

    def show_edits(self, unused_indices: Collection[int]) -> None:
        """List the edits, and grey out those at `unused_indices`, which do not apply to the current hierarchy."""
        self.list.clear()
        self.descriptions = [
            "Does not fit now: " * (i in unused_indices) + edit["text"] for i, edit in enumerate(self.edits)
        ]
        for position, description in enumerate(self.descriptions):
            item = QListWidgetItem(description, self.list)
            if position in unused_indices:
                item.setForeground(self.palette().placeholderText())
        self.list.scrollToBottom()
        self._enable_buttons()

    def _enable_buttons(self) -> None:
        self.undo_button.setEnabled(self._position > 0)
        self.redo_button.setEnabled(self._position < len(self._states) - 1)
        self.remove_button.setEnabled(bool(self.list.selectedItems()))

    def _push_state(self, edits: list[Edit]) -> None:
        """Make `edits` the current state and discard the redo states."""
        self._states[self._position + 1 :] = [edits]
        self._move_position(1)

    def _move_position(self, offset: int) -> None:
        self._position += offset
        self.changed.emit()

    def _remove_selected(self) -> None:
        removed = {index.row() for index in self.list.selectedIndexes()}
        self._push_state([edit for position, edit in enumerate(self.edits) if position not in removed])
