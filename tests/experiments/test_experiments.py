import os

import joblib
import numpy as np
import pytest
from Orange import evaluation
from Orange.classification import MajorityLearner, NaiveBayesLearner, SklTreeLearner, TreeLearner
from Orange.data import Table
from Orange.preprocess import Discretize

from orangecontrib.hint import C45Learner, ConstructFeatures, HINTLearner
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR, Monitor
from orangecontrib.hint.experiments import feature_sweep, learning_curve
from orangecontrib.hint.experiments.sampling import (
    make_stratified_permutations,
    make_training_folds,
    select_usable_rows,
)
from orangecontrib.hint.experiments.scores import compute_classification_scores
from orangecontrib.hint.samples import load_sample
from tests.coded_tables import make_table

IRIS = Table("iris")
MIN_COMPLEXITY_CONSTRUCTOR = ConstructFeatures(method="min_complexity")


class FailsOnFewRows(MajorityLearner):
    name = "<b>failing</b>"

    def fit_storage(self, data):
        if len(data) < 50:
            raise ValueError("too few rows")
        return super().fit_storage(data)


class RaisesProcessId(MajorityLearner):
    def fit_storage(self, data):
        raise ValueError(os.getpid())


def get_run_matrix(results):
    return results.runs_table().X


def make_random_class_table():
    rng = np.random.default_rng(0)
    return make_table(rng.integers(4, size=(300, 8)), rng.integers(2, size=300), [4] * 8)


@pytest.mark.parametrize("name", ["zoo", "heart_disease"])
def test_scores_are_those_of_test_and_score(name):
    results = evaluation.TestOnTrainingData()(Table(name), [NaiveBayesLearner()])
    actual, predicted = results.actual.astype(int), results.predicted[0].astype(int)
    scores = compute_classification_scores(actual, predicted, results.probabilities[0], np.ones(len(actual)))
    scorers = {"CA": "CA", "AUC": "AUC", "MCC": "MatthewsCorrCoefficient", "LogLoss": "LogLoss"}
    expected = {score: getattr(evaluation, scorer)(results)[0] for score, scorer in scorers.items()}
    assert scores == pytest.approx(expected | {"F1": evaluation.F1(results, average="weighted")[0]})


def test_a_weight_equals_duplicate_rows_in_the_scores():
    rng = np.random.default_rng(0)
    actual, probabilities, weights = rng.integers(3, size=40), rng.dirichlet([1] * 3, 40), rng.integers(1, 4, 40)
    columns = actual, probabilities.argmax(1), probabilities
    repeated = compute_classification_scores(*(column.repeat(weights, 0) for column in columns), np.ones(weights.sum()))
    assert compute_classification_scores(*columns, weights) == pytest.approx(repeated)


def test_samples_and_folds_are_stratified():
    data = select_usable_rows(IRIS[25:], NULL_MONITOR)
    first, second = make_stratified_permutations(data, 2, 0)
    assert sorted(first) == list(range(125)) and first.tolist() != second.tolist()
    for size in range(5, 125, 7):
        assert np.abs(np.bincount(data.Y[first[:size]].astype(int)) - size * np.array([0.2, 0.4, 0.4])).max() < 1.5
    folds = make_training_folds(data, 5, 0)
    assert (np.bincount(np.concatenate(folds)) == 4).all()
    assert all(np.bincount(data.Y[rows].astype(int)).tolist() == [20, 40, 40] for rows in folds)


def test_curve_equals_manual_fitting():
    results = learning_curve(IRIS, [C45Learner()], [0.2], repeats=3, random_state=4)
    data, expected = select_usable_rows(IRIS, NULL_MONITOR), []
    for order in make_stratified_permutations(data, 3, 4):
        expected.append(np.mean(C45Learner()(data[order[:30]])(data[order[30:]]) == data.Y[order[30:]]))
    (row,) = results.summary_table()
    assert [row[name] for name in ("Learner", "Training share (%)", "Training rows", "Runs")] == ["C4.5", 20, 30, 3]
    assert [float(row["CA"]), float(row["CA SD"])] == pytest.approx([np.mean(expected), np.std(expected, ddof=1)])


def test_hint_overtakes_c45_on_monk_2():
    results = learning_curve(load_sample("monk-2-all"), [HINTLearner("min_complexity"), C45Learner()], [0.7], repeats=2)
    assert results.curve(0, "CA").mean[0] == 1
    assert results.curve(1, "CA").mean[0] < 0.75


def test_order_empty_rows_and_sparse_storage_change_nothing():
    def run_curve(data):
        return get_run_matrix(learning_curve(data, [C45Learner()], [0.1, 0.5], repeats=2))

    empty = Table.from_numpy(IRIS.domain, np.full((3, 4), np.nan), np.full(3, np.nan))
    np.testing.assert_array_equal(run_curve(Table.concatenate([empty, IRIS[::-1]])), run_curve(IRIS))
    np.testing.assert_array_equal(run_curve(IRIS.to_sparse()), run_curve(IRIS))


