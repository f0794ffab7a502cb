"""Tree layout of a hierarchy's diagram.

The outputs are on the left and each concept's inputs to its right, so long names and many features only add height.
A node with several parents is drawn once per parent and expanded only at its shallowest occurrence, so no edges cross.
"""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import count

from ..interpretation.sums.distributions import sort_inputs_by_deviation
from ..model.hierarchy import Concept, Hierarchy
from .outline import get_badge

FONT_SIZE, LINE_HEIGHT, PADDING = 12, 16, 6
CAPTION_WIDTH = 30  # characters
_NAME_WIDTH = 21
_MAX_EXPANDED_ROWS, _MAX_OVERVIEW_ROWS = 36, 12
_EDGE_LENGTH, _SINGLE_EDGE_LENGTH, _GAP, _MARGIN = 58, 32, 8, 14


@dataclass(eq=False)
class NodeBox:
    """One occurrence of a node in the diagram, with its text and its geometry in pixels."""

    name: str
    lines: list[str]  # the name, wrapped
    caption: str
    is_concept: bool
    parent: NodeBox | None
    slot: int  # index among the parent's inputs
    depth: int
    badge_text: str = ""  # drawn after the name
    note: str = ""  # drawn under the caption, such as the concept's gain
    is_sum: bool = False
    is_shared: bool = False  # the node has several parents
    is_duplicate: bool = False  # another box is the node's first occurrence, and shows its inputs
    children: list[NodeBox] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0
    width: float = 0.0
    height: float = 0.0

    @property
    def baseline(self) -> float:
        """The y coordinate of the first line's text baseline."""
        return self.y + PADDING * (1 + self.is_concept) / 2 + FONT_SIZE

    @property
    def annotations(self) -> list[tuple[float, str]]:
        """(baseline, text) of the caption and the note, omitting empty ones."""
        texts = filter(None, (self.caption, self.note))
        return [(self.baseline + line * LINE_HEIGHT, text) for line, text in enumerate(texts, len(self.lines))]

    def get_polygon_points(self) -> list[tuple[float, float]]:
        """Return the vertices of a sum's box, which has chamfered corners where a table's are rounded."""
        left, top, right, bottom = self.x, self.y, self.x + self.width, self.y + self.height
        upper_points = [(left, top + PADDING), (left + PADDING, top), (right - PADDING, top), (right, top + PADDING)]
        return upper_points + [(x, top + bottom - y) for x, y in reversed(upper_points)]

    def get_edge_style(self, weight: float) -> tuple[float, str]:
        """Return the width and label of the parent edge. It has no label for an only child or a NaN `weight`."""
        assert self.parent is not None
        has_weight = len(self.parent.children) > 1 and not math.isnan(weight)
        return (1 + weight / 25, f"{weight:.0f}%") if has_weight else (2.0, "")

    def get_edge_points(self) -> list[tuple[float, float]]:
        """Return the four control points of the parent edge's Bézier curve, then the end of its horizontal segment."""
        assert self.parent is not None
        x = self.parent.x + self.parent.width
        start, end = (box.y + box.height / 2 for box in (self.parent, self))
        return [(x, start), (x + 22, start), (x + 10, end), (x + 30, end), (self.x, end)]


@dataclass(frozen=True)
class Layout:
    boxes: list[NodeBox]  # parents first
    width: float
    height: float


