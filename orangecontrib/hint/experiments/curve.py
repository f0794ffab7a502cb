"""The learning curve: the paper's Figure 6."""

from collections.abc import Callable, Iterable, Sequence

from Orange.base import Learner
from Orange.data import Table

from ..engine.runtime.arrays import Ints
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from .execution import (
    Job,
    ResultsCallback,
    create_empty_results,
    describe_error,
    evaluate_learners,
    fit_copy,
    make_failed_runs,
    run_jobs,
)
from .results import Results, Run
from .sampling import compute_training_size, make_stratified_permutations, select_usable_rows, split_train_test

TRAINING_PERCENT_LABEL = "Training share (%)"
DEFAULT_TRAINING_FRACTIONS = tuple(tenth / 10 for tenth in range(1, 10))


def learning_curve(
    data: Table,
    learners: Sequence[Learner],
    shares: Iterable[float] = DEFAULT_TRAINING_FRACTIONS,
    *,
    repeats: int = 5,
    preprocessor: Callable[[Table], Table] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor = NULL_MONITOR,
    on_results: ResultsCallback | None = None,
) -> Results:
    """Fit each learner on stratified samples of increasing size, and test it on the remaining rows.

    All learners get the same samples, and the samples of one repeat are nested. They depend on `random_state` and the
    contents of the rows, not on the row order. A failed fit is recorded in the results and does not raise.

    Parameters
    ----------
    data : Orange.data.Table
        Data with one target, categorical or numeric. Rows with a missing target or a weight of 0 are ignored.
    learners : sequence of Orange.base.Learner
        At least one learner.
    shares : iterable of float, default=(0.1, 0.2, ..., 0.9)
        Training fractions, each in (0, 1).
    repeats : int, default=5
        Number of samples for each fraction.
    preprocessor : callable, default=None
        An Orange preprocessor, fitted on each training sample and shared by the learners.
    random_state : int, default=0
        Random seed of the samples.
    n_jobs : int, default=None
        Number of joblib workers. None means 1, unless a `joblib.parallel_config` context sets it.
    monitor : Monitor, default=NULL_MONITOR
        Progress and cancellation callbacks.
    on_results : callable, default=None
        Called with the partial `Results` after each training sample.

    Returns
    -------
    Results
        Its `x` values are the training fractions in percent.

    Examples
    --------
    >>> from Orange.data import Table
    >>> from orangecontrib.hint import C45Learner
    >>> from orangecontrib.hint.experiments import learning_curve
    >>> results = learning_curve(Table("iris"), [C45Learner()], shares=[0.2, 0.6], repeats=3)
    >>> curve = results.curve(0, "CA")
    >>> curve.x.tolist(), curve.mean.shape
    ([20.0, 60.0], (2,))
    """
    data = select_usable_rows(data, monitor.create_submonitor(0, 0))
    sizes = {round(100 * fraction, 10): compute_training_size(fraction, len(data)) for fraction in sorted(shares)}
    jobs: list[Job] = [
        (_evaluate_sample, (data, order[:size], learners, preprocessor, percent, repeat))
        for repeat, order in enumerate(make_stratified_permutations(data, repeats, random_state))
        for percent, size in sizes.items()
    ]
    return run_jobs(
        create_empty_results(data, learners, TRAINING_PERCENT_LABEL, sizes, repeats), jobs, n_jobs, monitor, on_results
    )


def _evaluate_sample(
    data: Table,
    training_rows: Ints,
    learners: Sequence[Learner],
    preprocessor: Callable[[Table], Table] | None,
    percent: float,
    repeat: int,
    monitor: Monitor,
) -> list[Run]:
    train, test = split_train_test(data, training_rows)
    if preprocessor is not None:
        try:
            train = fit_copy(preprocessor, train, monitor.create_submonitor(0, 0.5))
        except Exception as error:
            return make_failed_runs(
                learners, train, percent, repeat, f"The preprocessor failed. {describe_error(error)}"
            )
        monitor = monitor.create_submonitor(0.5, 1)
    return evaluate_learners(learners, train, test, percent, repeat, monitor)
