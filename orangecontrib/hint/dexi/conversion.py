"""Conversion of a DEXi attribute tree to a `Hierarchy`."""

import math
from dataclasses import replace

import numpy as np
from Orange.data.util import get_unique_names_duplicates

from ..engine.data.feature import Feature
from ..engine.dataset import show_number
from ..engine.errors import InputError
from ..engine.model.hierarchy import Concept, DexiOrigin, Hierarchy
from ..engine.model.lookup import Lookup, enumerate_combinations
from ..engine.runtime.arrays import Flags, Ints
from .attributes import Attribute, AttributeTree
from .conventions import INTERVALS_MARKER, MISSING_VALUE_MARKER
from .limits import MAX_RULES
from .values import read_cells, read_rules


class HierarchyConverter:
    """A converter that builds `hierarchy` from the subtree of `root`, resolving links and merging equal subtrees.

    `text` is the XML of the whole file, which is stored in `hierarchy.origin`.
    """

    def __init__(self, attributes: AttributeTree, root: Attribute, text: str) -> None:
        self._attributes = attributes
        self._nodes: dict[str, Feature | Concept] = {}
        self._attribute_stack = [root]
        self.nodes_by_attribute: dict[Attribute, Feature | Concept] = {}  # excludes links
        self.source_attributes: dict[str, Attribute] = {}  # node name -> the first attribute that was converted to it

        root_concept = self._build_concept(root)
        table = Lookup.from_choices(root_concept.lookup.shape, root_concept.lookup.allowed_values, is_root=True)
        self.nodes_by_attribute[root] = self._add_node(replace(root_concept, table=table), root)
        features = tuple(node for node in self._nodes.values() if isinstance(node, Feature))
        concepts = tuple(replace(c, source=c.name) for c in self._nodes.values() if isinstance(c, Concept))
        descending, unordered = (
            tuple(name for name, attribute in self.source_attributes.items() if attribute.scale.order.name == order)
            for order in ("DESCENDING", "NONE")
        )
        origin = DexiOrigin(text, attributes.all_attributes.index(root), descending, unordered)
        self.hierarchy = Hierarchy(features, concepts, (concepts[-1].name,), origin=origin)

    def read_allowed_values(self, attribute: Attribute) -> Flags:
        """Return the (rules, values) mask of allowed outputs of `attribute`, in the file's rule order."""
        element, n_values = self._attributes.elements[attribute], attribute.scale.count()
        n_rules = math.prod(len(self._resolve_node(child).values) for child in attribute.inputs)
        if n_rules > MAX_RULES:
            raise InputError(f"'{attribute.name}' would have {n_rules:,} rules; the limit is {MAX_RULES:,}.")
        try:
            if not is_discretizer(attribute):
                return read_rules(element, n_rules, n_values)
            cells = element.findall("DISCRETIZE/VALUE")
            undefined_rules = np.ones((len(_get_cuts(attribute)) + 1, n_values), bool)
            return np.vstack([*read_cells(cells, n_values), undefined_rules])[: len(undefined_rules)]
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"The rules of '{attribute.name}' are damaged: {error}.") from error

    def compute_rule_indices(self, attribute: Attribute) -> Ints:
        """Return an array of the converted table's shape that holds each rule's index in the file's rule order."""
        children = [self._resolve_node(child) for child in attribute.inputs]
        if is_discretizer(attribute):
            assert isinstance(children[0], Feature) and children[0].cuts is not None
            return np.searchsorted(_get_cuts(attribute), [-math.inf, *children[0].cuts], "right")
        # Links can give a table the same input twice; only the rules in which the two agree can fire.
        sizes = {child.name: len(child.values) for child in children}
        codes = dict(zip(sizes, np.indices(tuple(sizes.values())), strict=True))
        return np.asarray(np.ravel_multi_index([codes[c.name] for c in children], [sizes[c.name] for c in children]))

    def _resolve_node(self, attribute: Attribute) -> Feature | Concept:
        """Return the node for `attribute` or its link target, converting it on first use."""
        attribute = self._attributes.resolve_link(attribute)
        if attribute in self._attribute_stack:
            raise InputError(f"'{attribute.name}' depends on itself through linked attributes.")
        if attribute not in self.nodes_by_attribute:
            self._attribute_stack.append(attribute)
            self.nodes_by_attribute[attribute] = self._convert_attribute(attribute)
            self._attribute_stack.pop()
        return self.nodes_by_attribute[attribute]

    def _convert_attribute(self, attribute: Attribute) -> Feature | Concept:
        if attribute.description == INTERVALS_MARKER and self._is_identity_discretizer(attribute):
            return self._resolve_node(attribute.inputs[0])
        if not attribute.inputs:
            return self._add_node(self._build_feature(attribute), attribute)
        concept = self._build_concept(attribute)
        return concept if self._nodes.get(concept.name) == concept else self._add_node(concept, attribute)

    def _add_node(self, node: Feature | Concept, attribute: Attribute) -> Feature | Concept:
        """Register `node` under a unique name, and return the registered copy."""
        name = node.name
        while name in self._nodes:
            name = attribute.id if attribute.id.strip() and attribute.id not in self._nodes else f"{name}'"
        self._nodes[name], self.source_attributes[name] = replace(node, name=name), attribute
        return self._nodes[name]

    def _build_feature(self, attribute: Attribute) -> Feature:
        """Convert a basic attribute. A continuous one gets the union of the cuts of all its discretizers."""
        if not attribute.is_continuous():
            return Feature.create_uniform(
                _get_name(attribute), _get_labels(attribute), None, _has_missing_value_marker(attribute)
            )
        discretizers = self._find_discretizers(attribute)
        if not discretizers:
            raise InputError(f"'{attribute.name}' is continuous, but has no discretization. Give it one in DEXi.")
        if discretizers[0].description == INTERVALS_MARKER and self._is_identity_discretizer(discretizers[0]):
            return Feature.create_uniform(
                _get_name(attribute),
                _get_labels(discretizers[0]),
                _get_cuts(discretizers[0]),
                _has_missing_value_marker(discretizers[0]),
            )
        cuts = tuple(sorted({cut for discretizer in discretizers for cut in _get_cuts(discretizer)}))
        return Feature.create_uniform(_get_name(attribute), _format_interval_labels(cuts), cuts)

    def _find_discretizers(self, continuous_attribute: Attribute) -> list[Attribute]:
        """Return the attributes that discretize `continuous_attribute`, directly or through a link."""
        return [
            a
            for a in self._attributes.all_attributes
            if is_discretizer(a) and self._attributes.resolve_link(a.inputs[0]) is continuous_attribute
        ]

    def _is_identity_discretizer(self, attribute: Attribute) -> bool:
        """Return True if `attribute` and all other discretizers of its input are equal and map interval i to code i."""
        if not is_discretizer(attribute):
            return False
        identity_codes = [str(code) for code in range(attribute.scale.count() - _has_missing_value_marker(attribute))]
        return all(
            (_get_cuts(other), other.scale.values) == (_get_cuts(attribute), attribute.scale.values)
            and [cell.text for cell in self._attributes.elements[other].iterfind("DISCRETIZE/VALUE")] == identity_codes
            for other in self._find_discretizers(self._attributes.resolve_link(attribute.inputs[0]))
        )

    def _build_concept(self, attribute: Attribute) -> Concept:
        values = _get_labels(attribute)
        if hasattr(attribute.funct, "bounds") and not is_discretizer(attribute):
            raise InputError(f"'{attribute.name}' has a discretization function, but not one continuous input.")
        children = {node.name: node for node in map(self._resolve_node, attribute.inputs)}
        rules, rule_indices = self.read_allowed_values(attribute), self.compute_rule_indices(attribute)
        choices = rules[rule_indices.ravel()]
        if not choices.any(1).all():
            codes = enumerate_combinations(rule_indices.shape)[choices.any(1).argmin()]
            conditions = zip(children.values(), codes, strict=True)
            condition_text = ", ".join(f"{child.name} = {child.values[code]}" for child, code in conditions)
            raise InputError(
                f"The rule of '{attribute.name}' for {condition_text} is outside the scale. Correct it in DEXi."
            )
        return Concept(_get_name(attribute), values, tuple(children), Lookup.from_choices(rule_indices.shape, choices))