def compute_layout(
    hierarchy: Hierarchy,
    get_caption: Callable[[str], str],
    collapsed: Collection[str] = (),
    measure_text: Callable[[str, bool], float] = lambda text, is_bold: (0.58 + 0.08 * is_bold) * FONT_SIZE * len(text),
    format_badge: Callable[[str], str] = " /{}".format,
    get_note: Callable[[str], str] = lambda name: "",
) -> Layout:
    """Compute the size and position of every box, omitting the inputs of `collapsed` concepts.

    `get_caption` and `get_note` map a node's name to the lines under it. `measure_text(text, is_bold)` returns a width
    in pixels.
    """
    boxes = _build_node_boxes(hierarchy, get_caption, collapsed)
    subtree_heights: dict[NodeBox, float] = {}
    for box in reversed(boxes):
        box.badge_text = format_badge(get_badge(hierarchy, box.name))
        box.note = get_note(box.name)
        *widths, last_width = (measure_text(line, box.is_concept) for line in box.lines)
        text_width = max(
            *widths,
            last_width + measure_text(box.badge_text, False),
            measure_text(box.caption, False),
            measure_text(box.note, False),
        )
        box.width = text_width + PADDING * (2 + box.is_concept)
        line_count = len(box.lines) + bool(box.caption) + bool(box.note)
        box.height = line_count * LINE_HEIGHT + PADDING * (1 + box.is_concept)
        subtree_heights[box] = max(box.height + _GAP, sum(subtree_heights[child] for child in box.children))
    tops: dict[NodeBox, float] = {}

    def stack_boxes(siblings: list[NodeBox], x: float, top: float) -> None:
        for box in siblings:
            box.x, tops[box] = x, top
            top += subtree_heights[box]

    outputs = [box for box in boxes if box.parent is None]
    stack_boxes(outputs, _MARGIN, _MARGIN)
    for box in boxes:
        free_height = subtree_heights[box] - sum(subtree_heights[child] for child in box.children)
        edge_length = _EDGE_LENGTH if len(box.children) > 1 else _SINGLE_EDGE_LENGTH
        stack_boxes(box.children, box.x + box.width + edge_length, tops[box] + free_height / 2)
    for box in reversed(boxes):
        child_centers = [child.y + child.height / 2 for child in box.children[:1] + box.children[-1:]]
        center = sum(child_centers) / 2 if child_centers else tops[box] + subtree_heights[box] / 2
        box.y = min(
            max(center - box.height / 2, tops[box] + _GAP / 2), tops[box] + subtree_heights[box] - box.height - _GAP / 2
        )
    width = max((box.x + box.width for box in boxes), default=0.0) + _MARGIN
    return Layout(boxes, width, sum(subtree_heights[box] for box in outputs) + 2 * _MARGIN)


def get_default_collapsed(hierarchy: Hierarchy) -> set[str]:
    """Return the concepts to collapse so that a large hierarchy opens on its top levels; empty for a small one."""
    boxes = _build_node_boxes(hierarchy, lambda _: "", ())

    def count_rows(depth: int) -> int:
        return sum(box.depth == depth or (box.depth < depth and not box.children) for box in boxes)

    if not boxes or count_rows(boxes[-1].depth) <= _MAX_EXPANDED_ROWS:
        return set()
    overflow_depth = next(depth for depth in count() if count_rows(depth) > _MAX_OVERVIEW_ROWS)
    return {box.name for box in boxes if box.children and box.depth >= max(overflow_depth - 1, 1)}


def _build_node_boxes(
    hierarchy: Hierarchy, get_caption: Callable[[str], str], collapsed: Collection[str]
) -> list[NodeBox]:
    """Return the boxes in breadth-first order, without geometry."""
    use_counts = Counter(name for concept in hierarchy.concepts for name in concept.inputs)

    def make_box(name: str, parent: NodeBox | None, slot: int) -> NodeBox:
        node, caption = hierarchy[name], " ".join(get_caption(name).split())
        lines = textwrap.wrap(name, _NAME_WIDTH) or [""]  # never truncated, which could drop a negation
        depth = parent.depth + 1 if parent else 0
        box = NodeBox(
            name, lines, caption, isinstance(node, Concept), parent, slot, depth, is_shared=use_counts[name] > 1
        )
        box.is_sum = isinstance(node, Concept) and node.kind == "sum"
        return box

    boxes, visited = [make_box(name, None, slot) for slot, name in enumerate(hierarchy.outputs)], set()
    for box in boxes:  # breadth-first: children are appended during the iteration
        node = hierarchy[box.name]
        box.is_duplicate = box.name in visited
        if isinstance(node, Concept) and not box.is_duplicate and box.name not in collapsed:
            box.children = [
                make_box(node.inputs[slot], box, slot) for slot in sort_inputs_by_deviation(hierarchy, node)
            ]
            boxes += box.children
        visited.add(box.name)
    return boxes
