"""The naive Bayes fallback of a sparse table, viewed as additive points."""

import numpy as np

from ..model.lookup import Lookup
from ..runtime.arrays import Floats, compute_offsets

_N_SAMPLED_RULES = 200


def compute_fallback_points(table: Lookup) -> Floats:
    """Return `table.fallback` with each row centred on its median, which leaves the softmax unchanged."""
    assert table.fallback is not None
    return table.fallback - np.median(table.fallback, axis=1, keepdims=True)


def is_additive_table(table: Lookup) -> bool:
    """Return True if the fallback reproduces the distributions of most listed rules. Corrected ones may differ."""
    if table.rows is None or table.distributions is None or not table.n_rules:
        return False
    fallback_points, sample = compute_fallback_points(table), slice(None, None, 1 + table.n_rules // _N_SAMPLED_RULES)
    totals = fallback_points[0] + fallback_points[1 + compute_offsets(table.shape)[:-1] + table.rows[sample]].sum(1)
    odds = np.exp(totals - totals.max(1, keepdims=True))
    return bool(np.isclose(odds / odds.sum(1, keepdims=True), table.distributions[sample]).all(1).mean() > 0.5)
