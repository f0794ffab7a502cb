"""Offline F1 help: the Markdown pages of doc/, rendered to HTML on the first request."""

import re
import shutil
from collections.abc import Iterator
from functools import cache
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt

from ..resources import get_resource_directory

_STYLE = """
body { font-family: sans-serif; line-height: 1.5; max-width: 52em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% }
table { border-collapse: collapse }
td, th { border: 1px solid #bbb; padding: 0.3em 0.6em; text-align: left; vertical-align: top }
pre { background: #8882; padding: 0.6em; overflow-x: auto }
"""


class _Locations:
    """A lazy iterable of help index paths, for the `orange.canvas.help` entry point."""

    def __iter__(self) -> Iterator[tuple[str, None]]:
        index = str(Path(_render_pages().name, "index.html"))
        yield index.replace("{", "{{").replace("}", "}}"), None  # Canvas treats the path as a format string.


LOCATIONS = _Locations()


@cache
def _render_pages() -> TemporaryDirectory[str]:
    """Render the pages into a temporary directory that lasts as long as the process.

    The output is therefore never stale, and the installation can be read-only.
    """
    source_directory, output_directory = get_resource_directory("doc"), TemporaryDirectory(prefix="orange-hint-help-")
    markdown, links = MarkdownIt().enable("table"), []
    for file in sorted(filter(Path.is_file, source_directory.rglob("*"))):
        target = output_directory.name / file.relative_to(source_directory)
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix != ".md":
            shutil.copyfile(file, target)
            continue
        text = file.read_text("utf-8")
        title = text.partition("\n")[0].removeprefix("# ")
        _write_page(target.with_suffix(".html"), title, _convert_markdown_links(markdown.render(text)))
        if file.parent.name == "widgets":
            links.append(f'<li><a href="widgets/{file.stem}.html">{escape(title)}</a></li>')
    _write_page(Path(output_directory.name, "index.html"), "HINT", f'<ul id="widgets">{"".join(links)}</ul>')
    return output_directory


def _convert_markdown_links(html: str) -> str:
    """Redirect relative .md links to .html, and add an anchor to each heading."""
    html = re.sub(r'(href="[^":#]*)\.md([#"])', r"\1.html\2", html)
    return re.sub(
        r"<(h\d)>(.*?)</h", lambda heading: f'<{heading[1]} id="{_to_anchor(heading[2])}">{heading[2]}</h', html
    )


def _to_anchor(heading: str) -> str:
    return re.sub(r"<.*?>|&\w+;|[^\w -]", "", heading).lower().replace(" ", "-")


def _write_page(path: Path, title: str, body: str) -> None:
    head = f'<meta charset="utf-8"/><title>{escape(title)}</title><style>{_STYLE}</style>'
    path.write_text(f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>", "utf-8")
