"""Accuracy and tree size against the number of constructed features: the paper's Figures 7 and 8."""

from collections.abc import Sequence
from copy import copy

from Orange.base import Learner
from Orange.data import Table
from Orange.regression import TreeLearner

from ..c45 import C45Learner
from ..construction import ConstructFeatures
from ..engine.options import validate_integer
from ..engine.runtime.arrays import Ints
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from .execution import (
    Job,
    ResultsCallback,
    create_empty_results,
    describe_error,
    evaluate_learners,
    make_failed_runs,
    run_jobs,
)
from .results import Results, Run
from .sampling import (
    compute_training_size,
    make_stratified_permutations,
    make_training_folds,
    select_usable_rows,
    split_train_test,
)

N_FEATURES_LABEL = "Constructed features"


def feature_sweep(
    data: Table,
    learners: Sequence[Learner] = (),
    max_features: int = 8,
    *,
    constructor: ConstructFeatures | None = None,
    folds: int = 10,
    share: float | None = None,
    repeats: int = 10,
    random_state: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor = NULL_MONITOR,
    on_results: ResultsCallback | None = None,
) -> Results:
    """Score each learner with 0 to `max_features` constructed features.

    The features are ranked once on each training set, without the test rows. If fewer than `max_features` are found,
    the remaining points repeat the last scores. A failed fit is recorded in the results and does not raise.

    Parameters
    ----------
    data : Orange.data.Table
        Data with one target, categorical or numeric. Rows with a missing target or a weight of 0 are ignored.
    learners : sequence of Orange.base.Learner, default=()
        If empty, C4.5 for a categorical target, and Orange's regression tree for a numeric one.
    max_features : int, default=8
        The largest number of constructed features. At least 1.
    constructor : ConstructFeatures, default=None
        The feature constructor, whose `n_features` is ignored. None means `ConstructFeatures()`.
    folds : int, default=10
        Number of stratified cross-validation folds. Used only if `share` is None.
    share : float, default=None
        A training fraction in (0, 1), for repeated stratified sampling instead of cross-validation.
    repeats : int, default=10
        Number of samples. Used only with `share`.
    random_state : int, default=0
        Random seed of the folds or samples.
    n_jobs : int, default=None
        Number of joblib workers. None means 1, unless a `joblib.parallel_config` context sets it.
    monitor : Monitor, default=NULL_MONITOR
        Progress and cancellation callbacks.
    on_results : callable, default=None
        Called with the partial `Results` after each training set.

    Returns
    -------
    Results
        Its `x` values are the numbers of constructed features.

    Examples
    --------
    >>> from orangecontrib.hint import ConstructFeatures
    >>> from orangecontrib.hint.experiments import feature_sweep
    >>> from orangecontrib.hint.samples import load_sample
    >>> constructor = ConstructFeatures(method="min_complexity")
    >>> results = feature_sweep(load_sample("monk-1"), max_features=2, constructor=constructor, folds=3)
    >>> results.learners, results.curve(0, "Nodes").x.tolist()
    (('C4.5',), [0.0, 1.0, 2.0])
    """
    validate_integer("max_features", max_features, 1)
    data = select_usable_rows(data, monitor.create_submonitor(0, 0))
    if share is None:
        samples = make_training_folds(data, folds, random_state)
    else:
        samples = [
            order[: compute_training_size(share, len(data))]
            for order in make_stratified_permutations(data, repeats, random_state)
        ]
    learners = learners or [C45Learner() if data.domain.has_discrete_class else _make_regression_tree()]
    constructor = _with_n_features(max_features, constructor or ConstructFeatures())
    jobs: list[Job] = [
        (_evaluate_feature_counts, (data, rows, learners, constructor, repeat)) for repeat, rows in enumerate(samples)
    ]
    return run_jobs(
        create_empty_results(data, learners, N_FEATURES_LABEL, range(max_features + 1), len(jobs)),
        jobs,
        n_jobs,
        monitor,
        on_results,
    )


def _evaluate_feature_counts(
    data: Table,
    training_rows: Ints,
    learners: Sequence[Learner],
    constructor: ConstructFeatures,
    repeat: int,
    monitor: Monitor,
) -> list[Run]:
    train, test = split_train_test(data, training_rows)
    counts = range(1, constructor.n_features + 1)
    runs = evaluate_learners(learners, train, test, 0, repeat, monitor.create_submonitor(0, 0.05))
    try:
        ranking = constructor.rank(train, monitor.create_submonitor(0.05, 0.5))
    except Exception as error:
        failure = f"Features could not be constructed. {describe_error(error)}"
        return runs + [run for count in counts for run in make_failed_runs(learners, train, count, repeat, failure)]
    previous = train
    for count in counts:
        submonitor = monitor.create_submonitor(0.5, 1).create_submonitor((count - 1) / len(counts), count / len(counts))
        augmented = _with_n_features(count, constructor).add(train, ranking)
        if augmented.domain == previous.domain:
            runs += [run._replace(x=count) for run in runs[-len(learners) :]]
        else:
            runs += evaluate_learners(learners, augmented, test.transform(augmented.domain), count, repeat, submonitor)
        previous = augmented
    return runs


def _make_regression_tree() -> Learner:
    """Return a tree learner with the minimum node sizes of Orange's Tree widget, and multiway splits like C4.5."""
    tree = TreeLearner(min_samples_leaf=2, min_samples_split=5)
    tree.name = "Regression tree"
    return tree


def _with_n_features(n_features: int, constructor: ConstructFeatures) -> ConstructFeatures:
    constructor = copy(constructor)
    constructor.n_features = n_features
    return constructor
