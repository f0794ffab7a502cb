"""Initial concepts for user-defined groups."""

import math

import numpy as np

from ...data.examples import Examples
from ...data.groups import resolve_groups
from ...errors import InputError
from ...inputs.clustering import cluster_columns
from ...inputs.rows import combine_codes
from ...options import Options
from ..fitting.fitter import TableFitter
from ..objective.structure import SoftConcept, Tree
from .initialization import predict_node_codes

MAX_GROUP_CELLS = 4096  # a larger table would be unreadable, and would slow down every pass
_INITIAL_VALUE_COUNT = 4  # of a group's concept; the search adds and removes values
_DIRICHLET_CONCENTRATION = 2.0  # of the noise mixed into the initial cells: lower departs more from the clustering


class GroupTooLargeError(InputError):
    """A group needs too many rules for a table. A scorecard can still hold it as a subtotal."""


def build_group_concepts(examples: Examples, fitter: TableFitter, options: Options) -> Tree:
    """Return a rootless tree with a named concept per group, initialized by clustering its cells' class frequencies."""
    tree, rows, rng = Tree({}), fitter.rows, np.random.default_rng(options.random_state)
    nodes = {encoding.column: feature for feature, encoding in enumerate(fitter.encodings)}
    for node_index, (name, members) in enumerate(resolve_groups(options.groups, examples), len(examples.features)):
        if unencoded_members := [member for member in members if member not in nodes]:
            raise InputError(
                f"The group '{name}' holds '{examples.features[unencoded_members[0]].name}', which does not vary "
                "or is a row identifier. Remove it from the group."
            )
        inputs = tuple(nodes[member] for member in members)
        shape = tuple(fitter.sizes[child] if child >= 0 else tree.concepts[child].size for child in inputs)
        if math.prod(shape) > MAX_GROUP_CELLS:
            raise GroupTooLargeError(
                f"The group '{name}' would need over {MAX_GROUP_CELLS:,} rules. Split it into smaller ones."
            )
        cells = combine_codes([predict_node_codes(tree, child, rows) for child in inputs], shape, len(rows.y))
        class_counts = rows.count_classes(cells, math.prod(shape))[:-1] + 1 / rows.n_classes
        mass, size = class_counts.sum(1, keepdims=True), min(_INITIAL_VALUE_COUNT, len(class_counts))
        cluster_labels = cluster_columns((class_counts / mass)[:, None], mass, size, 0)[0]
        table = (np.eye(size)[cluster_labels] + rng.dirichlet([_DIRICHLET_CONCENTRATION] * size, len(class_counts))) / 2
        nodes[node_index] = tree.add_concept(
            SoftConcept(inputs, table.reshape(*shape, size), mass.reshape(shape), name)
        )
    return tree
