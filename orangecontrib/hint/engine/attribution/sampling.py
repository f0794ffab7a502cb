"""Permutation sampling of Shapley values, for indexes and for tables without an exact algorithm."""

from collections.abc import Callable

import numpy as np

from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Codes, Floats
from .background_rows import sample_background_rows

_N_PERMUTATIONS = 32  # each is also used in reverse (antithetic sampling), which covers all orders of two inputs


def estimate_shapley(
    subgraph: Hierarchy, function: Callable[[Codes, Floats], Floats], codes: Codes, numbers: Floats
) -> Floats:
    """Estimate the Shapley values of `function`, of shape (rows, features, scores).

    Each permutation starts from a background row and substitutes the explained row's features one at a time.
    """
    number_columns = {feature.name: index for index, feature in enumerate(subgraph.continuous_features)}
    full_scores, rng = function(codes, numbers), np.random.default_rng(0)
    values = np.zeros((len(codes), len(subgraph.features), full_scores.shape[1]))
    background_rows = sample_background_rows(subgraph, _N_PERMUTATIONS)
    for *background_row, background_scores in zip(*background_rows, function(*background_rows), strict=True):
        permutation = rng.permutation(len(subgraph.features))
        for order in (permutation, permutation[::-1]):
            mixed_codes, mixed_numbers = (np.tile(cells, (len(codes), 1)) for cells in background_row)
            before = background_scores
            for index in order:
                mixed_codes[:, index] = codes[:, index]
                if (column := number_columns.get(subgraph.features[index].name)) is not None:
                    mixed_numbers[:, column] = numbers[:, column]
                after = full_scores if index == order[-1] else function(mixed_codes, mixed_numbers)
                values[:, index] += after - before
                before = after
    return values / (2 * _N_PERMUTATIONS)
