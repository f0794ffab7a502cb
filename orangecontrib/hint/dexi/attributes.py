"""The attribute tree of a .dxi file, and the resolution of linked attributes."""

from copy import deepcopy
from typing import Any
from xml.etree.ElementTree import Element, tostring

from .document import remove_children

type Attribute = Any  # dexipy's DexiAttribute


class AttributeTree:
    """The attributes of `document`, with their XML elements and links.

    dexipy parses only the tree, the scales and the discretization bounds. It misreads some rules, alternatives and
    links, so these are stripped from its input and parsed by this package.
    """

    def __init__(self, document: Element) -> None:
        from dexipy.dexi import read_dexi_from_string  # lazy: widget discovery must not load dexipy

        if document.tag != "DEXi":
            raise ValueError(f"its root element is '{document.tag}', not 'DEXi'")
        stripped_document = deepcopy(document)
        for element in list(stripped_document.iter()):
            remove_children(element, "FUNCTION", "TABLE", "OPTION", "ALTERNATIVE", "SETTINGS")
        for cell in stripped_document.iterfind(".//DISCRETIZE/VALUE"):
            cell.text = "0"
        model = read_dexi_from_string(tostring(stripped_document, "unicode"))
        self.document = document
        self.all_attributes: list[Attribute] = model.non_root  # in document order
        self.root_attributes: list[Attribute] = model.root.inputs
        self.elements: dict[Attribute, Element] = dict(
            zip(self.all_attributes, _find_attribute_elements(document), strict=True)
        )
        linking_setting = document.findtext("SETTINGS/LINKING") or document.findtext("LINKING") or ""
        self.is_linking = linking_setting.strip().upper() in ("TRUE", "T", "1")
        self._links = _find_links(self.all_attributes) if self.is_linking else {}

    def resolve_link(self, attribute: Attribute) -> Attribute:
        """Follow the links from `attribute` and return their target, or `attribute` if it is not a link."""
        while attribute in self._links:
            attribute = self._links[attribute]
        return attribute


def _find_attribute_elements(element: Element) -> list[Element]:
    """Return the ATTRIBUTE descendants of `element` in document order."""
    return [
        descendant for child in element.findall("ATTRIBUTE") for descendant in (child, *_find_attribute_elements(child))
    ]


def _find_links(attributes: list[Attribute]) -> dict[Attribute, Attribute]:
    """Map each linked basic attribute to its target.

    The target is the aggregate attribute of the same name if there is exactly one, and otherwise the last basic
    attribute of that name. The scales must be equal, and the target must not be an ancestor of the link.
    """
    attributes_by_name: dict[str, list[Attribute]] = {}
    for attribute in attributes:
        attributes_by_name.setdefault(attribute.name.strip(), []).append(attribute)
    links = {}
    for group in attributes_by_name.values():
        basic, aggregate = (
            [member for member in group if bool(member.inputs) == has_inputs] for has_inputs in (False, True)
        )
        for attribute in basic:
            target = aggregate[0] if len(aggregate) == 1 else basic[-1]
            if (
                target is not attribute
                and not attribute.affects(target)
                and _get_scale_signature(attribute) == _get_scale_signature(target)
            ):
                links[attribute] = target
    return links


def _get_scale_signature(attribute: Attribute) -> object:
    """Return the scale properties that must be equal for two attributes to be linked."""
    scale = attribute.scale
    if attribute.is_discrete():
        return scale.order, [value.strip() for value in scale.values], scale.descriptions, scale.quality
    return None if scale is None else (scale.order, scale.lpoint, scale.hpoint)
