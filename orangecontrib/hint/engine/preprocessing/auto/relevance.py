"""Tests of which columns, and which distinctions between their values, affect the target."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...data.examples import Examples
from ...data.intervals import compute_mid_ranks
from ...inputs.rows import sample_examples
from ...inputs.screening import MAX_FEATURES
from ...runtime.arrays import CODE, MISSING, Codes, Floats
from ...runtime.monitor import Monitor
from ...tree.objective.structure import ROOT
from ...tree.postprocessing.simplification import find_equivalent_values, simplify_tree
from ..changes import Change, group_values_by_label
from .reference import MAX_ROWS, ReferenceModel
from .residuals import ResidualScoreTest, compute_fdr_threshold

# False discovery rates among the columns kept by the test. A scorecard misses relevant columns more easily.
_TREE_FDR, _SCORECARD_FDR = 0.04, 0.12
_MIN_LOG_BAYES_FACTOR = 5.0  # nats of scorecard evidence that keep a column which the tree does not use
# Nats of intercept-only loss, as in 100 rows of two balanced classes. With less, a sizeable effect may go undetected.
_MIN_BASELINE_LOSS = 70
# A tree whose held-out loss is below this fraction of the intercept-only loss shows the other columns to be redundant.
_MAX_EXACT_LOSS_RATIO = 0.3
_MIN_MERGE_P_VALUE = 0.1
# Minimum row count of a merged value, for a tree with an accuracy of at least and of below `_HIGH_ACCURACY`.
_MIN_MERGE_ROWS_ACCURATE, _MIN_MERGE_ROWS_NOISY, _HIGH_ACCURACY = 10, 100, 0.9
_N_TEST_INTERVALS = 4


def has_enough_rows(reference: ReferenceModel) -> bool:
    """Return whether the data could reveal a sizeable effect. Without power, a test cannot show redundancy."""
    comparison = reference.comparison
    is_exact = comparison.winner == "tree" and comparison.tree_loss < _MAX_EXACT_LOSS_RATIO * comparison.chance_loss
    return is_exact or comparison.chance_loss > _MIN_BASELINE_LOSS


class RelevanceAnalysis:
    """Per-column p-values for conditional independence from the target; 0 for columns that the model uses."""

    def __init__(self, examples: Examples, reference: ReferenceModel, monitor: Monitor) -> None:
        self._examples, self._reference, comparison = examples, reference, reference.comparison
        self._rows, self._is_tree = reference.rows, not reference.is_scorecard
        self._n_rows = float(self._rows.weights.sum())
        self._searched_columns = {encoding.column for encoding in comparison.codings}
        sample = sample_examples(reference.examples, MAX_ROWS)
        evaluation = reference.evaluate_examples(sample)
        if sample.target_values is None:
            self._residual_test = ResidualScoreTest(evaluation.probabilities, sample.y, sample.weights)
        else:  # numeric target: a sign test, which is robust to outliers
            is_above = sample.target_values > evaluation.target_values + 1e-6 * np.ptp(evaluation.target_values)
            self._residual_test = ResidualScoreTest(
                np.full((len(is_above), 2), 0.5), is_above.astype(int), sample.weights
            )
        self._p_values = self._compute_p_values(self._residual_test, range(len(examples.features)), monitor)
        self._p_values[reference.used_columns] = 0
        if self._is_tree and self._residual_test.n_errors and (scorecard := comparison.scorecard):
            # A tree that makes errors may have missed a weak effect, so also keep the scorecard's significant columns.
            for variable, blocks in scorecard.terms.items():
                if scorecard.model.evidence(blocks) > _MIN_LOG_BAYES_FACTOR:
                    self._p_values[list(variable.leaves)] = 0

    def iter_drops(self) -> Iterator[tuple[int, Change]]:
        """Yield the index and the `Change` of each column to drop, by decreasing p-value."""
        false_discovery_rate = _TREE_FDR if self._is_tree else _SCORECARD_FDR
        threshold = compute_fdr_threshold(self._p_values, false_discovery_rate)
        for column in np.argsort(-self._p_values, kind="stable").tolist():
            if (p_value := self._p_values[column]) < threshold:
                return
            if self._is_tree and not self._residual_test.n_errors:
                reason = "The target follows from the other features."
                evidence = f"A hierarchy without it is right on all {self._n_rows:,.0f} rows tried."
            else:
                reason = "Given the other features, it tells no more about the target than chance would."
                evidence = f"No added effect in {self._n_rows:,.0f} rows: p = {p_value:.2g}."
                evidence += f" Under {threshold:.2g} it would stay."
            if column not in self._searched_columns and len(self._p_values) > MAX_FEATURES:
                evidence += " In so wide a table it was tried alone and in pairs, but not in larger sets."
            yield column, Change(self._examples.features[column].name, (), reason, evidence)

    def iter_merges(self) -> Iterator[tuple[int, Codes, Change]]:
        """Yield the index, the new code of each value, and the `Change` of each column with values to merge.

        Values are merged if they are equivalent in every table of the tree, each has enough rows, and the residuals do
        not depend on the column.
        """
        accuracy = 1 - self._residual_test.n_errors / self._n_rows
        min_rows = _MIN_MERGE_ROWS_ACCURATE if accuracy >= _HIGH_ACCURACY else _MIN_MERGE_ROWS_NOISY
        comparison = self._reference.comparison
        if not (self._is_tree and comparison.tree and comparison.fitter) or self._examples.raw_target is not None:
            return
        tree = simplify_tree(comparison.tree)
        for feature_index in sorted(set(tree.get_features())):
            encoding = comparison.fitter.encodings[feature_index]
            feature, codes = self._examples.features[encoding.column], self._rows.x[encoding.column]
            if encoding.is_ordered or encoding.n_known < len(feature.values):
                continue
            counts = self._rows.count_classes(codes, encoding.n_known)[:-1].sum(1)
            parents = [key for key, child in tree.iter_edges() if child == feature_index]
            equivalence_classes = [
                find_equivalent_values(tree.concepts[key], feature_index, key == ROOT)[: encoding.n_known]
                for key in parents
            ]
            rare_value_ids = np.where(counts < min_rows, np.arange(len(counts)), MISSING)
            labels = (
                np.unique(np.column_stack([*equivalence_classes, rare_value_ids]), axis=0, return_inverse=True)[1]
                .ravel()
                .astype(CODE)
            )
            if (
                1 < labels.max() + 1 < len(labels)
                and (p_value := self._residual_test.compute_p_value(codes)) >= _MIN_MERGE_P_VALUE
            ):
                min_merged_count = counts[np.bincount(labels)[labels] > 1].min()
                accuracy_text = f"{accuracy:.1%} of" if self._residual_test.n_errors else "all"
                evidence = (
                    f"A hierarchy that treats them alike is right on {accuracy_text} {self._n_rows:,.0f} rows. "
                    f"Each value has at least {min_merged_count:,.0f} rows."
                )
                if self._residual_test.n_errors:
                    evidence += f" The errors do not depend on the value (p = {p_value:.2g})."
                reason = "The merged values have the same effect on the class, whatever the other features are."
                value_groups = group_values_by_label(feature.values, labels)
                yield encoding.column, labels, Change(feature.name, value_groups, reason, evidence)

    def _get_test_codes(self, column: int) -> Codes:
        """Return the codes of `column`. Many intervals are merged into quantile bins, which ignore the target."""
        codes, feature = self._rows.x[column], self._examples.features[column]
        if feature.cuts is None or len(feature.values) <= 2 * _N_TEST_INTERVALS:
            return codes
        frequencies = np.array(feature.proportions)
        return np.append((compute_mid_ranks(frequencies) * _N_TEST_INTERVALS).astype(CODE), MISSING)[codes]

    def _compute_p_values(self, residual_test: ResidualScoreTest, columns: Sequence[int], monitor: Monitor) -> Floats:
        p_values = np.ones(len(self._examples.features))
        for index, column in enumerate(columns):
            monitor.report_progress(index / len(columns))
            p_values[column] = residual_test.compute_p_value(self._get_test_codes(column))
        return p_values
