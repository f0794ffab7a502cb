import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orangecontrib.hint.help_pages import LOCATIONS


def test_links_and_images_in_the_help_resolve():
    ((index, _),) = LOCATIONS
    directory, broken_links = Path(index).parent, []
    for page in directory.rglob("*.html"):
        for link in map(urlsplit, re.findall(r'(?:href|src)="([^"]+)"', page.read_text("utf-8"))):
            target = (page.parent / unquote(link.path)).resolve() if link.path else page
            if not link.scheme and not target.is_file():
                broken_links.append(f"{page.name}: {link.path}")
    assert not broken_links
    assert "<table>" in (directory / "widgets" / "hint-decompose.html").read_text("utf-8")
