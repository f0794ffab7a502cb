"""Entry points for redundancy removal and feature construction, which dispatch on `options.method`."""

from collections.abc import Collection

from ..dataset import Dataset
from ..errors import InputError
from ..options import Options
from ..runtime.monitor import NULL_MONITOR, Monitor
from .auto import construction as auto_construction
from .auto import redundancy as auto_redundancy
from .candidates import Ranking, RankingRequest
from .changes import Removal
from .paper import construction, redundancy


def remove_redundancy(
    dataset: Dataset, options: Options, keep: Collection[str] = (), monitor: Monitor = NULL_MONITOR
) -> Removal:
    """Drop redundant features and merge equivalent values. The features named in `keep` are left unchanged."""
    remove = auto_redundancy.remove_redundancy if options.method == "auto" else redundancy.remove_redundancy
    return remove(dataset, options, keep, monitor)


def rank_candidates(
    dataset: Dataset, options: Options, request: RankingRequest, monitor: Monitor = NULL_MONITOR
) -> Ranking:
    """Rank candidate features. Raise `InputError` if a required bound set is empty or names an unknown column."""
    names = {column.name for column in dataset.columns}
    for leaves in request.required_leaves:
        if not leaves:
            raise InputError("A chosen bound set is empty.")
        if unknown_names := [name for name in leaves if name not in names]:
            raise InputError(f"A chosen bound set holds '{unknown_names[0]}', which is not a feature of the data.")
    rank = auto_construction.rank_candidates if options.method == "auto" else construction.rank_candidates
    return rank(dataset, options, request, monitor)
