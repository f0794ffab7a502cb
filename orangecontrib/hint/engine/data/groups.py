"""User-defined concepts for supervised decomposition."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import InputError
from .examples import Examples


class Group(NamedTuple):
    """A user-defined concept. `inputs` are node indices: the features come first, then the groups in order."""

    name: str
    inputs: tuple[int, ...]


def resolve_groups(groups: Mapping[str, Sequence[str]] | None, examples: Examples) -> list[Group]:
    """Convert `groups`, which maps concept names to names of columns or earlier groups, to node indices."""
    node_indices = {feature.name: index for index, feature in enumerate(examples.features)}
    resolved_groups = []
    for name, inputs in (groups or {}).items():
        if not name or name in node_indices or name == examples.target.name:
            raise InputError(f"A group needs a unique name; '{name}' is empty or already names a column or a group.")
        for member in inputs:
            if member not in node_indices:
                raise InputError(f"The group '{name}' holds '{member}', which is not a feature or an earlier group.")
        resolved_groups.append(Group(name, tuple(node_indices[member] for member in inputs)))
        node_indices[name] = len(node_indices)
    return resolved_groups
