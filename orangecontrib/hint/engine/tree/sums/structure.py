"""A tree of thresholded sums, stored in kernel arrays, and the edits that the search applies to it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..objective.structure import Groups
from .likelihood import (
    CONCEPT_SOURCE,
    CUTS,
    IS_CHANGED,
    LOG_LABEL_NOISE,
    LOG_NOISE,
    N_NODE_COLUMNS,
    N_PARAMETER_KINDS,
    PARENT,
    SCALARS,
    SIZE,
    WEIGHTS,
)

ROOT_NODE = 0
MAX_CONCEPT_VALUES = 5  # with more, the step function begins to mimic a linear one
_PARENT_SMOOTHING_FACTOR = 0.5  # factor on _SMOOTHING_NOISE_RATIO for the parent of a concept with a new step function
# Noise of an edited concept, relative to its weight scale. More lets its cuts move further, and loses more of the fit.
_SMOOTHING_NOISE_RATIO = 0.22


@dataclass
class SumTree:
    """A tree of thresholded sums, in which a node is a concept or one use of a feature.

    A node's weights are the points that each of its values adds to its parent's total.
    """

    nodes: Ints  # (max nodes, N_NODE_COLUMNS)
    parameters: Floats  # (max nodes, N_PARAMETER_KINDS, max values)
    classes: tuple[int, ...]  # class labels in order of increasing total
    children: dict[int, tuple[int, ...]] = field(default_factory=lambda: {ROOT_NODE: ()})  # by concept node
    features: dict[int, int] = field(default_factory=dict)  # feature index by leaf node
    names: dict[int, str] = field(default_factory=dict)  # names of the user-defined concepts, by node
    block_offset: int = 0  # mini-batch cursor, so that successive fits continue with different rows
    score: float = -math.inf
    log_likelihood: float = -math.inf

    @classmethod
    def create_root_only(
        cls, classes: tuple[int, ...], max_nodes: int, max_values: int, noise_std: float, label_noise: float
    ) -> SumTree:
        nodes = np.zeros((max_nodes, N_NODE_COLUMNS), np.int64)
        parameters = np.zeros((max_nodes, N_PARAMETER_KINDS, max_values), np.float32)
        nodes[ROOT_NODE] = ROOT_NODE, CONCEPT_SOURCE, len(classes), 1, True
        parameters[ROOT_NODE, SCALARS, [LOG_NOISE, LOG_LABEL_NOISE]] = math.log(noise_std), math.log(label_noise)
        return cls(nodes, parameters, classes)

    def copy(self) -> SumTree:
        """Return an independent copy with the score and log likelihood reset."""
        mappings = dict(self.children), dict(self.features), dict(self.names)
        return SumTree(self.nodes.copy(), self.parameters.copy(), self.classes, *mappings, self.block_offset)

    @property
    def is_full(self) -> bool:
        """Whether `nodes` has no capacity for another node."""
        return self.n_edges + 1 == len(self.nodes)

    @property
    def n_edges(self) -> int:
        return len(self.children) + len(self.features) - 1

    def get_topological_order(self, subtree_root: int = ROOT_NODE) -> list[int]:
        """Return the nodes in the subtree of `subtree_root`, children first."""
        nodes = [subtree_root]
        for node in nodes:
            nodes += self.children.get(node, ())
        return nodes[::-1]

    def get_inner_concepts(self) -> list[int]:
        return [node for node in self.children if node != ROOT_NODE]

    def get_parent(self, node: int) -> int:
        return self.nodes.item(node, PARENT)

    def get_size(self, node: int) -> int:
        return self.nodes.item(node, SIZE)

    def count_cells(self, concept: int) -> int:
        return math.prod(map(self.get_size, self.children[concept]))

    def hash_structure(self, subtree_root: int = ROOT_NODE) -> int:
        """Hash the structure below `subtree_root`, ignoring parameters, node indices and child order."""
        if subtree_root in self.features:
            return self.features[subtree_root]
        return hash((self.get_size(subtree_root), *sorted(map(self.hash_structure, self.children[subtree_root]))))

    def get_groups(self) -> Groups:
        feature_uses = list(self.features.values()) if self.names else []
        return {
            name: {
                self.features.get(child, self.names.get(child)): feature_uses.count(self.features.get(child, -1))
                for child in self.children[node]
            }
            for node, name in self.names.items()
        }

    def get_weights(self, node: int) -> Floats:
        return self.parameters[node, WEIGHTS, : self.get_size(node)]

    def get_cuts(self, concept: int) -> Floats:
        return self.parameters[concept, CUTS, : self.get_size(concept) - 1]

    def compute_weight_scale(self, concept: int) -> float:
        """Return the pooled standard deviation of the weights of the inputs of `concept`."""
        children = list(self.children[concept])
        weights = self.parameters[children, WEIGHTS].ravel()  # zero beyond each child's size
        return math.sqrt(1e-12 + weights @ weights / max(1, sum(map(self.get_size, children)) - len(children)))

    def smooth_cuts(self, concept: int, factor: float = 1.0) -> None:
        """Mark `concept` as changed, and raise its noise in proportion to `factor` so that its cuts can move."""
        self.nodes[concept, IS_CHANGED] = True
        scalars = self.parameters[concept, SCALARS]
        scalars[LOG_NOISE] = max(
            scalars[LOG_NOISE], math.log(_SMOOTHING_NOISE_RATIO * factor * self.compute_weight_scale(concept))
        )

    def add_feature(self, parent: int, feature: int, source: int, direction: int, weights: Floats) -> int:
        """Add a leaf with centered `weights` and return its node. `source` is the feature's indicator offset."""
        node = self._add_node(parent, source, len(weights), direction)
        self.features[node] = feature
        self.get_weights(node)[:] = weights - weights.mean()
        return node

    def add_empty_concept(self, parent: int, points: Floats) -> int:
        node = self._add_node(parent, CONCEPT_SOURCE, len(points), 1)
        self.children[node], self.get_weights(node)[:] = (), points
        return node

    def add_concept(self, members: list[int], cuts: Floats, points: Floats) -> int:
        """Move the siblings `members` under a new concept with the given `cuts` and `points`, and return its node."""
        node = self.add_empty_concept(self.get_parent(members[0]), points)
        for member in members:
            self.move_node(member, node)
        self.parameters[node, SCALARS, LOG_NOISE] = -np.inf
        self.set_step_function(node, cuts, points)
        return node

    def set_step_function(self, concept: int, cuts: Floats, points: Floats) -> None:
        """Set the `cuts` and centered `points` of `concept`, and shift its parent's cuts to compensate."""
        self.nodes[concept, SIZE], mean = len(points), points.sum() / len(points)
        self.parameters[concept, WEIGHTS] = 0
        self.get_cuts(concept)[:], self.get_weights(concept)[:] = cuts, points - mean
        self.shift_cuts(self.get_parent(concept), -mean)
        self.smooth_cuts(self.get_parent(concept), _PARENT_SMOOTHING_FACTOR)
        self.smooth_cuts(concept)

    def shift_cuts(self, concept: int, offset: float) -> None:
        """Add `offset` to the cuts of `concept`, to compensate for the same shift in its total."""
        self.parameters[concept, CUTS] += offset

    def can_move(self, node: int, new_parent: int) -> bool:
        """Return True if `node` is not in `new_parent` yet, and moving it creates no cycle or duplicate feature."""
        if node in self.features:
            return all(self.features.get(child) != self.features[node] for child in self.children[new_parent])
        return new_parent != self.get_parent(node) and new_parent not in self.get_topological_order(node)

    def move_node(self, node: int, parent: int) -> None:
        self._detach_node(node)
        self.nodes[node, PARENT] = parent
        self.children[parent] += (node,)

    def remove_node(self, node: int) -> None:
        """Remove `node`, and move its children to its parent."""
        for child in self.children.get(node, ()):
            self.move_node(child, self.get_parent(node))
        self._detach_node(node)
        (self.features if node in self.features else self.children).pop(node)
        self.names.pop(node, None)

    def merge_duplicate_features(self, concept: int) -> None:
        """Merge the children of `concept` that read the same feature, by adding their weights."""
        first_nodes: dict[int, int] = {}
        for child in self.children[concept]:
            if child in self.features and (first_node := first_nodes.setdefault(self.features[child], child)) != child:
                self.get_weights(first_node)[:] += self.get_weights(child)
                self.remove_node(child)

    def _detach_node(self, node: int) -> None:
        parent = self.get_parent(node)
        self.children[parent] = tuple(child for child in self.children[parent] if child != node)

    def _add_node(self, parent: int, source: int, size: int, direction: int) -> int:
        node = next(node for node in range(len(self.nodes)) if node not in self.children and node not in self.features)
        self.nodes[node], self.parameters[node] = (parent, source, size, direction, True), 0
        self.children[parent] += (node,)
        return node
