"""The information that a feature adds about the class, given the features selected before it."""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from ...inputs.rows import Rows
from ...runtime.arrays import MISSING, Codes, Ints

_PRIOR_WEIGHTS = np.array([[1.0], [8.0], [64.0]])


class RowPartition:
    """A partition of the rows into cells by the values of the selected features. MISSING counts as a value."""

    def __init__(self, rows: Rows, cells: Ints | None = None) -> None:
        self._rows = rows
        self._cells = np.zeros(len(rows.y), np.int64) if cells is None else cells
        _, pairs = np.unique(self._cells * rows.n_classes + rows.y, return_inverse=True)
        # (rows,): the relative frequency of each row's class in its cell.
        self._class_fractions = (
            np.bincount(pairs, rows.weights)[pairs] / np.bincount(self._cells, rows.weights)[self._cells]
        )
        self.total_entropy = -float(rows.weights @ np.log(self._class_fractions))  # in nats, summed over the rows

    def with_feature(self, codes: Codes) -> RowPartition:
        """Return the partition refined by the feature `codes` (rows,)."""
        return RowPartition(self._rows, np.unique(self._refine_cells(codes), return_inverse=True)[1])

    def compute_log_bayes_factor(self, codes: Codes) -> float:
        """Return the log Bayes factor for refining the partition by `codes`; negative for an irrelevant feature.

        Each new cell has a Dirichlet prior centred on its parent cell's class distribution. The concentration is the
        one in `_PRIOR_WEIGHTS` with the highest marginal likelihood.
        """
        rows = self._rows
        keys = self._refine_cells(codes) * rows.n_classes + rows.y
        pairs, inverse = np.unique(keys, return_inverse=True)
        counts, class_fractions = np.bincount(inverse, rows.weights), np.empty(len(pairs))
        class_fractions[inverse] = self._class_fractions
        totals = np.add.reduceat(counts, np.flatnonzero(np.diff(pairs // rows.n_classes, prepend=-1)))
        log_likelihoods = (
            gammaln(counts + _PRIOR_WEIGHTS * class_fractions) - gammaln(_PRIOR_WEIGHTS * class_fractions)
        ).sum(1)
        log_likelihoods -= (gammaln(totals + _PRIOR_WEIGHTS) - gammaln(_PRIOR_WEIGHTS)).sum(1)
        return float(log_likelihoods.max() + self.total_entropy)

    def _refine_cells(self, codes: Codes) -> Ints:
        return self._cells * (int(codes.max()) + 2) + (codes - MISSING)
