"""The tree of soft tables that the search operates on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...runtime.arrays import Floats

ROOT = -1
_MAX_DETERMINISTIC_IMPURITY = 0.03  # fraction of the row weight that does not take its cell's most probable value
_INITIAL_NOISE = 0.05  # label noise rate before a fit; with less, the first errors would dominate the gradient

#: User-defined concepts by name, children first. Each maps its members (feature indices or concept names) to the number
#: of uses of that feature in the tree. A move preserves the groups, and uses no member elsewhere, if this is unchanged.
type Groups = dict[str, dict[int | str | None, int]]


class SoftConcept(NamedTuple):
    """A conditional probability table. A non-negative input is a feature index; a negative one is a concept key."""

    inputs: tuple[int, ...]
    table: Floats  # (*input sizes, values): P(value | cell)
    mass: Floats  # (*input sizes): the expected weight of the rows in each cell
    name: str | None = None  # set for a user-defined group
    prior: Floats | None = None  # fitted prior parameters; see table_prior
    prior_mean: Floats | None = None  # the prior's mean, shaped like the table

    @property
    def size(self) -> int:
        """The number of output values."""
        return int(self.table.shape[-1])

    @property
    def impurity(self) -> float:
        """The expected weight of the rows that do not take their cell's most probable value."""
        return float((self.mass * (1 - self.table.max(-1))).sum())


@dataclass
class Tree:
    """Soft concepts by key. A concept has one parent, and a feature may have several. Edits mutate a copy."""

    concepts: dict[int, SoftConcept]
    noise: float = _INITIAL_NOISE  # label noise rate: the fraction of labels drawn uniformly at random
    score: float = float("-inf")
    log_likelihood: float = float("-inf")
    cost: float = 0.0  # penalty for the tables and the structure, in nats

    def copy(self) -> Tree:
        """Return a shallow copy with the score, log likelihood and cost reset."""
        return Tree(dict(self.concepts), self.noise)

    @property
    def description_length(self) -> float:
        """The code length of the tree plus that of the labels given the tree, in nats."""
        return self.cost - self.log_likelihood

    @property
    def n_rules(self) -> int:
        return sum(concept.mass.size for concept in self.concepts.values())

    @property
    def impurity(self) -> float:
        return sum(concept.impurity for concept in self.concepts.values())

    @property
    def is_deterministic(self) -> bool:
        """Whether the tables are nearly deterministic, so that only label noise is unexplained."""
        return bool(
            self.impurity < _MAX_DETERMINISTIC_IMPURITY * sum(concept.mass.sum() for concept in self.concepts.values())
        )

    @property
    def n_edges(self) -> int:
        return sum(len(concept.inputs) for concept in self.concepts.values())

    def get_inner_concepts(self) -> list[int]:
        return [key for key in self.concepts if key != ROOT]

    def add_concept(self, concept: SoftConcept) -> int:
        """Store `concept` under a new key and return the key. The caller attaches it to a parent."""
        key = min(ROOT, min(self.concepts, default=ROOT)) - 1
        self.concepts[key] = concept
        return key

    def get_topological_order(self, subtree_root: int = ROOT) -> list[int]:
        """Return the concept keys in the subtree of `subtree_root`, children first."""
        keys = [subtree_root]
        for key in keys:
            keys.extend(child for child in self.concepts[key].inputs if child < 0)
        return keys[::-1]

    def get_parent(self, key: int) -> int:
        return next(parent_key for parent_key, concept in self.concepts.items() if key in concept.inputs)

    def iter_edges(self) -> Iterator[tuple[int, int]]:
        """Iterate over the (concept key, input) pairs."""
        return ((key, child) for key, concept in self.concepts.items() for child in concept.inputs)

    def get_features(self, subtree_root: int = ROOT) -> list[int]:
        """Return the features in the subtree of `subtree_root`, once per use."""
        if subtree_root >= 0:
            return [subtree_root]
        return [
            child
            for key in self.get_topological_order(subtree_root)
            for child in self.concepts[key].inputs
            if child >= 0
        ]

    def propagate_directions(self, feature_directions: Mapping[int, int]) -> Mapping[int, int]:
        """Return `feature_directions` plus 1 for each ancestor concept, whose values must rise with the target."""
        directions = dict(feature_directions)
        for key in self.get_topological_order() if feature_directions else ():
            if not directions.keys().isdisjoint(self.concepts[key].inputs):
                directions[key] = 1
        return directions

    def hash_structure(self, subtree_root: int = ROOT) -> int:
        """Hash the structure below `subtree_root`, ignoring table contents, concept keys and input order."""
        if subtree_root >= 0:
            return subtree_root
        concept = self.concepts[subtree_root]
        return hash((concept.size, *sorted(map(self.hash_structure, concept.inputs))))

    def extract_subtrees(self, subtree_roots: list[int]) -> Tree:
        """Return a rootless tree that holds the subtrees of `subtree_roots`."""
        return Tree(
            {
                key: self.concepts[key]
                for subtree_root in subtree_roots
                for key in self.get_topological_order(subtree_root)
            },
            self.noise,
        )

    def get_groups(self) -> Groups:
        named_concepts = [
            concept for concept in map(self.concepts.__getitem__, self.get_topological_order()) if concept.name
        ]
        feature_uses = self.get_features() if named_concepts else []
        return {
            str(concept.name): {
                child if child >= 0 else self.concepts[child].name: feature_uses.count(child)
                for child in concept.inputs
            }
            for concept in named_concepts
        }
