"""SVG diagram of a hierarchy, for notebooks."""

import textwrap
from collections.abc import Iterator
from html import escape

from ..interpretation.formulas.descriptions import make_describer
from ..interpretation.structure_summary import format_gain_note
from ..interpretation.sums.distributions import sort_inputs_by_deviation
from ..interpretation.sums.formatting import describe_sum, format_term
from ..interpretation.sums.notation import get_notation
from ..interpretation.weights import compute_display_weights
from ..model.hierarchy import Hierarchy
from .layout import CAPTION_WIDTH, FONT_SIZE, LINE_HEIGHT, PADDING, NodeBox, compute_layout
from .outline import format_badge

_NOTE_WIDTH, _MAX_NOTE_LINES = 460, 4
_POINTS_WIDTH = 720


def to_svg(hierarchy: Hierarchy) -> str:
    """Render `hierarchy` as SVG, with a white background so that it is legible in dark themes."""
    describe_node = make_describer(hierarchy)

    def get_caption(name: str) -> str:
        return description.format_caption(name, CAPTION_WIDTH) if (description := describe_node(name)) else ""

    weights = {concept.name: compute_display_weights(hierarchy, concept) for concept in hierarchy.concepts}
    layout = compute_layout(
        hierarchy, get_caption, format_badge=format_badge, get_note=lambda name: format_gain_note(hierarchy[name])
    )
    notes = [*hierarchy.notes, *([f"Not used: {', '.join(hierarchy.dropped)}"] if hierarchy.dropped else [])]
    width = max(layout.width, _NOTE_WIDTH * bool(notes), _POINTS_WIDTH * bool(hierarchy.sums))
    lines = list(_iter_points_lines(hierarchy, int(width / 7.5)))
    lines += [line for note in notes for line in textwrap.wrap(note, int(width / 7.5), max_lines=_MAX_NOTE_LINES)]
    height = layout.height + len(lines) * LINE_HEIGHT
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="sans-serif" font-size="{FONT_SIZE}">',
        f'<rect width="{width:.0f}" height="{height:.0f}" fill="white"/>',
    ]
    for box in layout.boxes:
        if box.parent:
            elements += _render_edge(box, *box.get_edge_style(weights[box.parent.name][box.slot]))
        elements += _render_node(box)
    for index, line in enumerate(lines):
        elements.append(_render_text(2 * PADDING, layout.height + index * LINE_HEIGHT + 4, line, 'fill="#555"'))
    return "\n".join([*elements, "</svg>"])


def _iter_points_lines(hierarchy: Hierarchy, width: int) -> Iterator[str]:
    """Yield the lines under the diagram that list each sum's points, wrapped to `width` characters."""
    notation = get_notation(hierarchy)
    for concept in reversed(hierarchy.sums):
        if text := describe_sum(hierarchy, concept):
            yield from textwrap.wrap(f"{concept.name}: {text}", width, subsequent_indent=" " * 8)
        for slot in sort_inputs_by_deviation(hierarchy, concept):
            name = concept.inputs[slot]
            if text := format_term(hierarchy[name], concept.sum.terms[slot], notation):
                yield from textwrap.wrap(f"    {name} — {text}", width, subsequent_indent=" " * 8)


def _render_edge(box: NodeBox, width: float, label: str) -> Iterator[str]:
    path = "M {} C {} {} {} L {}".format(*(f"{x:.1f},{y:.1f}" for x, y in box.get_edge_points()))
    yield f'<path d="{path}" fill="none" stroke="#9aa4ad" stroke-width="{width:.1f}"/>'
    if label:
        yield _render_text(box.x - 3, box.y + box.height / 2 - 4, label, 'fill="#555" font-size="10" text-anchor="end"')


def _render_node(box: NodeBox) -> Iterator[str]:
    dashes = ' stroke-dasharray="4 2"' if box.is_shared else ""
    if box.is_sum:
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in box.get_polygon_points())
        yield f'<polygon points="{corners}" fill="#fbe8c8" stroke="#7b8792"{dashes}/>'
    else:
        yield (
            f'<rect x="{box.x:.1f}" y="{box.y:.1f}" width="{box.width:.1f}" height="{box.height:.1f}" '
            f'rx="{6 * box.is_concept}" fill="{"#dcebf8" if box.is_concept else "#f5f5f5"}" stroke="#7b8792"{dashes}/>'
        )
    badge_markup = f'<tspan font-weight="normal" fill="#555">{box.badge_text}</tspan>'
    for index, line in enumerate(box.lines):
        y, is_last = box.baseline + index * LINE_HEIGHT, index == len(box.lines) - 1
        yield _render_text(box.x + PADDING, y, line, 'font-weight="bold"' * box.is_concept, badge_markup * is_last)
    for y, text in box.annotations:
        yield _render_text(box.x + PADDING, y, text, 'fill="#444"')


def _render_text(x: float, y: float, text: str, attributes: str, markup: str = "") -> str:
    # XML forbids most control characters.
    printable = "".join(character if character.isprintable() else " " for character in text)
    return f'<text x="{x:.1f}" y="{y:.1f}" xml:space="preserve" {attributes}>{escape(printable)}{markup}</text>'
