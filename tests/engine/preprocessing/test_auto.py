"""Tests of both preprocessors with method="auto", on data with a known ground truth."""

import numpy as np
import pytest
from Orange.data import ContinuousVariable, Domain, Table
from scipy.special import expit, softmax
from scipy.stats import chi2_contingency

from orangecontrib.hint import C45Learner, ConstructFeatures, RemoveRedundant
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.preprocessing.auto.residuals import ResidualScoreTest
from orangecontrib.hint.samples import load_sample
from tests.coded_tables import make_nominal_variable


def make_table(y, numeric=(), **columns):
    *variables, target = (
        ContinuousVariable(name) if name in numeric else make_nominal_variable(name, int(np.nanmax(x)) + 1)
        for name, x in (*columns.items(), ("y", y))
    )
    return Table.from_numpy(Domain(variables, target), np.column_stack(list(columns.values())), y * 1.0)


def make_noise_columns(rng, n_columns, n_rows):
    return {f"noise {number}": rng.integers(3, size=n_rows) for number in range(n_columns)}


def add_label_noise(rng, y, fraction):
    return np.where(rng.random(len(y)) < fraction, rng.integers(y.max() + 1, size=len(y)), y)


def get_retained_names(data):
    return {variable.name for variable in RemoveRedundant()(data).domain.attributes}


def test_monk_1_is_reduced_with_evidence_and_vetoes():
    monk = load_sample("monk-1")
    removal = RemoveRedundant(keep=["x4"]).fit(monk)
    merged = {"x3": (), "x4": (), "x6": (), "x5": (("1",), ("2", "3", "4"))}
    assert {change.feature: change.merged for change in removal.changes} == merged
    assert all("all 124 rows" in change.evidence for change in removal.changes)
    assert [change.feature for change in removal.changes if change.is_vetoed] == ["x4"]
    reduced = monk.transform(removal.domain)
    assert [variable.name for variable in reduced.domain.attributes] == ["x1", "x2", "x4", "x5"]
    assert [str(row["x5"]) for row in reduced] == ["1" if row["x5"] == "1" else "2, 3, 4" for row in monk]


def test_noisy_parity_inputs_are_kept_and_noise_columns_are_dropped():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(2, size=(3, 600))
    names = get_retained_names(
        make_table(add_label_noise(rng, a ^ b ^ c, 0.2), a=a, b=b, c=c, **make_noise_columns(rng, 12, 600))
    )
    assert names >= set("abc")
    assert len(names) <= 5


def test_a_pair_is_kept_in_a_wide_table_and_the_screening_is_reported():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 500))
    removal = RemoveRedundant().fit(
        make_table(add_label_noise(rng, a ^ b, 0.2), a=a, b=b, **make_noise_columns(rng, 200, 500))
    )
    assert {"a", "b"} <= {variable.name for variable in removal.domain.attributes}
    assert sum("not in larger sets" in change.evidence for change in removal.changes) >= 202 - 64 - 2


def test_weak_and_correlated_numeric_features_are_kept():
    rng = np.random.default_rng(0)
    x, latent = rng.normal(size=(4, 1500)), rng.normal(size=1500)
    y = rng.random(1500) < expit(latent + 0.4 * x[3])
    columns = {f"sign {number}": latent + x[number] for number in range(3)}
    columns["weak"] = np.where(rng.random(1500) < 0.1, np.nan, x[3])
    names = get_retained_names(make_table(y, numeric=columns, **columns, **make_noise_columns(rng, 10, 1500)))
    assert names >= set(columns)
    assert len(names) <= 6


def test_relabelled_and_rescaled_duplicates_are_dropped_but_other_numeric_columns_are_kept():
    rng = np.random.default_rng(0)
    kind, (temperature, size) = rng.integers(3, size=200), rng.normal(size=(2, 200))
    columns = {
        "kind": kind,
        "renamed": (kind + 1) % 3,
        "warmth": temperature,
        "cold": 32 - 1.8 * temperature,
        "size": size,
    }
    removal = RemoveRedundant().fit(
        make_table(kind + temperature + size > 1, numeric=("warmth", "cold", "size"), **columns)
    )
    reasons = {change.feature: change.reason for change in removal.changes if not change.merged}
    assert reasons.keys() == {"renamed", "cold"}
    assert "'kind'" in reasons["renamed"]
    assert "'warmth'" in reasons["cold"]


def test_a_value_with_few_rows_is_not_merged():
    rng = np.random.default_rng(0)
    a, b = np.append(rng.integers(3, size=297), [3, 3, 3]), rng.integers(2, size=300)
    (change,) = RemoveRedundant().fit(make_table((a == 0) ^ b, a=a, b=b)).changes
    assert set(change.merged) == {("0",), ("1", "2"), ("3",)}


def test_random_classes_give_no_evidence_for_anything():
    rng = np.random.default_rng(0)
    data = make_table(rng.integers(2, size=500), **make_noise_columns(rng, 6, 500))
    removal = RemoveRedundant().fit(data)
    assert removal.changes == ()
    assert "No feature was found" in removal.transform.hierarchy.notes[0]
    assert ConstructFeatures().rank(data).candidates == ()


def test_the_residual_test_is_pearsons_without_a_model():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(4, size=2000), rng.integers(2, size=2000)
    counts = np.bincount(2 * codes + y).reshape(4, 2)
    residual_test = ResidualScoreTest(np.full((2000, 2), 0.5), y, np.ones(2000))
    assert residual_test.compute_p_value(codes) == pytest.approx(chi2_contingency(counts).pvalue, abs=0.01)


