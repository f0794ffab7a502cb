"""Minimal updates of the .dxi document from which a hierarchy was read."""

from collections import Counter, defaultdict
from copy import deepcopy
from xml.etree.ElementTree import Element, indent

import numpy as np

from ..engine.data.feature import Feature
from ..engine.errors import InputError
from ..engine.model.hierarchy import Concept, Hierarchy
from .attributes import Attribute, AttributeTree
from .conversion import HierarchyConverter, is_discretizer
from .document import ensure_child, find_alternatives, parse_document, remove_children, serialize_document, set_text
from .elements import ElementBuilder, write_bounds
from .values import format_cell, write_rules


def update_document(hierarchy: Hierarchy, builder: ElementBuilder) -> str:
    """Return the XML of `hierarchy.origin.document`, updated with the names, rules and structure of `hierarchy`."""
    return _DocumentUpdater(hierarchy, builder).apply_changes()


class _DocumentUpdater:
    """An in-place editor of the source document. An "old name" is a node's name when the file was read."""

    def __init__(self, hierarchy: Hierarchy, builder: ElementBuilder) -> None:
        assert hierarchy.origin is not None
        self.hierarchy, self.builder, self.text = hierarchy, builder, hierarchy.origin.document
        self.attribute_tree = attribute_tree = AttributeTree(parse_document(self.text))
        self.root = attribute_tree.all_attributes[hierarchy.origin.root]
        self.converter = HierarchyConverter(attribute_tree, self.root, self.text)
        self.old_hierarchy = old_hierarchy = self.converter.hierarchy
        self.old_names = {f.name: f.name for f in hierarchy.features if f.name in old_hierarchy.positions}
        self.old_names |= {c.name: c.source for c in hierarchy.inner_concepts if c.source}
        self.old_names[hierarchy.outputs[0]] = old_hierarchy.outputs[0]
        self.attributes_by_name: dict[str, list[Attribute]] = defaultdict(list)  # by old name; includes links
        for attribute in attribute_tree.all_attributes:
            if node := self.converter.nodes_by_attribute.get(attribute_tree.resolve_link(attribute)):
                self.attributes_by_name[node.name].append(attribute)
        self.recoded_names: set[str] = set()  # concepts whose values were merged or reordered
        # By old name: the elements that were removed from their parents and can be reused.
        self.detached_elements: dict[str, list[Element]] = defaultdict(list)
        self.attached_elements: dict[str, Element] = {}
        self.is_rebuilt = False

    def apply_changes(self) -> str:
        """Update names, scales, rules and structure, and return the serialized document."""
        document = self.attribute_tree.document
        retained_concepts = [c for c in self.hierarchy.concepts if c.name in self.old_names]
        n_elements = len(list(document.iter()))
        for concept in retained_concepts:
            self._update_name_and_scale(concept)
        unchanged_names = {
            self.old_names[concept.name] for concept in retained_concepts if self._has_same_structure(concept)
        }
        for old_concept in self.old_hierarchy.concepts:
            for attribute in self._get_aggregates(old_concept.name) if old_concept.name not in unchanged_names else ():
                self._detach_inputs(attribute)
        for concept in retained_concepts:
            for attribute in self._get_aggregates(self.old_names[concept.name]):
                if self.old_names[concept.name] in unchanged_names:
                    self._update_rules(concept, attribute)
                else:
                    self._rebuild_attribute(concept, attribute)
        use_counts = Counter(name for concept in self.hierarchy.concepts for name in concept.inputs)
        if (
            any(count > 1 and name in self.attached_elements for name, count in use_counts.items())
            and not self.attribute_tree.is_linking
        ):
            ensure_child(ensure_child(document, "SETTINGS"), "LINKING").text = "True"
        if self.is_rebuilt or n_elements != len(list(document.iter())):
            indent(document)
        return serialize_document(document, reference_text=self.text)

    def _get_aggregates(self, old_name: str) -> list[Attribute]:
        return [attribute for attribute in self.attributes_by_name[old_name] if attribute.inputs]

    def _has_same_structure(self, concept: Concept) -> bool:
        """Return True if `concept` has its old inputs, and neither it nor any input was recoded."""
        old_concept = self.old_hierarchy[self.old_names[concept.name]]
        assert isinstance(old_concept, Concept)
        has_same_scales = self.recoded_names.isdisjoint([concept.name, *concept.inputs])
        return has_same_scales and tuple(map(self.old_names.get, concept.inputs)) == old_concept.inputs

    def _update_name_and_scale(self, concept: Concept) -> None:
        """Write the name and values of `concept`. Values match by label, and the unmatched ones pair up in order."""
        old_concept = self.old_hierarchy[self.old_names[concept.name]]
        unused_codes = iter([code for code, label in enumerate(old_concept.values) if label not in concept.values])
        source_codes = [
            old_concept.values.index(label) if label in old_concept.values else next(unused_codes, None)
            for label in concept.values
        ]
        if is_recoded := source_codes != list(range(len(old_concept.values))):
            self.recoded_names.add(concept.name)
        for attribute in self.attributes_by_name[old_concept.name]:
            element = self.attribute_tree.elements[attribute]
            if concept.name != old_concept.name:
                set_text(ensure_child(element, "NAME"), concept.name)
            scale = ensure_child(element, "SCALE")
            old_entries = scale.findall("SCALEVALUE")
            entries = [Element("SCALEVALUE") if code is None else old_entries[code] for code in source_codes]
            for entry, label in zip(entries, concept.values, strict=True):
                if label not in old_concept.values:
                    set_text(ensure_child(entry, "NAME"), label)
            if is_recoded:
                if (
                    attribute.parent not in self.converter.nodes_by_attribute
                    and attribute not in self.attribute_tree.root_attributes
                ):
                    raise InputError(
                        f"The values of '{concept.name}' were merged or reordered, but '{attribute.parent.name}' "
                        "reads it too, in another part of the file. Undo that edit, or make it in DEXi."
                    )
                remove_children(scale, "SCALEVALUE")
                scale.extend(entries)
                for cell in find_alternatives(element):
                    cell.text = "*"  # undefined, until DEXi re-evaluates it

    def _update_rules(self, concept: Concept, attribute: Attribute) -> None:
        """Write the rules of `concept` that differ from those of `attribute`."""
        element, allowed = self.attribute_tree.elements[attribute], concept.lookup.allowed_values
        old_allowed = self.converter.read_allowed_values(attribute)
        rule_indices = self.converter.compute_rule_indices(attribute).ravel()
        new_allowed = old_allowed.copy()
        new_allowed[rule_indices] = allowed
        changed_rules, cells = np.flatnonzero((old_allowed != new_allowed).any(1)), element.findall("DISCRETIZE/VALUE")
        if not is_discretizer(attribute):
            if len(changed_rules):
                write_rules(element, new_allowed, changed_rules)
        elif (new_allowed[rule_indices] == allowed).all() and (changed_rules < len(cells)).all():
            for rule in changed_rules:
                cells[rule].text = format_cell(new_allowed[rule])
        else:  # the output now changes at a cut that this discretizer lacks, or in an interval without a VALUE
            feature = self.hierarchy[concept.inputs[0]]
            assert isinstance(feature, Feature)
            write_bounds(ensure_child(element, "DISCRETIZE"), feature.cuts or (), allowed)

    def _detach_inputs(self, attribute: Attribute) -> None:
        """Remove the input elements of `attribute`, and store them for reuse by `_resolve_input_element`."""
        self.is_rebuilt = True
        remove_children(self.attribute_tree.elements[attribute], "ATTRIBUTE")
        for child in attribute.inputs:
            if not child.is_continuous():  # a continuous input gets a new discretizer element instead
                old_name = self.converter.nodes_by_attribute[self.attribute_tree.resolve_link(child)].name
                self.detached_elements[old_name].append(self.attribute_tree.elements[child])

    def _rebuild_attribute(self, concept: Concept, attribute: Attribute) -> None:
        write_rules(self.attribute_tree.elements[attribute], concept.lookup.allowed_values)
        self.attribute_tree.elements[attribute].extend([self._resolve_input_element(name) for name in concept.inputs])

    def _resolve_input_element(self, name: str) -> Element:
        """Return an element for node `name`: a detached one, else a copy of an attached one, else a new one."""
        if detached := self.detached_elements.get(self.old_names.get(name, "")):
            return self._register_element(name, detached.pop(0))
        if name in self.attached_elements:
            return deepcopy(self.attached_elements[name])
        node = self.hierarchy[name]
        inputs = [] if isinstance(node, Feature) else [self._resolve_input_element(child) for child in node.inputs]
        element = self.builder.build_element(name, inputs)
        for alternative in find_alternatives(self.attribute_tree.document):
            cell = Element(alternative.tag)
            cell.text = "*"
            element.insert(len(element) - len(element.findall("ATTRIBUTE")), cell)
        return self._register_element(name, element)

    def _register_element(self, name: str, element: Element) -> Element:
        self.attached_elements[name] = element
        return element
