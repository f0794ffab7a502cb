"""XML helpers for .dxi files that preserve comments, line endings and quote escaping."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, XMLParser, fromstring, tostring

from ..engine.errors import InputError

_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'
_COMMENT_OR_TEXT = re.compile("<!--.*?-->|>[^<]+", re.DOTALL)


def parse_document(contents: str | bytes) -> Element:
    return fromstring(contents, XMLParser(target=TreeBuilder(insert_comments=True)))


def serialize_document(document: Element, reference_text: str = "") -> str:
    """Serialize `document` with the line endings and quote entities of `reference_text`, to keep diffs minimal."""
    quote_entities = str.maketrans(
        {character: entity for character, entity in (("'", "&apos;"), ('"', "&quot;")) if entity in reference_text}
    )
    text = tostring(document, "unicode").replace(" />", "/>").replace("\r", "&#13;")
    text = _COMMENT_OR_TEXT.sub(
        lambda match: match[0] if match[0][0] == "<" else match[0].translate(quote_entities), text
    )
    return f"{_XML_DECLARATION}\n{text}\n".replace("\n", "\r\n" if "\r\n" in reference_text else "\n")


def add_text(parent: Element, tag: str, text: str) -> Element:
    """Append a `tag` element that contains `text` to `parent`, and return it."""
    return set_text(SubElement(parent, tag), text)


def set_text(element: Element, text: str) -> Element:
    if _INVALID_XML_CHARACTER.search(text):
        raise InputError(f"{text!r} has a control character, which a DEXi file cannot hold. Rename it.")
    element.text = text
    return element


def ensure_child(parent: Element, tag: str, after: Sequence[str] = ()) -> Element:
    """Return the child `tag` of `parent`. If absent, insert it after the children tagged `after`, or else first."""
    element = parent.find(tag)
    if element is None:
        element = Element(tag)
        parent.insert(max((index + 1 for index, child in enumerate(parent) if child.tag in after), default=0), element)
    return element


def remove_children(parent: Element, *tags: str) -> None:
    parent[:] = [child for child in parent if child.tag not in tags]


def find_alternatives(element: Element) -> list[Element]:
    """Return the alternative elements of `element`: values for an attribute, names for the document root."""
    return [child for child in element if child.tag in ("OPTION", "ALTERNATIVE")]
