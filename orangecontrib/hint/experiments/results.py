"""The results of an experiment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from ..engine.runtime.arrays import Floats, Ints
from .scores import CLASSIFICATION_SCORES, REGRESSION_SCORES, TREE_SIZE


class Run(NamedTuple):
    """The scores of one learner on one train/test split. `learner` is an index into `Results.learners`."""

    learner: int
    x: float  # the training fraction in percent, or the number of constructed features
    repeat: int  # the index of the repeat or the fold
    training_rows: int
    scores: Mapping[str, float]  # empty after a failure
    failure: str | None = None


class Curve(NamedTuple):
    """One learner's score as a function of `x`, at the points where it is defined. All shapes are (n_points,)."""

    x: Floats
    mean: Floats
    deviation: Floats  # the sample standard deviation over the runs; NaN for a single run
    n_runs: Ints


@dataclass(frozen=True)
class Results:
    """The runs of `learning_curve` or `feature_sweep`.

    Attributes
    ----------
    learners : tuple of str
        The learners' names, made unique.
    x_name : str
        The label of the independent variable.
    x_values : tuple of float
        Its values in ascending order: training fractions in percent, or numbers of constructed features.
    n_planned : int
        Number of runs in the complete experiment.
    runs : tuple of Run
        The finished runs, including the failed ones.
    has_classes : bool
        Whether the target is categorical.

    Examples
    --------
    >>> from Orange.data import Table
    >>> from orangecontrib.hint import C45Learner
    >>> from orangecontrib.hint.experiments import learning_curve
    >>> results = learning_curve(Table("iris"), [C45Learner()], shares=[0.2, 0.6], repeats=3)
    >>> results.scores
    ['CA', 'AUC', 'F1', 'MCC', 'LogLoss', 'Nodes']
    >>> len(results.summary_table()), len(results.runs_table()), results.failures()
    (2, 6, [])
    """

    learners: tuple[str, ...]
    x_name: str
    x_values: tuple[float, ...]
    n_planned: int
    runs: tuple[Run, ...] = ()
    has_classes: bool = True

    @property
    def is_complete(self) -> bool:
        return len(self.runs) == self.n_planned

    @property
    def scores(self) -> list[str]:
        """The names of the available scores. They include "Nodes" only if some model is a tree."""
        has_trees = any(not np.isnan(run.scores.get(TREE_SIZE, np.nan)) for run in self.runs)
        return [*(CLASSIFICATION_SCORES if self.has_classes else REGRESSION_SCORES), *[TREE_SIZE] * has_trees]

    def curve(self, learner: int, score: str) -> Curve:
        """Aggregate one learner's score over the repeats or folds.

        Parameters
        ----------
        learner : int
            The index of the learner in `learners`.
        score : str
            "CA", "AUC", "F1", "MCC" or "LogLoss" for a categorical target; "RMSE", "MAE" or "R2" for a numeric one;
            or "Nodes", the size of a tree.

        Returns
        -------
        Curve
            The arrays `x`, `mean`, `deviation` and `n_runs`. Failed runs and NaN scores are excluded, as are the points
            that have no other runs.
        """
        points = [
            (x, *_summarize_score(runs, score)) for (index, x), runs in self._runs_by_point.items() if index == learner
        ]
        return Curve(*np.array([point for point in points if point[-1]]).reshape(-1, 4).T)

    def failures(self) -> list[str]:
        """Return a message for each learner with failed runs, with their count and the first error."""
        messages = []
        for index, name in enumerate(self.learners):
            outcomes = [run.failure for run in self.runs if run.learner == index]
            if failures := [failure for failure in outcomes if failure]:
                messages.append(f"{name} failed in {len(failures)} of {len(outcomes)} runs: {failures[0]}")
        return messages

    def summary_table(self) -> Table:
        """Return a table of each score's mean and standard deviation by learner and `x`, over the successful runs."""
        rows, scores = [], self.scores
        for (learner, x), runs in self._runs_by_point.items():
            statistics = [statistic for score in scores for statistic in _summarize_score(runs, score)[:2]]
            rows.append([learner, x, fmean(run.training_rows for run in runs), len(runs), *statistics])
        return self._build_table("Scores", "Runs", [name for score in scores for name in (score, f"{score} SD")], rows)

    def runs_table(self) -> Table:
        """Return a table with a row for each run. The scores of a failed run are missing."""
        scores = self.scores
        rows = [
            [run.learner, run.x, run.training_rows, run.repeat + 1, *(run.scores.get(name, np.nan) for name in scores)]
            for run in self.runs
        ]
        return self._build_table("Runs", "Repeat", scores, sorted(rows, key=lambda row: (row[0], row[1], row[3])))

    @cached_property
    def _runs_by_point(self) -> dict[tuple[int, float], list[Run]]:
        runs_by_point = defaultdict(list)
        for run in self.runs:
            if not run.failure:
                runs_by_point[run.learner, run.x].append(run)
        return dict(sorted(runs_by_point.items()))

    def _build_table(
        self, name: str, count_column_name: str, scores: Sequence[str], rows: Sequence[Sequence[float]]
    ) -> Table:
        numeric_variables = map(ContinuousVariable, [self.x_name, "Training rows", count_column_name, *scores])
        domain = Domain([DiscreteVariable("Learner", self.learners), *numeric_variables])
        table = Table.from_numpy(domain, np.array(rows, float).reshape(-1, len(domain.attributes)))
        table.name = name
        return table


def _summarize_score(runs: Sequence[Run], score: str) -> tuple[float, float, int]:
    """Return the mean, the sample standard deviation and the count of the non-NaN values of `score`."""
    values = np.array([run.scores[score] for run in runs])
    values = values[~np.isnan(values)]
    return values.mean() if len(values) else np.nan, values.std(ddof=1) if len(values) > 1 else np.nan, len(values)
