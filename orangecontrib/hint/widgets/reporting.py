"""Report helpers that escape user text, which Orange's own helpers interpret as HTML."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape

from AnyQt.QtCore import QBuffer
from AnyQt.QtGui import QImage, QPainter
from AnyQt.QtWidgets import QGraphicsScene
from Orange.data import Table
from Orange.widgets.report import describe_data_brief

#: Tables in a report are truncated to this many rows.
MAX_REPORT_ROWS = 200
_PIXELS_PER_POINT, _MAX_PIXELS = 2, 16_000_000


class PlainTextReport:
    """A widget mixin whose methods each add a report section. An empty `title` adds no heading."""

    report_items: Callable[..., None]
    report_raw: Callable[..., None]

    def report_key_values(self, title: str, pairs: Iterable[tuple[str, object]]) -> None:
        """Add the (label, value) `pairs`, omitting those whose value is None."""
        items = [(escape(label), escape(str(value))) for label, value in pairs if value is not None]
        self.report_items(escape(title), items)

    def report_text(self, title: str, text: str) -> None:
        """Add `text`, preserving its line breaks and indentation."""
        self.report_raw(escape(title), f'<p style="white-space: pre-wrap">{escape(text)}</p>')

    def report_rows(self, title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        html_rows = [_format_html_row("th", header), *(_format_html_row("td", row) for row in rows[:MAX_REPORT_ROWS])]
        truncation_note = f"<p>and {len(rows) - MAX_REPORT_ROWS:,} more</p>" if len(rows) > MAX_REPORT_ROWS else ""
        self.report_raw(escape(title), f"<table>{''.join(html_rows)}</table>{truncation_note}")

    def report_scene(self, scene: QGraphicsScene) -> None:
        """Add `scene` as an image that shrinks to the page width. Orange's `report_plot` would clip it."""
        size = scene.sceneRect().size()
        scale = min(_PIXELS_PER_POINT, (_MAX_PIXELS / (size.width() * size.height())) ** 0.5)
        image, buffer = QImage((size * scale).toSize(), QImage.Format.Format_RGB32), QBuffer()
        image.fill(scene.backgroundBrush().color())
        painter = QPainter(image)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scene.render(painter)
        painter.end()
        image.save(buffer, "PNG")
        source = f"data:image/png;base64,{b64encode(bytes(buffer.data())).decode()}"
        self.report_raw("", f'<img style="width: {size.width():.0f}px; max-width: 100%" src="{source}"/>')

    def report_data_summary(self, title: str, data: Table | None) -> None:
        if data is not None:
            items = describe_data_brief(data).items()
            self.report_key_values(title, [("Name", data.name), *(item for item in items if item[1] is not False)])


def _format_html_row(tag: str, cells: Sequence[object]) -> str:
    style = "text-align: left; vertical-align: top; white-space: normal"  # Orange's cells do not wrap
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(str(cell))}</{tag}>' for cell in cells) + "</tr>"
