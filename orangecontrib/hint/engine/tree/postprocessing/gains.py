"""The contribution of each concept of a tree to its predictions, measured by ablation."""

import numpy as np

from ..fitting.fitter import TableFitter
from ..objective.structure import Tree
from .simplification import simplify_tree

_OPTIMISM_FRACTION = 0.5  # fraction of a selected tree's cost that it is expected to lose on new rows


def compute_concept_gains(tree: Tree, fitter: TableFitter) -> dict[frozenset[int], float]:
    """Return the fraction of the estimated held-out loss that each concept saves, keyed by the columns below it.

    The baseline is the tree with that concept's table replaced by its marginal distribution.
    """
    tree, gains = simplify_tree(tree, allow_split=not fitter.directions), {}
    fitted_tree = fitter.fit(tree, 0)
    for key in tree.get_inner_concepts():
        concept, ablated_tree = fitted_tree.concepts[key], fitted_tree.copy()
        marginal = np.average(concept.table.reshape(-1, concept.size), 0, concept.mass.ravel())
        ablated_tree.concepts[key] = concept._replace(table=np.broadcast_to(marginal, concept.table.shape))
        likelihood_drop = max(0.0, fitted_tree.log_likelihood - fitter.fit(ablated_tree, 0).log_likelihood)
        columns = frozenset(fitter.encodings[feature].column for feature in tree.get_features(key))
        gains[columns] = likelihood_drop / (
            likelihood_drop + max(_OPTIMISM_FRACTION * fitted_tree.cost - fitted_tree.log_likelihood, 1.0)
        )
    return gains
