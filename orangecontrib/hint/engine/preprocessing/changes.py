"""Result types of redundancy removal."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Codes


class Change(NamedTuple):
    """The removal of a feature, or a merge of some of its values, as listed in `RemoveRedundant.fit(data).changes`.

    Attributes
    ----------
    feature : str
        The name of the feature.
    merged : tuple of tuple of str
        The original values in each new value. Empty if the feature is dropped.
    reason : str
        A sentence that explains the change.
    evidence : str
        Sentences with the supporting statistics. May be empty.
    is_untested : bool, default=False
        True if the data has no rows that could have refuted the change.
    is_vetoed : bool, default=False
        True if the change was found but not applied, because the feature is in `keep`.

    Examples
    --------
    >>> from orangecontrib.hint import RemoveRedundant
    >>> from orangecontrib.hint.samples import load_sample
    >>> removal = RemoveRedundant(method="min_complexity").fit(load_sample("monk-1-all"))
    >>> sorted((change.feature, change.merged) for change in removal.changes)
    [('x3', ()), ('x4', ()), ('x5', (('1',), ('2', '3', '4'))), ('x6', ())]
    """

    feature: str
    merged: tuple[tuple[str, ...], ...]
    reason: str
    evidence: str
    is_untested: bool = False
    is_vetoed: bool = False


@dataclass(frozen=True)
class Removal:
    """The result of redundancy removal.

    Attributes
    ----------
    hierarchy : Hierarchy
        Its `outputs` are the retained features, or the concepts that replace them, in column order.
    changes : tuple of Change
        The changes in the order in which they were found.
    full_hierarchy : Hierarchy or None, default=None
        Every feature and every merge, regardless of vetoes. None if a veto could alter the other changes.
    """

    hierarchy: Hierarchy
    changes: tuple[Change, ...]
    full_hierarchy: Hierarchy | None = None

    def with_vetoes(self, keep: Collection[str]) -> "Removal":
        """Return a copy in which exactly the changes to features in `keep` are vetoed. Needs `full_hierarchy`."""
        assert self.full_hierarchy is not None
        changes = tuple(change._replace(is_vetoed=change.feature in keep) for change in self.changes)
        outputs = {feature.name: feature.name for feature in self.full_hierarchy.features}
        merged_names = {concept.inputs[0]: concept.name for concept in self.full_hierarchy.concepts}
        for change in changes:
            if change.merged and not change.is_vetoed:
                outputs[change.feature] = merged_names[change.feature]
            elif not change.is_vetoed:
                del outputs[change.feature]
        return Removal(self.full_hierarchy.below(outputs.values()), changes, self.full_hierarchy)


def group_values_by_label(values: tuple[str, ...], labels: Codes) -> tuple[tuple[str, ...], ...]:
    """Group `values` by their `labels`, in label order."""
    return tuple(tuple(values[code] for code in np.flatnonzero(labels == label)) for label in np.unique(labels))
