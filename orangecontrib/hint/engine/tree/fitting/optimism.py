"""The optimism of a tree: how many nats its training loss is expected to understate its loss on new rows."""

from collections.abc import Sequence

import numpy as np

from ...inputs.feature_encoding import FeatureEncoding
from ..objective.structure import Tree

# Optimism as a fraction of the tree's cost. The search overfits more on noisy data, so the fraction rises from the
# first value to the second as more of the loss is left unexplained.
_EXACT_OPTIMISM, _NOISY_OPTIMISM = 0.45, 0.95
_EXACT_LOSS_RATIO, _NOISY_LOSS_RATIO = 0.07, 0.237  # fractions of the null loss
_OPTIMISM_PER_CUT = 2.0  # nats that each cut of a continuous feature gains by chance


def estimate_tree_optimism(tree: Tree, encodings: Sequence[FeatureEncoding], null_loss: float) -> float:
    """Estimate the optimism of `tree`, in nats. `null_loss` is the loss of a model without inputs."""
    loss_ratio = -tree.log_likelihood / max(null_loss, 1e-9)
    cost_fraction = np.interp(loss_ratio, [_EXACT_LOSS_RATIO, _NOISY_LOSS_RATIO], [_EXACT_OPTIMISM, _NOISY_OPTIMISM])
    # Cuts can be moved until noise is fitted exactly, so continuous features raise the fraction.
    cost_fraction += (
        (_NOISY_OPTIMISM - cost_fraction)
        * len(_get_continuous_encodings(tree, encodings))
        / max(1, len(set(tree.get_features())))
    )
    return float(cost_fraction * tree.cost + estimate_cut_optimism(tree, encodings))


def estimate_cut_optimism(tree: Tree, encodings: Sequence[FeatureEncoding]) -> float:
    """Estimate the nats that `tree` gains by chance from the cuts of its continuous features."""
    return _OPTIMISM_PER_CUT * sum(
        len(np.unique(encoding.codes[:-1])) - 1 for encoding in _get_continuous_encodings(tree, encodings)
    )


def _get_continuous_encodings(tree: Tree, encodings: Sequence[FeatureEncoding]) -> list[FeatureEncoding]:
    return [encodings[feature] for feature in set(tree.get_features()) if encodings[feature].is_continuous]
