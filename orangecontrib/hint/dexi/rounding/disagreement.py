"""Measurement of the disagreement between a hierarchy and its export."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from Orange.data import Table

from ...conversion.tables import get_row_weights, to_columns, to_dense
from ...engine.data.feature import Feature
from ...engine.dataset import Column
from ...engine.errors import InputError
from ...engine.interpretation.sums.distributions import interpolate_quantiles
from ...engine.model.hierarchy import Hierarchy
from ...engine.runtime.arrays import Codes, Floats
from ...engine.runtime.monitor import Monitor
from ...engine.runtime.workers import make_row_slices
from ...model import HINTModel
from ...transform import HierarchyTransform

N_SAMPLED_ROWS = 10_000
_BLOCK_SIZE = 2000  # rows between cancellation checks


class EvaluationRows(NamedTuple):
    """Weighted rows on which two hierarchies are compared."""

    columns: tuple[Column, ...]
    x: Floats
    weights: Floats

    @classmethod
    def from_table(cls, model: HINTModel | HierarchyTransform, data: Table) -> EvaluationRows:
        if not get_row_weights(data).sum():
            raise InputError("The data has no rows.")
        table = model.data_to_model_domain(data) if isinstance(model, HINTModel) else model.extract_inputs(data)
        return cls(to_columns(table.domain.attributes), to_dense(table.X), get_row_weights(data))

    @classmethod
    def sample_from_marginals(cls, hierarchy: Hierarchy, seed: int) -> EvaluationRows:
        """Sample `N_SAMPLED_ROWS` rows, drawing each feature independently from its training distribution."""
        rng, features = np.random.default_rng(seed), hierarchy.features
        x = np.empty((N_SAMPLED_ROWS, len(features)))
        for index, feature in enumerate(features):
            x[:, index] = _sample_feature(feature, feature in hierarchy.continuous_features, rng)
        columns = tuple(Column(f.name, f.known_values if f.cuts is None else None) for f in features)
        return cls(columns, x, np.ones(N_SAMPLED_ROWS))

    def predict_outputs(self, hierarchy: Hierarchy, outputs: list[str], monitor: Monitor) -> Codes:
        """Return the codes that `hierarchy` predicts for the nodes in `outputs`, with shape (rows, outputs)."""
        from ...engine.model.evaluation import encode_rows, evaluate_hierarchy  # widget discovery must not load Numba

        output_indices, blocks = [hierarchy.positions[name] for name in outputs], []
        for block in make_row_slices(len(self.x), _BLOCK_SIZE):
            monitor.report_progress(block.start / len(self.x))
            evaluation = evaluate_hierarchy(hierarchy, *encode_rows(hierarchy, self.columns, self.x[block]))
            blocks.append(evaluation.values[:, output_indices])
        return np.concatenate(blocks)

    def compute_disagreement_rate(self, before: Codes, after: Codes) -> float:
        """Return the weighted fraction of rows on which `before` and `after` differ in any output."""
        return float(np.average((before != after).any(1), weights=self.weights))


def _sample_feature(feature: Feature, is_numeric_input: bool, rng: np.random.Generator) -> Floats:
    """Sample cells of `feature`: from its quantiles if `is_numeric_input`, else codes or lower interval bounds."""
    codes = rng.choice(len(feature.values), N_SAMPLED_ROWS, p=np.divide(feature.proportions, sum(feature.proportions)))
    values = codes.astype(float)
    if is_numeric_input:
        values = interpolate_quantiles(feature, rng.random(N_SAMPLED_ROWS))
    elif feature.cuts is not None:
        values = np.array([-np.inf, *feature.cuts, np.nan])[codes]
    return np.where(codes < len(feature.known_values), values, np.nan)