def test_the_residual_test_is_calibrated_on_irrelevant_columns():
    rng = np.random.default_rng(0)
    probabilities = softmax(2 * rng.normal(size=(1000, 4)), axis=1)
    y = (probabilities.cumsum(1) < rng.random((1000, 1))).sum(1)
    residual_test = ResidualScoreTest(probabilities, y, np.ones(1000))
    assert 0.02 < np.mean([residual_test.compute_p_value(rng.integers(3, size=1000)) < 0.05 for _ in range(500)]) < 0.08
    assert residual_test.compute_p_value(y) < 1e-9


def test_constructed_features_lower_tree_error_on_noisy_data_and_are_nested():
    rng, full_data = np.random.default_rng(0), load_sample("monk-2-all")
    noisy_data = Table.from_numpy(full_data.domain, full_data.X, add_label_noise(rng, full_data.Y.astype(int), 0.1))
    ranking = ConstructFeatures().rank(noisy_data)
    baseline_model = C45Learner()(noisy_data)
    augmented_model = C45Learner()(ConstructFeatures(8).add(noisy_data, ranking))
    assert np.mean(augmented_model(full_data) != full_data.Y) < 0.02
    assert np.mean(baseline_model(full_data) != full_data.Y) > 0.2
    names = {candidate.name for candidate in ranking.candidates}
    assert names & set(ranking.hierarchy[ranking.candidates[0].name].inputs)


def test_complementary_candidates_rank_before_redundant_ones():
    first, *_, last = (candidate.evidence for candidate in ConstructFeatures().rank(load_sample("monk-1")).candidates)
    assert first.startswith("Explains")
    assert last.startswith(("Tells little", "No better"))


def test_a_scorecard_offers_its_total_and_its_real_concepts_and_nothing_else():
    rng = np.random.default_rng(0)
    columns = dict(zip("abcde", rng.normal(size=(5, 2000)), strict=True))
    a, b, c, d, _ = columns.values()
    log_odds = 3 * ((a > 0) ^ (b > 0)) - 1.5 + c + d
    data = make_table(rng.random(2000) < expit(log_odds), numeric=columns, **columns)
    total, pair = ConstructFeatures().rank(data).candidates
    assert (total.name, pair.leaves) == ("total score", ("a", "b"))
    assert np.corrcoef(ConstructFeatures()(data).get_column("total score"), log_odds)[0, 1] > 0.97


def test_a_short_wide_table_loses_no_column():
    rng = np.random.default_rng(0)
    y = np.arange(32) % 2
    columns = {f"x{index}": rng.normal(size=32) + 0.8 * y for index in range(56)}
    assert get_retained_names(make_table(y, numeric=columns, **columns)) == set(columns)


def test_both_operands_of_a_numeric_comparison_are_kept():
    rng = np.random.default_rng(0)
    due, kind = rng.normal(100, 30, 1500), rng.integers(2, size=1500)
    paid = due + rng.normal(size=1500)
    data = make_table(
        (paid > due) & kind, numeric=("paid", "due"), paid=paid, due=due, kind=kind, **make_noise_columns(rng, 4, 1500)
    )
    assert get_retained_names(data) == {"paid", "due", "kind"}


def test_an_included_bound_set_gets_the_true_concept_from_sparse_noisy_rows():
    rng = np.random.default_rng(0)
    a, b, c = rng.choice(3, size=(3, 500), p=[0.2, 0.3, 0.5])
    data = make_table(
        add_label_noise(rng, np.minimum(np.minimum(a, b), c), 0.1), a=a, b=b, c=c, **make_noise_columns(rng, 6, 500)
    )
    for first, second in ("ab", "ac", "bc"):
        constructed_column = ConstructFeatures(0, include=[[first, second]])(data).X[:, -1]
        expected = np.minimum(data.get_column(first), data.get_column(second))
        assert len(set(zip(constructed_column, expected, strict=True))) == len(set(constructed_column)) == 3


def test_an_included_bound_set_may_be_numeric_but_not_have_too_many_combinations():
    data = Table("heart_disease")
    augmented_data = ConstructFeatures(0, include=[["age", "cholesterol"]])(data)
    assert 2 <= len(np.unique(augmented_data.X[:, -1])) <= 8
    rng = np.random.default_rng(0)
    noise_columns = make_noise_columns(rng, 9, 100)
    with pytest.raises(InputError, match="fewer inputs"):
        ConstructFeatures(include=[noise_columns])(make_table(noise_columns["noise 0"], **noise_columns))


def test_twenty_classes_give_no_feature_of_over_16_values():
    a, b = np.random.default_rng(0).integers([[4], [5]], size=(2, 400))
    constructed_variables = ConstructFeatures()(make_table(5 * a + b, a=a, b=b)).domain.attributes[2:]
    assert max(len(variable.values) for variable in constructed_variables) == 16


@pytest.mark.parametrize("preprocessor_class", [RemoveRedundant, ConstructFeatures])
def test_progress_is_reported_and_can_cancel(preprocessor_class):
    data, progress_values = load_sample("monk-1"), []
    preprocessor_class()(data, progress_callback=progress_values.append)
    assert 0 <= min(progress_values) < 0.8 < max(progress_values) <= 1

    def cancel(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        preprocessor_class()(data, progress_callback=cancel)
