"""Redundancy removal as an Orange preprocessor."""

from collections.abc import Iterable

from Orange.data import DiscreteVariable, Domain, Table

from .conversion.tables import to_dataset
from .engine.preprocessing.changes import Change, Removal
from .engine.runtime.monitor import NULL_MONITOR, Monitor
from .preprocessor import HINTPreprocess, ProgressCallback, as_names
from .transform import ConceptValue, HierarchyTransform


class FittedRemoval:
    """The result of `RemoveRedundant.fit`.

    Attributes
    ----------
    changes : tuple of Change
        The dropped features and merged values, including the vetoed ones. Each has a `feature`, `merged` (the old
        values in each new one; empty for a dropped feature), a `reason`, `evidence` and `is_vetoed`.
    domain : Orange.data.Domain
        The reduced domain. `data.transform(domain)` applies the changes to any table in `original_domain`.
    transform : HierarchyTransform
        The transform that computes the columns with merged values.
    removal : Removal
        The engine's result.
    """

    def __init__(self, removal: Removal, original_domain: Domain) -> None:
        hierarchy = removal.hierarchy
        self.removal = removal
        self.changes: tuple[Change, ...] = removal.changes
        self.transform = HierarchyTransform(hierarchy, original_domain.attributes)
        # A column with merged values keeps its name, as with Orange's Discretize.
        merged_variables = {
            concept.name: DiscreteVariable(
                concept.inputs[0], concept.values, compute_value=ConceptValue(self.transform, concept.name)
            )
            for concept in hierarchy.concepts
        }
        attributes = [
            merged_variables[name] if name in merged_variables else original_domain[name] for name in hierarchy.outputs
        ]
        self.domain = Domain(attributes, original_domain.class_vars, original_domain.metas)


class RemoveRedundant(HINTPreprocess):
    """An Orange preprocessor that drops the features, and merges the values, that the target does not depend on.

    Each call fits anew. To avoid target leakage in a cross-validation, pass the preprocessor to the learner (see
    `for_learner`).

    Parameters
    ----------
    method : {"auto", "min_complexity", "min_error"}, default="auto"
        "auto" accepts any table. "min_complexity" is the paper's rule for dense, consistent data, and "min_error" its
        variant for noisy classes. Those two require a categorical target.
    keep : iterable of str, default=()
        Names of features to leave unchanged.
    m : float, default=None
        The m-estimate parameter of "min_error". None selects it by cross-validation.
    random_state : int, default=0
        Random seed.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.

    Examples
    --------
    >>> from orangecontrib.hint import RemoveRedundant
    >>> from orangecontrib.hint.samples import load_sample
    >>> data = load_sample("monk-1-all")  # the class is 1 if x1 = x2 or x5 = 1
    >>> reduced = RemoveRedundant("min_complexity")(data)
    >>> [variable.name for variable in reduced.domain.attributes]
    ['x1', 'x2', 'x5']
    >>> removal = RemoveRedundant("min_complexity").fit(data)
    >>> {change.feature: change.merged for change in removal.changes if change.merged}
    {'x5': (('1',), ('2', '3', '4'))}
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        keep: Iterable[str] = (),
        m: float | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(method, m, random_state, n_jobs)
        self.keep = as_names(keep)

    def __call__(self, data: Table, progress_callback: ProgressCallback | None = None) -> Table:
        """Fit on `data`, and apply the changes to it.

        Parameters
        ----------
        data : Orange.data.Table
            Training data with one target.
        progress_callback : callable, default=None
            Called with the completed fraction, from 0 to 1. Raise from it to cancel.

        Returns
        -------
        Orange.data.Table
            `data` in the reduced domain.
        """
        return data.transform(self.fit(data, Monitor(progress_callback)).domain)

    def fit(self, data: Table, monitor: Monitor = NULL_MONITOR) -> FittedRemoval:
        """Find the redundant features and values, without transforming `data`.

        Parameters
        ----------
        data : Orange.data.Table
            Training data with one target.
        monitor : Monitor, default=NULL_MONITOR
            Progress and cancellation callbacks.

        Returns
        -------
        FittedRemoval
            The `changes` with their reasons, and the reduced `domain`.
        """
        from .engine.preprocessing.methods import remove_redundancy  # widget discovery must not load Numba

        return FittedRemoval(
            remove_redundancy(to_dataset(data), self._build_options(), self.keep, monitor), data.domain
        )
