"""Figures of a decomposition step, in the style of Figures 1 and 2 of the paper."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from AnyQt.QtCore import QLineF, QPointF, QRectF, Qt
from AnyQt.QtGui import QBrush, QColor, QPainterPath, QPen
from AnyQt.QtWidgets import QGraphicsLineItem, QGraphicsPathItem

from ....engine.model.hierarchy import Concept
from ....engine.runtime.arrays import Floats
from ...summaries import format_count
from ..style import ALERT_COLOUR, DARK_TEXT, blend_colours, format_row_count, format_tooltip, get_ordinal_colours
from ..tables.rule_models import RuleModel
from .drawing import (
    BACKGROUND,
    HEADER_FILL,
    MUTED_COLOUR,
    BlockItem,
    Cell,
    center_item,
    create_table_item,
    create_text_item,
    create_titled_block,
)

if TYPE_CHECKING:  # widget discovery must not load Numba
    from ....engine.exploration.matrix import MatrixPreview

_MAX_FREE_COLUMNS = 4  # a larger free set is shown in one joined column
_MAX_TABLE_ROWS, _MAX_TABLE_COLUMNS = 24, 20
_NODE_RADIUS = 14
_MAX_CAPTION_LENGTH = 16  # characters
#: In characters. Longer labels do not fit in a node, so the values are numbered and a legend is added.
_MAX_LABEL_LENGTH = 4


def build_partition_figures(matrix: MatrixPreview, concept: Concept) -> tuple[BlockItem, BlockItem]:
    """Return the figures of the partition matrix and of its coloured incompatibility graph."""
    is_numbered = max(map(len, concept.values)) > _MAX_LABEL_LENGTH
    labels = [str(value + 1) if is_numbered else concept.values[value] for value in matrix.labels]
    palette = get_ordinal_colours(len(concept.values))
    colours = [
        palette[value] if is_observed else blend_colours(palette[value], BACKGROUND, 0.55)
        for value, is_observed in zip(matrix.labels, matrix.is_observed, strict=True)
    ]
    legend = ";  ".join(f"{value + 1} = {concept.values[value]}" for value in np.unique(matrix.labels) if is_numbered)
    table = _build_matrix_table(matrix, concept, labels, colours)
    has_merged_conflicts = bool(matrix.conflicts[matrix.labels[:, None] == matrix.labels].any())
    edge_notes = [
        "An edge joins columns that differ in a row.",
        "Dashed: the difference is taken for noise." * has_merged_conflicts,
    ]
    return (
        create_titled_block("Partition matrix", table, legend, *_get_matrix_notes(matrix)),
        create_titled_block(
            "Incompatibility graph", _build_incompatibility_graph(matrix, labels, colours), *edge_notes
        ),
    )


def build_rules_figure(title: str, model: RuleModel) -> BlockItem:
    """Return a figure of the table in `model`. As in the paper, a rule without support is shown as a dash."""
    columns = range(min(len(model.headers), _MAX_TABLE_COLUMNS))
    rows = [[Cell(model.headers[column].replace("\n", ": "), HEADER_FILL, is_bold=True) for column in columns]]
    for row in range(min(model.n_rows, _MAX_TABLE_ROWS)):
        rows.append([_build_rule_cell(model, row, column) for column in columns])
    is_truncated = model.n_rows > _MAX_TABLE_ROWS or len(model.headers) > _MAX_TABLE_COLUMNS
    return create_titled_block(
        title, create_table_item(rows), f"The start of a table of {model.n_rows:,} lines." if is_truncated else ""
    )


def _build_rule_cell(model: RuleModel, row: int, column: int) -> Cell:
    if column not in model.output_columns:
        return Cell(model.get_text(row, column))
    rules, concept = model.get_rules(row, column), model.view_model.concept
    if model.view_model.is_inferred(rules):
        return Cell("–", is_muted=True)
    return Cell(concept.values[concept.lookup.outputs[rules[0]]], model.get_colour(row, column))


def _build_matrix_table(matrix: MatrixPreview, concept: Concept, labels: list[str], colours: list[QColor]) -> BlockItem:
    is_collapsed = not 0 < len(matrix.free) <= _MAX_FREE_COLUMNS
    free_headers = [format_count(len(matrix.free), "other input")] if is_collapsed else matrix.free
    padding_cells = [Cell("", HEADER_FILL)] * (len(free_headers) - 1)
    rows = [
        [
            *padding_cells,
            Cell(name, HEADER_FILL, is_bold=True),
            *(Cell(values[slot], HEADER_FILL) for values in matrix.columns),
        ]
        for slot, name in enumerate(matrix.bound)
    ]
    tints = [blend_colours(colour, BACKGROUND, 0.6) for colour in colours]
    rows.append(
        [*(Cell(name, HEADER_FILL, is_bold=True) for name in free_headers), *[Cell("", HEADER_FILL)] * len(tints)]
    )
    for values, counts in zip(matrix.rows, matrix.counts, strict=True):
        tooltip_text = format_tooltip(*(f"{name}: {value}" for name, value in zip(matrix.free, values, strict=True)))
        header_cells = [
            Cell(text, HEADER_FILL, tooltip=tooltip_text)
            for text in ([", ".join(values) or "all rows"] if is_collapsed else values)
        ]
        rows.append([*header_cells, *(_build_matrix_cell(matrix, *cell) for cell in zip(counts, tints, strict=True))])
    tooltips = [format_tooltip(concept.values[value]) for value in matrix.labels]
    footer = [
        Cell(label, colour, True, tooltip=tooltip_text)
        for label, colour, tooltip_text in zip(labels, colours, tooltips, strict=True)
    ]
    rows.append([*padding_cells, Cell(concept.name, HEADER_FILL, is_bold=True), *footer])
    return create_table_item(rows, first_uniform_column=len(free_headers))


def _build_matrix_cell(matrix: MatrixPreview, counts: Floats, colour: QColor) -> Cell:
    """Return a cell with the majority class of `counts`, marked with * if other classes also occur."""
    present_classes = [label for label in np.argsort(-counts, kind="stable") if counts[label]]
    if not present_classes:
        return Cell("–", colour, is_muted=True, tooltip="No row has these values.")
    tooltip_text = format_tooltip(
        *(f"{matrix.classes[label]}: {format_row_count(counts[label])}" for label in present_classes[:10])
    )
    return Cell(matrix.classes[present_classes[0]] + "*" * (len(present_classes) > 1), colour, tooltip=tooltip_text)


def _get_matrix_notes(matrix: MatrixPreview) -> list[str]:
    n_rows, n_columns = len(matrix.rows), len(matrix.columns)
    notes = {
        f"The {n_rows} most informative of {matrix.n_rows:,} rows.": n_rows < matrix.n_rows,
        f"The {n_columns} fullest of {matrix.n_columns:,} columns.": n_columns < matrix.n_columns,
        "– is an unknown entry, which agrees with any.": not matrix.counts.any(2).all(),
        "* is the commonest of several classes.": ((matrix.counts > 0).sum(2) > 1).any(),
        "A pale value is inferred: its column is empty.": not matrix.is_observed.all(),
    }
    return [note for note, applies in notes.items() if applies]


def _build_incompatibility_graph(matrix: MatrixPreview, labels: list[str], colours: list[QColor]) -> BlockItem:
    """Draw the matrix columns as nodes on a circle, grouped by colour, with an edge for each conflict."""
    n_nodes, graph = len(labels), BlockItem()
    angles = 2 * math.pi * (np.argsort(np.argsort(matrix.labels, kind="stable")) + 0.5) / n_nodes
    directions = [QPointF(-math.sin(angle), -math.cos(angle)) for angle in angles]
    names = [", ".join(values) for values in matrix.columns]
    if len(matrix.bound) == 2 and max(map(len, names)) > _MAX_CAPTION_LENGTH:
        names = [",\n".join(values) for values in matrix.columns]
    radius = max(78, n_nodes * (10 if "\n" in names[0] else 7))
    points = [direction * radius for direction in directions]
    edges = np.argwhere(np.triu(matrix.conflicts))
    for first, second in edges:
        edge = QGraphicsLineItem(QLineF(points[first], points[second]), graph)
        if matrix.labels[first] == matrix.labels[second]:
            edge.setPen(QPen(ALERT_COLOUR, 1, Qt.PenStyle.DashLine))
        else:
            edge.setPen(QPen(MUTED_COLOUR, 1.3 if len(edges) < 60 else 0.5))
        edge.setToolTip(
            format_tooltip(
                names[first], names[second], f"differ in {format_row_count(matrix.conflicts[first, second])}"
            )
        )
    for point, direction, name, label, colour in zip(points, directions, names, labels, colours, strict=True):
        text, caption = create_text_item(label, is_bold=True), create_text_item(name, max_width=120)
        half_width = max(_NODE_RADIUS, text.boundingRect().width() / 2 + 4)
        outline = QPainterPath()
        outline.addEllipse(QRectF(-half_width, -_NODE_RADIUS, 2 * half_width, 2 * _NODE_RADIUS).translated(point))
        node = QGraphicsPathItem(outline, graph)
        node.setBrush(QBrush(colour))
        node.setPen(QPen(DARK_TEXT, 1.2))
        center_item(text, node, point)
        size = caption.boundingRect()
        x_offset = float(np.clip(2.5 * direction.x(), -1, 1)) * size.width() / 2
        y_offset = direction.y() * (_NODE_RADIUS + 7 + size.height() / 2)
        offset = QPointF(direction.x() * (half_width + 5) + x_offset, y_offset)
        center_item(caption, graph, point + offset)
    return graph.resize_to_children()
