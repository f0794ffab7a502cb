"""Colouring of the incompatibility graph."""

import numpy as np

from ..runtime.arrays import CODE, MISSING, Codes, Ints
from ..runtime.jit import bare_kernel, subkernel
from .graph import IncompatibilityGraph

#: Work budget of the search for fewer colours, in visited graph entries. A larger one is exact on larger graphs.
MAX_SEARCH_WORK = 1_000_000


def colour_graph(graph: IncompatibilityGraph) -> tuple[Codes, int]:
    """Return the colour of each column (MISSING for an empty one) and the number of colours.

    The first pass is the authors' greedy heuristic: columns are taken by decreasing degree, and each gets the
    permitted colour whose members agree with it most. Backtracking in DSATUR order (Brélaz, 1979), with the same colour
    preference, then tries one colour fewer until that fails. The result is minimal unless `MAX_SEARCH_WORK` runs out.
    """
    n = len(graph.conflicts)
    best_colours, scratch = np.empty(n, CODE), np.empty((2 * n + 5, n), np.int32)
    degrees = np.count_nonzero(graph.conflicts, axis=1)
    return best_colours, _search_colouring(
        graph.conflicts, graph.agreements, degrees, MAX_SEARCH_WORK // n, best_colours, scratch
    )


@bare_kernel
def _search_colouring(
    conflicts: Ints, agreements: Ints, degrees: Ints, remaining_steps: int, best_colours: Codes, scratch: Ints
) -> int:
    """Write the best colouring found to `best_colours` (n,), and return its number of colours.

    `scratch` is (2n + 5, n). The first pass always completes, even if it exceeds `remaining_steps`.
    """
    n = len(best_colours)
    colours, saturation, path, n_used, scores = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    conflict_counts, is_tried = scratch[5 : 5 + n], scratch[5 + n :]
    best_colour_count, depth, needs_restart, is_forward = n + 1, 0, True, True
    while depth >= 0 and (remaining_steps > 0 or best_colour_count > n):
        remaining_steps -= 1
        if needs_restart:
            for node in range(n):
                colours[node], saturation[node] = MISSING, 0
                for colour in range(n):
                    conflict_counts[node, colour] = 0
            depth, needs_restart = 0, False
        used_colour_count = n_used[depth - 1] if depth > 0 else 0
        if is_forward:
            node = _select_next_node(agreements, degrees, colours, saturation, n if best_colour_count <= n else 0)
            if node == MISSING:
                for node in range(n):
                    best_colours[node] = colours[node]
                best_colour_count, needs_restart = used_colour_count, True
                continue
            path[depth] = node
            for colour in range(n):
                is_tried[depth, colour] = 0
        else:
            node = path[depth]
            _update_saturation(conflicts[node], colours[node], np.int64(-1), conflict_counts, saturation)
            colours[node] = MISSING
        colour = _select_colour(
            agreements[node],
            colours,
            min(used_colour_count + 1, best_colour_count - 1),
            conflict_counts[node],
            is_tried[depth],
            scores,
        )
        is_forward = colour != MISSING
        if is_forward:
            colours[node], is_tried[depth, colour], n_used[depth] = colour, 1, max(used_colour_count, colour + 1)
            _update_saturation(conflicts[node], colours[node], np.int64(1), conflict_counts, saturation)
        depth += 1 if is_forward else -1
    return best_colour_count


@subkernel
def _select_next_node(agreements: Ints, degrees: Ints, colours: Ints, saturation: Ints, saturation_weight: int) -> int:
    """Return the uncoloured, non-empty column with the highest priority, or MISSING if there is none."""
    best_node, best_priority = MISSING, -1
    for node in range(len(colours)):
        priority = saturation[node] * saturation_weight + degrees[node]
        if colours[node] == MISSING and agreements[node, node] > 0 and priority > best_priority:
            best_node, best_priority = node, priority
    return best_node


@subkernel
def _select_colour(
    agreements: Ints, colours: Ints, n_colours: int, conflict_counts: Ints, is_tried: Ints, scores: Ints
) -> int:
    """Return the untried, conflict-free colour with the most `agreements`, or MISSING if there is none.

    Ties go to the lowest colour, so an unused colour is selected only if no other is permitted.
    """
    for colour in range(n_colours):
        scores[colour] = 0
    for other in range(len(colours)):
        if colours[other] != MISSING:
            scores[colours[other]] += agreements[other]
    best_colour, best_score = MISSING, -1
    for colour in range(n_colours):
        if conflict_counts[colour] == 0 and is_tried[colour] == 0 and scores[colour] > best_score:
            best_colour, best_score = colour, scores[colour]
    return best_colour


@subkernel
def _update_saturation(conflicts: Ints, colour: int, delta: np.int64, conflict_counts: Ints, saturation: Ints) -> None:
    """Update the neighbours' counts after assigning (`delta` = 1) or unassigning (`delta` = -1) `colour`."""
    for neighbour in range(len(conflicts)):
        if conflicts[neighbour] > 0:
            saturation[neighbour] -= conflict_counts[neighbour, colour] > 0
            conflict_counts[neighbour, colour] += delta
            saturation[neighbour] += conflict_counts[neighbour, colour] > 0
