"""Assembly of a `Removal` from the changes found by a redundancy removal method."""

from collections.abc import Collection, Iterable, Mapping

from ..assembly.nodes import ConceptSpec, assemble_hierarchy
from ..data.examples import Examples
from ..model.hierarchy import Hierarchy
from ..model.lookup import Lookup
from ..runtime.arrays import Codes
from ..runtime.monitor import Monitor
from .changes import Change, Removal, group_values_by_label


def assemble_removal(
    examples: Examples,
    changes: Iterable[Change],
    merges: Mapping[int, Codes],
    keep: Collection[str],
    monitor: Monitor,
    notes: tuple[str, ...] = (),
) -> Removal:
    """Return a `Removal` that applies `changes`, except to the features in `keep`.

    `merges` maps a column index to the new code of each of its values. A merged feature is named after the original
    with a prime appended, and each new value is labelled with the original values that it contains.
    """
    features, nodes = examples.features, []
    used_names = {examples.target.name, *(feature.name for feature in features)}
    for column, labels in merges.items():
        name = features[column].name
        while name in used_names:
            name += "′"
        used_names.add(name)
        nodes.append(ConceptSpec((column,), Lookup(labels.shape, labels.max() + 1, labels), name))
    hierarchy = assemble_hierarchy(examples, nodes, range(len(features), len(features) + len(nodes)), monitor=monitor)
    value_labels = {
        concept.name: [
            ", ".join(original_values)
            for original_values in group_values_by_label(hierarchy[concept.inputs[0]].values, concept.lookup.outputs)
        ]
        for concept in hierarchy.concepts
    }
    hierarchy = hierarchy.renamed(
        {}, {name: labels for name, labels in value_labels.items() if len(set(labels)) == len(labels)}
    )
    full_hierarchy = Hierarchy(features, hierarchy.concepts, (), notes=notes)
    return Removal(full_hierarchy, tuple(changes), full_hierarchy).with_vetoes(keep)
