"""Fitting and scoring of learners, in parallel through joblib."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from inspect import signature
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from Orange.base import Learner, Model
from Orange.data import Table
from Orange.data.util import get_unique_names_duplicates

from ..conversion.tables import get_row_weights, to_dense
from ..engine.errors import InputError
from ..engine.runtime.monitor import NULL_MONITOR, Monitor
from .results import Results, Run
from .scores import TREE_SIZE, compute_classification_scores, compute_regression_scores, count_tree_nodes

#: A function and all its arguments except the last, a `Monitor`. It is not a `partial`, so that Dask can detect the
#: table among the arguments and send it to each worker once.
type Job = tuple[Callable[..., list[Run]], tuple[Any, ...]]
type ResultsCallback = Callable[[Results], object]


def create_empty_results(
    data: Table, learners: Sequence[Learner], x_name: str, x_values: Collection[float], repeats: int
) -> Results:
    if not learners:
        raise InputError("An experiment needs at least one learner.")
    names = get_unique_names_duplicates([learner.name for learner in learners])
    n_planned = len(learners) * len(x_values) * repeats
    return Results(tuple(names), x_name, tuple(x_values), n_planned, has_classes=data.domain.has_discrete_class)


def run_jobs(
    results: Results, jobs: Sequence[Job], n_jobs: int | None, monitor: Monitor, on_results: ResultsCallback | None
) -> Results:
    """Run `jobs`, and return `results` with their runs. A running job can be cancelled only in serial execution."""
    is_serial = effective_n_jobs(n_jobs) == 1
    calls = (
        delayed(function)(
            *arguments,
            monitor.create_submonitor(n_completed / len(jobs), (n_completed + 1) / len(jobs))
            if is_serial
            else NULL_MONITOR,
        )
        for n_completed, (function, arguments) in enumerate(jobs)
    )
    for n_completed, runs in enumerate(Parallel(n_jobs, return_as="generator")(calls), 1):
        results = replace(results, runs=results.runs + tuple(runs))
        if on_results:
            on_results(results)
        monitor.report_progress(n_completed / len(jobs))
    return results


def evaluate_learners(
    learners: Sequence[Learner], train: Table, test: Table, x: float, repeat: int, monitor: Monitor
) -> list[Run]:
    """Return a `Run` for each learner, fitted on `train` and scored on `test`. Exceptions are recorded in the runs."""
    runs = []
    for index, learner in enumerate(learners):
        submonitor = monitor.create_submonitor(index / len(learners), (index + 1) / len(learners))
        submonitor.report_progress(0)
        try:
            runs.append(Run(index, x, repeat, len(train), _score_model(fit_copy(learner, train, submonitor), test)))
        except Exception as error:
            runs.append(Run(index, x, repeat, len(train), {}, describe_error(error)))
    return runs


def make_failed_runs(learners: Sequence[Learner], train: Table, x: float, repeat: int, failure: str) -> list[Run]:
    return [Run(index, x, repeat, len(train), {}, failure) for index in range(len(learners))]


def fit_copy(estimator: Callable[..., Any], train: Table, monitor: Monitor) -> Any:
    """Fit a deep copy of a learner or a preprocessor on `train`, so that runs share no state."""
    estimator = deepcopy(estimator)
    if "progress_callback" in signature(estimator).parameters:
        return estimator(train, progress_callback=lambda fraction, *_: monitor.report_progress(fraction))
    return estimator(train)


def describe_error(error: Exception) -> str:
    return str(error) or type(error).__name__


def _score_model(model: Model, test: Table) -> dict[str, float]:
    actual, weights = to_dense(test.Y).ravel(), get_row_weights(test)
    if test.domain.has_discrete_class:
        predicted, probabilities = model(test, Model.ValueProbs)
        scores = compute_classification_scores(actual.astype(int), predicted.astype(int), probabilities, weights)
    else:
        scores = compute_regression_scores(actual, model(test), weights)
    return scores | {TREE_SIZE: count_tree_nodes(model)}
