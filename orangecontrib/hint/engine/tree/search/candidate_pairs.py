"""Ranking of node pairs by how much of the current tree's residuals their interaction explains."""

from typing import NamedTuple

import numpy as np

from ...inputs.interactions import compute_interaction_scores
from ...runtime.arrays import CODE
from ..fitting.fitter import TableFitter
from ..objective.structure import Tree

_MAX_PAIRINGS = 200  # kept per ranking: any more would be stale before they are tried
# In standard deviations. The z-scores are scaled to at most the first, so that the Gumbel noise always matters.
_MAX_Z_SCORE, _GUMBEL_SCALE = 6.0, 0.7
_EDGE_WORK = 30_000  # measured nanoseconds per edge


class Pairing(NamedTuple):
    """A suggestion to combine `new_input` with `existing_input` in or below `concept`."""

    concept: int
    existing_input: int  # an input of `concept`
    new_input: int  # a feature, or a concept from elsewhere in the tree


def rank_pairings(tree: Tree, fitter: TableFitter, rng: np.random.Generator) -> list[Pairing]:
    """Return pairings in ascending order of their randomly perturbed interaction z-score on the concept's residuals."""
    edges, weights = list(tree.iter_edges()), fitter.padded_weights
    if not edges:
        return []
    messages, inner_keys = fitter.compute_messages(tree), tree.get_inner_concepts()
    nodes = [*range(len(fitter.sizes)), *inner_keys]
    codes = np.vstack([fitter.padded_codes, *(messages.upward[key].argmax(0).astype(CODE) for key in inner_keys)])
    sizes = np.array([*fitter.sizes, *(tree.concepts[key].size for key in inner_keys)])
    residuals = {}
    for key, concept in tree.concepts.items():
        assert concept.prior is not None
        # The residual is the shift in the concept's expected value, on its prior's scale, from observing the class.
        shifts = (
            concept.prior[: concept.size].astype(np.float32)[:, None]
            * messages.upward[key]
            * (messages.downward[key] - weights)
        )
        residuals[key] = shifts.sum(0) / np.sqrt(weights + 1e-9)
    z_scores = np.empty((len(edges), len(nodes)))
    for edge_scores, (key, existing_input) in zip(z_scores, edges, strict=True):
        edge_scores[:] = compute_interaction_scores(
            codes[nodes.index(existing_input)], sizes[nodes.index(existing_input)], codes, sizes, residuals[key]
        )
        edge_scores[[nodes.index(child) for child in tree.concepts[key].inputs]] = -np.inf
    fitter.work += len(edges) * (codes.size + _EDGE_WORK)
    z_scores = z_scores / max(1.0, z_scores.max() / _MAX_Z_SCORE) + rng.gumbel(0, _GUMBEL_SCALE, z_scores.shape)
    best_indices = [
        divmod(flat_index, len(nodes)) for flat_index in np.argsort(z_scores, axis=None)[-_MAX_PAIRINGS:].tolist()
    ]
    return [
        Pairing._make((*edges[edge], nodes[node])) for edge, node in best_indices if np.isfinite(z_scores[edge, node])
    ]
