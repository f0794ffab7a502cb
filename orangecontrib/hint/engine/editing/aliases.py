"""Detection of columns that were renamed upstream, so that existing edits still match their concepts."""

from typing import Any
from zlib import crc32

from ..data.feature import Feature
from ..model.hierarchy import Hierarchy


def compute_column_fingerprint(hierarchy: Hierarchy) -> dict[str, Any]:
    """Return the feature names with their digests, the number of dropped columns, and the target name."""
    return {
        "features": [[feature.name, _compute_digest(feature)] for feature in hierarchy.features],
        "unread": len(hierarchy.dropped),
        "target": hierarchy.root.name if hierarchy.root else "",
    }


def find_previous_names(hierarchy: Hierarchy, fingerprint: dict[str, Any] | None) -> dict[str, str]:
    """Map the name of each renamed feature or target to its name in `fingerprint`.

    A feature counts as renamed if its name is new, and its digest equals that of a feature which no longer exists.
    """
    n_columns = len(hierarchy.features) + len(hierarchy.dropped)
    if not fingerprint or len(fingerprint["features"]) + fingerprint["unread"] != n_columns:
        return {}
    old_digests, current_names = dict(fingerprint["features"]), {*hierarchy.positions, *hierarchy.dropped}
    removed_names, previous_names = [name for name in old_digests if name not in current_names], {}
    for feature in hierarchy.features:
        matching_name = next((name for name in removed_names if old_digests[name] == _compute_digest(feature)), None)
        if feature.name not in old_digests and matching_name is not None:
            previous_names[feature.name] = removed_names.pop(removed_names.index(matching_name))
    is_same_model = not removed_names and len(old_digests) == len(hierarchy.features)
    if is_same_model and hierarchy.root and fingerprint["target"] not in current_names:
        previous_names[hierarchy.root.name] = fingerprint["target"]
    return previous_names


def _compute_digest(feature: Feature) -> int:
    """Return a checksum of the labels and proportions of `feature`."""
    return crc32(ascii((feature.values, [round(float(proportion), 6) for proportion in feature.proportions])).encode())
