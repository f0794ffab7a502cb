"""Synthetic background rows, which replace the training data that a hierarchy does not store."""

import zlib

import numpy as np

from ..interpretation.sums.distributions import interpolate_quantiles
from ..model.hierarchy import Hierarchy
from ..runtime.arrays import CODE, Codes, Floats


def sample_background_rows(hierarchy: Hierarchy, n_rows: int) -> tuple[Codes, Floats]:
    """Sample `codes` and `numbers` for `evaluate_hierarchy` from the features' independent training marginals."""
    codes = np.empty((n_rows, len(hierarchy.features)), CODE)
    numbers = {}
    missing_fractions = {
        name: term.support[-1] / max(term.support.sum(), 1e-300)
        for concept in hierarchy.sums
        for name, term in zip(concept.inputs, concept.sum.terms, strict=True)
        if term.has_rule_for_missing
    }
    for index, feature in enumerate(hierarchy.features):
        # Seed by name, so that the sample does not depend on the column order.
        rng = np.random.default_rng(zlib.crc32(feature.name.encode(errors="replace")))
        levels = (rng.permutation(n_rows) + 0.5) / n_rows
        codes[:, index] = np.cumsum(feature.proportions)[:-1].searchsorted(levels)
        if feature in hierarchy.continuous_features:
            known_fraction = 1 - missing_fractions.get(feature.name, feature.proportions[-1] * feature.missing_is_value)
            numbers[feature.name] = np.where(
                levels < known_fraction, interpolate_quantiles(feature, levels / max(known_fraction, 1e-9)), np.nan
            )
    return codes, np.array(list(numbers.values())).reshape(len(numbers), n_rows).T
