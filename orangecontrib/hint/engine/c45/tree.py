"""A fitted C4.5 tree and its hyperparameters."""

from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from ..runtime.arrays import Floats, Ints

#: Orange builds, draws and pickles trees recursively, so deeper ones would overflow the stack.
MAX_DEPTH = 100


class DecisionTree(NamedTuple):
    """A tree stored as parallel arrays. The root is node 0; a node's children have consecutive, higher indices.

    A nominal split has one child per value. A numeric split has two: `<= threshold` and `> threshold`.
    """

    column: Ints  # (nodes,): the split column
    threshold: Floats  # (nodes,): NaN in a nominal split
    first_child: Ints  # (nodes,)
    n_children: Ints  # (nodes,): 0 in a leaf
    counts: Floats  # (nodes, classes): weighted class counts of the training rows; all 0 in an empty branch


@dataclass(frozen=True)
class TreeOptions:
    """Hyperparameters of C4.5, documented in `C45Learner`."""

    min_samples_leaf: float = 2
    prune: bool = True
    confidence: float = 0.25
    subtree_raising: bool = True

    def __post_init__(self) -> None:
        if not self.min_samples_leaf > 0:
            raise InputError(f"min_samples_leaf must be above 0, not {self.min_samples_leaf!r}.")
        if not 0 < self.confidence <= 0.5:
            raise InputError(f"confidence must be above 0 and at most 0.5, not {self.confidence!r}.")