def _get_name(attribute: Attribute) -> str:
    return str(attribute.name) if attribute.name.strip() else "unnamed"


def _get_labels(attribute: Attribute) -> tuple[str, ...]:
    if attribute.scale is None:
        raise InputError(f"'{attribute.name}' has no scale. Give it one in DEXi.")
    if not attribute.is_discrete():
        raise InputError(f"'{attribute.name}' is continuous and has inputs. Only basic attributes can be continuous.")
    return tuple(get_unique_names_duplicates(attribute.scale.values))


def _has_missing_value_marker(attribute: Attribute) -> bool:
    return bool(attribute.scale.descriptions[-1] == MISSING_VALUE_MARKER)


def is_discretizer(attribute: Attribute) -> bool:
    """Return True if `attribute` applies a discretization function to a single continuous input."""
    return hasattr(attribute.funct, "bounds") and len(attribute.inputs) == 1 and attribute.inputs[0].is_continuous()


def _get_cuts(attribute: Attribute) -> tuple[float, ...]:
    """Return the bounds of a discretizer as cuts.

    A cut belongs to the upper interval, so a bound that DEXi assigns to the lower one is increased by one ulp.
    """
    bounds = zip(attribute.funct.bounds, attribute.funct.assoc, strict=True)
    cuts = tuple(bound if side.name == "UP" else math.nextafter(bound, math.inf) for bound, side in bounds)
    if not all(map(math.isfinite, cuts)) or list(cuts) != sorted(cuts):
        raise InputError(f"The bounds of '{attribute.name}' must be finite numbers in ascending order.")
    return cuts


def _format_interval_labels(cuts: tuple[float, ...]) -> tuple[str, ...]:
    """Return interval labels with explicit inequalities, since a file may mix open and closed bounds."""
    bounds = [*map(_format_bound, cuts)]
    lower_texts = ["", *(f"{'≥' if is_in_upper else '>'} {text}" for text, is_in_upper in bounds)]
    upper_texts = [*(f"{'<' if is_in_upper else '≤'} {text}" for text, is_in_upper in bounds), ""]
    return tuple(
        " and ".join(filter(None, endpoint_texts)) or "any"
        for endpoint_texts in zip(lower_texts, upper_texts, strict=True)
    )


def _format_bound(cut: float) -> tuple[str, bool]:
    """Return the text of the file's bound for `cut`, and whether that bound belongs to the upper interval."""
    previous_float = math.nextafter(cut, -math.inf)
    is_in_upper = len(repr(cut)) <= len(repr(previous_float))
    return show_number(cut if is_in_upper else previous_float), is_in_upper
