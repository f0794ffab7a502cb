"""Feature contributions to a row's predicted probability or numeric target, and feature importances."""

from functools import cached_property

import numpy as np

from ..model.evaluation import evaluate_hierarchy
from ..model.hierarchy import Hierarchy
from ..runtime.arrays import Codes, Floats
from ..runtime.monitor import NULL_MONITOR, Monitor
from ..runtime.workers import make_row_slices
from .background_rows import sample_background_rows
from .links import rescale_contributions
from .points import adjust_to_totals, compute_root_table_shapley, compute_scorecard_shapley

_N_BACKGROUND_ROWS = 2048  # gives importances to within about 0.01
_BLOCK_ROWS = 16384


class Explainer:
    """A Shapley explainer for a hierarchy with a root. `target` is a class index, or 0 for a numeric target."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, self._root = hierarchy, hierarchy.concepts[-1]

    def compute_contributions(
        self, codes: Codes, numbers: Floats, target: int, monitor: Monitor = NULL_MONITOR
    ) -> Floats:
        """Return contributions of shape (rows, features). Each row sums to its prediction minus the base value."""
        values = np.zeros(codes.shape)
        for block in make_row_slices(len(codes), _BLOCK_ROWS) if self.hierarchy.features else ():
            monitor.report_progress(block.start / len(codes))
            raw_values, base_value = self._compute_shapley_values(codes[block], numbers[block], target)
            evaluation = evaluate_hierarchy(self.hierarchy, codes[block], numbers[block])
            predictions = (
                evaluation.target_values if self.hierarchy.gives_amounts else evaluation.probabilities[:, target]
            )
            # The prediction for a remembered row differs from that of the concepts.
            values[block] = adjust_to_totals(raw_values, predictions - base_value)
        return values

    def compute_base_value(self, target: int) -> float:
        """Return the expected prediction for `target` under the background distribution."""
        return self._compute_shapley_values(self._background_rows[0][:1], self._background_rows[1][:1], target)[1]

    def compute_importances(self) -> Floats:
        """Return each feature's fraction of the absolute contributions over all classes; all 0 if none contributes."""
        if self._root.kind == "table":
            values, _ = compute_root_table_shapley(self.hierarchy, self._output_scores, self._background_rows[0])
            magnitudes = np.abs(values).sum((0, 2))
        else:
            background_points, base_points = self._background_points
            targets = self._root.sum.classes or (0,)
            magnitudes = np.sum(
                [
                    np.abs(
                        rescale_contributions(self._root.sum, t, background_points, background_points, base_points)[0]
                    ).sum(0)
                    for t in targets
                ],
                0,
            )
        return np.asarray(magnitudes / max(magnitudes.sum(), 1e-300))

    def _compute_shapley_values(self, codes: Codes, numbers: Floats, target: int) -> tuple[Floats, float]:
        """Return contributions of shape (rows, features) and the base value, ignoring remembered rows."""
        if self._root.kind == "table":
            values, base_values = compute_root_table_shapley(self.hierarchy, self._output_scores[:, [target]], codes)
            return values[:, :, 0], float(base_values[0])
        points = compute_scorecard_shapley(self.hierarchy, codes, numbers)[0]
        return rescale_contributions(self._root.sum, target, points, *self._background_points)

    @property
    def _output_scores(self) -> Floats:
        """The scores of each value of a root table, of shape (values, scores): one-hot classes or target values."""
        table = self._root.lookup
        return np.eye(table.n_values) if table.target_values is None else table.target_values[:, None]

    @cached_property
    def _background_rows(self) -> tuple[Codes, Floats]:
        return sample_background_rows(self.hierarchy, _N_BACKGROUND_ROWS)

    @cached_property
    def _background_points(self) -> tuple[Floats, Floats]:
        return compute_scorecard_shapley(self.hierarchy, *self._background_rows)


def compute_feature_importances(hierarchy: Hierarchy) -> dict[str, float]:
    fractions = Explainer(hierarchy).compute_importances().tolist()
    return {feature.name: fraction for feature, fraction in zip(hierarchy.features, fractions, strict=True)}
