"""A tree view of a hierarchy, for the widgets that produce one."""

from textwrap import shorten

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from ...engine.drawing.outline import get_badge
from ...engine.interpretation.structure_summary import format_gain, summarize_structure
from ...engine.interpretation.sums.distributions import sort_inputs_by_deviation
from ...engine.model.hierarchy import Concept, Hierarchy
from ..controls import create_plain_text_label
from ..summaries import describe_size
from .style import format_tooltip


class Outline(QWidget):
    """A summary of a hierarchy's structure and size, a tree of its concepts and their inputs, and its notes."""

    def __init__(self, placeholder: str) -> None:
        super().__init__()
        self._placeholder = placeholder
        self.heading, self.notes = create_plain_text_label(), create_plain_text_label()
        self.tree = QTreeWidget(selectionMode=QTreeWidget.NoSelection, uniformRowHeights=True, indentation=16)
        self.tree.setHeaderLabels(["Concept or feature", "Values", "Rules", "Saves"])
        self.tree.headerItem().setToolTip(
            3, "How much of the error a concept removes, on rows that were not learned from"
        )
        self.tree.header().setSectionResizeMode(QHeaderView.ResizeToContents)
        self.tree.header().setSectionResizeMode(0, QHeaderView.Stretch)
        self.tree.header().setStretchLastSection(False)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.heading, self.tree, self.notes):
            layout.addWidget(widget)
        self.show_hierarchy(None)

    def show_hierarchy(self, hierarchy: Hierarchy | None, prefix: str = "") -> None:
        self.tree.clear()
        self.heading.setText(
            self._placeholder
            if hierarchy is None
            else f"{prefix}{summarize_structure(hierarchy)}\n{describe_size(hierarchy)}"
        )
        self.notes.setText("" if hierarchy is None else _format_notes(hierarchy))
        self.notes.setVisible(bool(self.notes.text()))
        if hierarchy is not None:
            self._populate_tree(hierarchy)

    def _populate_tree(self, hierarchy: Hierarchy) -> None:
        visited = set()
        stack = [(self.tree.invisibleRootItem(), name) for name in reversed(hierarchy.outputs)]
        while stack:
            parent, name = stack.pop()
            node = hierarchy[name]
            item = QTreeWidgetItem(
                parent, [f"{name} (see above)" if name in visited else name, get_badge(hierarchy, name)]
            )
            item.setToolTip(0, format_tooltip(name))
            if isinstance(node, Concept) and name not in visited:
                visited.add(name)
                item.setText(2, f"{node.table.n_rules:,}")
                item.setText(3, "" if node.gain is None else format_gain(node.gain))
                stack.extend((item, node.inputs[slot]) for slot in reversed(sort_inputs_by_deviation(hierarchy, node)))
            for column in (1, 2, 3):
                item.setTextAlignment(column, Qt.AlignRight | Qt.AlignVCenter)
        self.tree.setColumnHidden(3, all(concept.gain is None for concept in hierarchy.concepts))
        self.tree.expandAll()


def _format_notes(hierarchy: Hierarchy) -> str:
    unused_notes = (
        [shorten(f"Not used: {', '.join(hierarchy.dropped)}", 160, placeholder=" …")] if hierarchy.dropped else []
    )
    return "\n".join([*unused_notes, *hierarchy.notes])
