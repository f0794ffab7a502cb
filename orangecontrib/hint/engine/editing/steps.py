"""Records of structural edits. A record includes the refitted rules, so replaying it needs no data."""

from hashlib import blake2b
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.hierarchy import Concept, Hierarchy
from ..options import get_revision_error
from ..revision.structure import StructureStep, restructure_hierarchy


def build_step_record(before: Hierarchy, step: StructureStep, after: Hierarchy) -> dict[str, Any]:
    """Return the record of `step`, which with refitting turned `before` into `after`.

    Nodes are stored by index, so that the record is independent of their names.
    """
    restructured, affected, _ = restructure_hierarchy(before, step)
    tables = []
    for index, (old, new) in enumerate(zip(restructured.concepts, after.concepts, strict=True)):
        if len(rules := np.flatnonzero((old.lookup.allowed_values != new.lookup.allowed_values).any(1))):
            distributions = new.lookup.distributions
            smoothing = 0.0 if distributions is None else distributions[rules[0]].min() * len(new.values)
            tables.append([index, rules.tolist(), new.lookup.outputs[rules].tolist(), float(smoothing)])
    nodes = [step.concept, *step.inputs, *[step.name] * (step.action == "move")]
    return {
        "action": step.action,
        "nodes": [before.positions[name] for name in nodes],
        "new name": step.name,
        "values": list(step.values),
        "tables": tables,
        "basis": _compute_digests(before, [*nodes, *affected]),
        "text": _describe_step(before, step),
    }


def replay_step(hierarchy: Hierarchy, record: dict[str, Any]) -> Hierarchy | None:
    """Apply `record`. Return None if the structure, or a table that the step reads, differs from the recorded one."""
    if get_revision_error(hierarchy) or _compute_digests(hierarchy, [])[0] != record["basis"][0]:
        return None
    costs, hierarchy = hierarchy.costs, hierarchy.with_costs(None)
    nodes = [hierarchy.nodes[index].name for index in record["nodes"]]
    concept, *inputs = nodes
    name = inputs.pop() if record["action"] == "move" else record["new name"]
    try:
        step = StructureStep(record["action"], concept, tuple(inputs), name, tuple(record["values"]))
        restructured, affected, _ = restructure_hierarchy(hierarchy, step)
    except InputError:
        return None
    if _compute_digests(hierarchy, [*nodes, *affected]) != record["basis"]:
        return None
    for index, rules, values, smoothing in record["tables"]:
        updated_concept = restructured.concepts[index]
        restructured = restructured.with_tables(
            {updated_concept.name: updated_concept.lookup.with_rules(np.array(rules), np.array(values), smoothing)}
        )
    return restructured.with_costs(costs)


def _compute_digests(hierarchy: Hierarchy, names: list[str]) -> list[str]:
    """Return two digests: of the structure of `hierarchy`, and of the tables in `names`."""
    links = [(c.table.n_values, [hierarchy.positions[name] for name in c.inputs]) for c in hierarchy.concepts]
    structure = [feature.values for feature in hierarchy.features], links
    tables = [concept.lookup.allowed_values.tobytes() for concept in hierarchy.concepts if concept.name in names]
    return [blake2b(payload, digest_size=8).hexdigest() for payload in (ascii(structure).encode(), b"".join(tables))]


def _describe_step(hierarchy: Hierarchy, step: StructureStep) -> str:
    concept, inputs = hierarchy[step.concept], ", ".join(step.inputs)
    assert isinstance(concept, Concept)
    if step.action == "group":
        return f"Grouped {inputs} into {step.name}"
    labels = ", ".join(concept.values[value] for value in step.values)
    return {
        "move": f"Moved {inputs} from {concept.name} to {step.name}",
        "dissolve": f"Dissolved {concept.name}",
        "merge": f"Merged in {concept.name}: {labels} → {step.name}",
        "reorder": f"Reordered {concept.name}: {labels}",
    }[step.action]
