"""Construction of ATTRIBUTE elements for the nodes of a hierarchy of tables."""

from collections.abc import Collection, Sequence
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from Orange.data.util import get_unique_names

from ..engine.data.feature import Feature
from ..engine.model.hierarchy import Hierarchy
from ..engine.runtime.arrays import Flags
from .conventions import DATE_MARKER, INTERVALS_MARKER, MISSING_VALUE_MARKER
from .document import add_text
from .values import format_cell, write_rules


def infer_scale_orders(hierarchy: Hierarchy, root_order: int) -> dict[str, int]:
    """Map each node name to its scale order: 1 (ascending), -1 (descending) or 0 (unordered).

    The outputs get `root_order`. Another node is ordered if all tables that depend on it are ordered and monotonic
    in it, and they imply the same order.
    """
    required_orders: dict[str, set[int]] = {name: {root_order} for name in hierarchy.outputs}
    orders = {}
    for node in reversed(hierarchy.nodes):
        orders[node.name] = order = (
            min(node_orders) if len(node_orders := required_orders.get(node.name, set())) == 1 else 0
        )
        if not isinstance(node, Feature):
            for axis, child in enumerate(node.inputs):
                signs = set(np.unique(np.sign(np.diff(node.lookup.outputs.reshape(node.lookup.shape), axis=axis))))
                required_orders.setdefault(child, set()).update(order * int(sign) for sign in signs - {0})
    return orders


class ElementBuilder:
    """A factory of ATTRIBUTE elements for the nodes of `hierarchy`."""

    def __init__(self, hierarchy: Hierarchy, scale_orders: dict[str, int], date_names: Collection[str]) -> None:
        self.hierarchy, self.scale_orders, self.date_names = hierarchy, scale_orders, date_names

    def build_element(self, name: str, inputs: Sequence[Element] = ()) -> Element:
        """Return the element for node `name` with children `inputs`. A numeric feature is wrapped in a discretizer."""
        node = self.hierarchy[name]
        if not isinstance(node, Feature):
            element = _build_attribute(name, node.values, self.scale_orders[name])
            write_rules(element, node.lookup.allowed_values)
            element.extend(inputs)
            return element
        if node.cuts is None:
            return _build_attribute(name, node.values, self.scale_orders[name], node.missing_is_value)
        intervals_name = get_unique_names(list(self.hierarchy.positions), f"{name} intervals")
        intervals = _build_attribute(
            intervals_name, node.values, self.scale_orders[name], node.missing_is_value, INTERVALS_MARKER
        )
        write_bounds(SubElement(intervals, "DISCRETIZE"), node.cuts, np.eye(len(node.cuts) + 1, dtype=bool))
        continuous_element = SubElement(intervals, "ATTRIBUTE")
        add_text(continuous_element, "NAME", name)
        if name in self.date_names:
            add_text(continuous_element, "DESCRIPTION", DATE_MARKER)
        SubElement(SubElement(continuous_element, "SCALE"), "CONTINUOUS")
        return intervals


def write_bounds(function: Element, cuts: Sequence[float], allowed: Flags) -> None:
    """Replace the contents of the DISCRETIZE element `function`. `allowed` has shape (len(cuts) + 1, values)."""
    function[:] = []
    add_text(function, "VALUE", format_cell(allowed[0]))
    for cut, values in zip(cuts, allowed[1:], strict=True):
        add_text(function, "BOUND", repr(float(cut))).set("Associate", "Up")
        add_text(function, "VALUE", format_cell(values))


def _build_attribute(
    name: str, values: Sequence[str], order: int, last_is_missing: bool = False, description: str = ""
) -> Element:
    attribute = Element("ATTRIBUTE")
    add_text(attribute, "NAME", name)
    if description:
        add_text(attribute, "DESCRIPTION", description)
    scale = SubElement(attribute, "SCALE")
    if order != 1:
        add_text(scale, "ORDER", "DESC" if order else "NONE")
    entries = [SubElement(scale, "SCALEVALUE") for _ in values]
    for entry, label in zip(entries, values, strict=True):
        add_text(entry, "NAME", label)
    if last_is_missing:
        add_text(entries[-1], "DESCRIPTION", MISSING_VALUE_MARKER)
    if order and len(entries) > 1:
        add_text(entries[::order][0], "GROUP", "BAD")
        add_text(entries[::order][-1], "GROUP", "GOOD")
    return attribute
