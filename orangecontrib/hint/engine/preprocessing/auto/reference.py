"""The reference model against which columns and candidate features are evaluated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...assembly.nodes import ConceptSpec, build_unnamed_hierarchy, get_used_features
from ...data.examples import Examples
from ...default_method import build_selected_spec
from ...inputs.rows import sample_examples, to_rows
from ...model.evaluation import Evaluation, evaluate_hierarchy
from ...model.lookup import Lookup
from ...model_selection import compare
from ...options import Options
from ...runtime.arrays import Codes, Floats
from ...runtime.monitor import Monitor

# Lower than the learner's default of 1, so that a preprocessor in total takes no longer than the learner.
_EFFORT = 0.6
MAX_ROWS = 25_000


class ReferenceModel:
    """A model fitted by the default method, as unnamed `nodes` over the columns of `examples`, root last."""

    def __init__(self, examples: Examples, options: Options, monitor: Monitor) -> None:
        sample = sample_examples(examples, MAX_ROWS)
        self.rows = to_rows(sample)  # the training sample
        self.comparison = compare(sample, replace(options, effort=_EFFORT), monitor)
        (self.examples, self.nodes), _ = build_selected_spec(self.comparison, examples)
        self.used_columns = get_used_features(self.nodes, len(examples.features))
        self.has_structure = bool(self.nodes[-1].inputs)
        self.is_scorecard = self.nodes[-1].table.kind == "sum"
        self._hierarchy = build_unnamed_hierarchy(self.examples.features, self.nodes)

    def evaluate_examples(self, rows: Examples) -> Evaluation:
        """Evaluate the model on `rows`, a subset of `self.examples`. Nodes are named by their IDs."""
        numeric_values = [rows.get_raw_column(int(feature.name)) for feature in self._hierarchy.continuous_features]
        return evaluate_hierarchy(
            self._hierarchy, rows.x[:, self.used_columns], np.reshape(numeric_values, (-1, len(rows.y))).T, n_jobs=1
        )

    def predict_probabilities(self, codes: Codes) -> Floats:
        """Return the (rows, classes) probabilities for `codes` (rows, used_columns). Scorecards are not supported.

        For a numeric target, return the one-hot encoding of the predicted value's bin.
        """
        evaluation = evaluate_hierarchy(self._hierarchy, codes, n_jobs=1)
        if (target_values := self.examples.target_values) is None:
            return evaluation.probabilities
        bin_edges = [
            target_values[self.examples.y <= code].max(initial=-np.inf) for code in range(self.rows.n_classes - 1)
        ]
        return np.asarray(np.eye(self.rows.n_classes)[np.searchsorted(bin_edges, evaluation.target_values)])

    def build_top_feature(self, max_values: int) -> ConceptSpec:
        """Return the root table as an ordinary concept, with one value per predicted class.

        If there are more than `max_values` such classes, only the most frequent are kept.
        """
        inputs, table = self.nodes[-1].inputs, self.nodes[-1].lookup
        if table.target_values is not None:  # numeric target: merge adjacent values down to `max_values`
            outputs = table.outputs * min(max_values, table.n_values) // table.n_values
            return ConceptSpec(inputs, Lookup(table.shape, outputs.max() + 1, outputs))
        assert table.distributions is not None
        predicted_classes = np.unique(table.outputs)
        selected_classes = np.sort(
            predicted_classes[np.argsort(-self.examples.class_weights[predicted_classes], kind="stable")[:max_values]]
        )
        return ConceptSpec(
            inputs, Lookup(table.shape, len(selected_classes), table.distributions[:, selected_classes].argmax(1))
        )

    def evaluate_nodes(self, nodes: Sequence[ConceptSpec], codes: Codes) -> Codes:
        """Return the (nodes, rows) values of `nodes`, which must read the same columns as the model."""
        hierarchy = build_unnamed_hierarchy(self.examples.features, nodes)
        return evaluate_hierarchy(hierarchy, codes, n_jobs=1).values.T[len(self.used_columns) :].copy()
