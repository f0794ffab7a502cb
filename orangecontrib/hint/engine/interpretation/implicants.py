"""Compact form of a table. As in logic minimization, an implicant is a Cartesian product of rules with one output."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..model.lookup import Lookup
from ..runtime.arrays import Flags, Ints

#: A longer list is unreadable, and takes noticeable time to find.
MAX_IMPLICANTS = 200


class Implicant(NamedTuple):
    conditions: tuple[tuple[int, ...], ...]  # allowed codes of each input
    output: int
    cells: Ints  # indices of the covered rules


def find_implicants(table: Lookup) -> list[Implicant] | None:
    """Return an exact, irredundant cover of `table`, found greedily. Overlapping implicants have the same output.

    Return None if `table` is sparse or the greedy cover exceeds `MAX_IMPLICANTS`.
    """
    if not table.is_dense:
        return None
    rule_indices = np.arange(table.n_rules).reshape(table.shape)
    cover_counts = np.zeros(table.n_rules, int)
    cover: list[Implicant] = []
    axes = list(range(len(table.shape)))
    while not cover_counts.all():
        if len(cover) == MAX_IMPLICANTS:
            return None
        seed = int(cover_counts.argmin())
        output = int(table.outputs[seed])
        has_output = (table.outputs == output).reshape(table.shape)
        boxes = [_expand_box(has_output, np.unravel_index(seed, table.shape), order) for order in (axes, axes[::-1])]
        candidates = [Implicant(box, output, rule_indices[np.ix_(*box)].ravel()) for box in boxes]
        cover.append(max(candidates, key=lambda implicant: int((cover_counts[implicant.cells] == 0).sum())))
        cover_counts[cover[-1].cells] += 1
    irredundant_cover = []
    for implicant in sorted(cover, key=lambda implicant: len(implicant.cells)):
        if cover_counts[implicant.cells].min() > 1:
            cover_counts[implicant.cells] -= 1
        else:
            irredundant_cover.append(implicant)
    return sorted(
        irredundant_cover, key=lambda implicant: (implicant.output, -len(implicant.cells), implicant.conditions)
    )


def _expand_box(has_output: Flags, seed: Sequence[np.intp], axes: Sequence[int]) -> tuple[tuple[int, ...], ...]:
    """Expand the cell `seed` along each of `axes` in turn, to all codes for which `has_output` stays true."""
    allowed_values = {}
    for n_expanded, axis in enumerate(axes):
        axis_mask = has_output[
            tuple(0 if a in axes[:n_expanded] else slice(None) if a == axis else s for a, s in enumerate(seed))
        ]
        allowed_values[axis] = tuple(np.flatnonzero(axis_mask).tolist())
        has_output = np.asarray(has_output.compress(axis_mask, axis).all(axis, keepdims=True))
    return tuple(allowed_values[axis] for axis in sorted(allowed_values))