def test_a_failing_learner_does_not_affect_the_others():
    results = learning_curve(IRIS, [FailsOnFewRows(), C45Learner(), C45Learner()], [0.2, 0.6], repeats=2)
    assert results.learners == ("<b>failing</b>", "C4.5 (1)", "C4.5 (2)")
    assert results.failures() == ["<b>failing</b> failed in 2 of 4 runs: too few rows"]
    assert [results.curve(learner, "CA").x.tolist() for learner in (0, 1)] == [[60], [20, 60]]
    assert np.isnan(results.runs_table().get_column("CA")).sum() == 2


def test_the_preprocessor_sees_only_training_rows():
    sizes = []

    def discretize_and_record(data):
        sizes.append(len(data))
        return Discretize()(data)

    results = learning_curve(IRIS, [C45Learner()], [0.2, 0.6], repeats=1, preprocessor=discretize_and_record)
    assert sizes == [30, 90]
    assert results.curve(0, "CA").mean.min() > 0.7
    failed_results = learning_curve(IRIS, [C45Learner()], [0.5], repeats=1, preprocessor=lambda data: 1 / 0)
    assert "The preprocessor failed. division by zero" in failed_results.failures()[0]


def test_results_are_reported_incrementally_and_a_fit_can_be_cancelled():
    partial_results, progress = [], []
    learning_curve(
        IRIS, [C45Learner()], [0.2, 0.6], repeats=2, monitor=Monitor(progress.append), on_results=partial_results.append
    )
    assert [(len(results.runs), results.is_complete) for results in partial_results] == [
        (n, n == 4) for n in (1, 2, 3, 4)
    ]
    assert (np.diff(progress) > -1e-9).all() and progress[-1] == 1

    def cancel_midway(fraction):
        if 0.2 < fraction < 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learning_curve(IRIS, [C45Learner()], [0.5], repeats=1, monitor=Monitor(cancel_midway))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: learning_curve(IRIS, []), "at least one learner"),
        (lambda: learning_curve(IRIS, [C45Learner()], [50]), "below 1"),
        (lambda: learning_curve(IRIS[:1], [C45Learner()]), "two rows"),
        (lambda: feature_sweep(IRIS[:4]), "too few for 10 folds"),
        (lambda: feature_sweep(IRIS, max_features=0), "max_features"),
    ],
)
def test_bad_input_names_its_cause(run, message):
    with pytest.raises(InputError, match=message):
        run()


def test_features_make_monk_1_exact_and_small():
    results = feature_sweep(
        load_sample("monk-1-all"), max_features=15, constructor=MIN_COMPLEXITY_CONSTRUCTOR, share=0.5, repeats=2
    )
    accuracy, size = results.curve(0, "CA").mean, results.curve(0, "Nodes").mean
    assert results.learners == ("C4.5",)
    assert accuracy[0] < 1 == accuracy[-1]
    assert size[-1] < size[0] / 2


def test_features_are_ranked_once_a_fold_and_leak_nothing(monkeypatch):
    sizes, rank = [], ConstructFeatures.rank
    monkeypatch.setattr(ConstructFeatures, "rank", lambda *args: sizes.append(len(args[1])) or rank(*args))
    results = feature_sweep(
        make_random_class_table(), max_features=4, constructor=ConstructFeatures(method="min_error", m=2), folds=3
    )
    assert sizes == [200] * 3
    assert results.curve(0, "CA").mean.max() < 0.6


def test_sweep_is_constant_past_the_last_feature_and_counts_the_nodes_of_any_tree():
    learners = [TreeLearner(), SklTreeLearner(), MajorityLearner()]
    results = feature_sweep(load_sample("table-1"), learners, 5, constructor=MIN_COMPLEXITY_CONSTRUCTOR, folds=2)
    assert results.is_complete and not results.failures()
    assert [len(results.curve(learner, "Nodes").x) for learner in range(3)] == [6, 6, 0]
    assert len(set(results.curve(0, "Nodes").mean[3:])) == 1


def test_sweep_keeps_the_baseline_if_construction_fails():
    results = feature_sweep(Table("titanic"), max_features=2, constructor=MIN_COMPLEXITY_CONSTRUCTOR, folds=2)
    assert results.curve(0, "CA").x.tolist() == [0]
    assert "contradict" in results.failures()[0]


def test_a_dask_cluster_gives_the_serial_results():
    distributed = pytest.importorskip("distributed")
    data = load_sample("monk-1")

    def run_experiments():
        curve = learning_curve(
            data, [C45Learner(), NaiveBayesLearner()], [0.3, 0.7], repeats=2, preprocessor=MIN_COMPLEXITY_CONSTRUCTOR
        )
        sweep = feature_sweep(data, max_features=3, constructor=MIN_COMPLEXITY_CONSTRUCTOR, folds=3)
        assert not curve.failures() and not sweep.failures()
        return get_run_matrix(curve), get_run_matrix(sweep)

    serial = run_experiments()
    # Even with the dashboard disabled, the scheduler binds its HTTP port to every interface by default.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        parallel = run_experiments()
        process_ids = {int(run.failure) for run in learning_curve(data, [RaisesProcessId()], repeats=1).runs}
        assert process_ids <= set(client.run(os.getpid).values())
    for expected, actual in zip(serial, parallel, strict=True):
        np.testing.assert_array_equal(expected, actual)
