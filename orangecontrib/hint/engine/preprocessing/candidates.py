"""Request and result types of feature construction."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ..model.hierarchy import Hierarchy
from ..options import validate_integer

#: The default maximum number of values of a new feature. Orange's Tree widget fails on more.
MAX_VALUES = 16

#: The sorted names of a candidate's leaf columns. Unlike its name, they identify it across refits.
type Leaves = tuple[str, ...]


def normalize_leaves(names: Iterable[str]) -> Leaves:
    return tuple(sorted(set(names)))


def validate_counts(n_features: int, max_values: int) -> None:
    validate_integer("n_features", n_features, 0)
    validate_integer("max_values", max_values, 2)


class RankingRequest(NamedTuple):
    n_candidates: int  # the maximum length of the ranking
    max_values: int  # the maximum number of values of a ranked candidate
    required_leaves: Sequence[Leaves]  # always constructed; they do not affect the ranking


class Candidate(NamedTuple):
    """A candidate for a new feature.

    Attributes
    ----------
    name : str
        The name of its concept in `Ranking.hierarchy`.
    leaves : tuple of str
        The sorted names of the columns that it is computed from.
    evidence : str
        A sentence that explains its rank.
    is_ranked : bool, default=True
        False if it is listed only because its bound set was in `include`.
    """

    name: str
    leaves: Leaves
    evidence: str
    is_ranked: bool = True


@dataclass(frozen=True)
class Ranking:
    """Candidate features, as returned by `ConstructFeatures.rank`.

    Attributes
    ----------
    hierarchy : Hierarchy
        A hierarchy without a root, with one output per candidate. A candidate may read other concepts.
    candidates : tuple of Candidate
        The ranked candidates, best first, followed by the included ones that did not rank.
        No two have the same leaves.

    Examples
    --------
    >>> from orangecontrib.hint import ConstructFeatures
    >>> from orangecontrib.hint.samples import load_sample
    >>> ranking = ConstructFeatures(method="min_complexity").rank(load_sample("table-1"))
    >>> ranking.candidates[0].leaves, ranking.candidates[0].evidence
    (('x2', 'x3'), '6 combinations need 3 values.')
    """

    hierarchy: Hierarchy
    candidates: tuple[Candidate, ...]

    @classmethod
    def from_hierarchy(cls, hierarchy: Hierarchy, evidence: Iterable[str], n_ranked: int) -> Self:
        """Create one candidate per output of `hierarchy`. The first `n_ranked` are marked as ranked."""
        candidates = (
            Candidate(name, normalize_leaves(hierarchy[name].leaves), text, rank < n_ranked)
            for rank, (name, text) in enumerate(zip(hierarchy.outputs, evidence, strict=True))
        )
        return cls(hierarchy, tuple(candidates))

    def select_features(
        self, n_features: int, include: Collection[Leaves] = (), exclude: Collection[Leaves] = ()
    ) -> Hierarchy:
        """Return the subhierarchy of the first `n_features` ranked candidates, less `exclude`, plus `include`."""
        return self.hierarchy.below(
            candidate.name
            for rank, candidate in enumerate(self.candidates)
            if candidate.leaves in include
            or (candidate.is_ranked and rank < n_features and candidate.leaves not in exclude)
        )
