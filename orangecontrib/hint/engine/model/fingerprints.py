"""Content hashes that identify concepts which compute the same function."""

from hashlib import blake2b

from .hierarchy import Hierarchy
from .lookup import Lookup
from .sums import Sum


def compute_fingerprints(hierarchy: Hierarchy) -> dict[str, bytes]:
    """Return a digest for each node of its labels, its table and all nodes below it, excluding concept names."""
    digests = {
        feature.name: _compute_digest(
            repr((feature.name, feature.values, feature.cuts, feature.missing_is_value)).encode()
        )
        for feature in hierarchy.features
    }
    for concept in hierarchy.concepts:
        inputs = map(digests.__getitem__, concept.inputs)
        digests[concept.name] = _compute_digest(
            repr(concept.values).encode(), *inputs, *_serialize_table(concept.table)
        )
    return digests


def _serialize_table(table: Lookup | Sum) -> list[bytes]:
    if isinstance(table, Lookup):
        return [
            array.tobytes() for array in (table.outputs, table.rows, table.fallback, table.choices) if array is not None
        ]
    arrays = [table.intercept, *(array for term in table.terms for array in (term.points, term.support, term.knots))]
    link = repr((table.link, table.classes, table.thresholds)).encode()
    return [link, *(array.tobytes() for array in arrays if array is not None)]


def _compute_digest(*chunks: bytes) -> bytes:
    return blake2b(b"".join(chunks), digest_size=16).digest()
