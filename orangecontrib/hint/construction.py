"""Feature construction as an Orange preprocessor."""

from collections.abc import Iterable

from Orange.data import Domain, Table

from .conversion.tables import to_dataset
from .engine.preprocessing.candidates import MAX_VALUES, Ranking, RankingRequest, normalize_leaves, validate_counts
from .engine.runtime.monitor import NULL_MONITOR, Monitor
from .preprocessor import HINTPreprocess, ProgressCallback, as_names
from .transform import HierarchyTransform

#: The maximum length of a ranking, unless `n_features` is larger.
N_CANDIDATES = 50


class ConstructFeatures(HINTPreprocess):
    """An Orange preprocessor that appends the highest-ranked constructed features.

    Each call fits anew. The new columns have a `compute_value`, so a model that is trained on them accepts raw test
    data. To avoid target leakage in a cross-validation, pass the preprocessor to the learner (see `for_learner`).

    Parameters
    ----------
    n_features : int, default=4
        Number of features to take from the top of the ranking. Fewer are added if fewer are found.
    method : {"auto", "min_complexity", "min_error"}, default="auto"
        "auto" accepts any table, and ranks a candidate by its evidence given the higher-ranked ones.
        "min_complexity" is the paper's rule for consistent data: the fewest values first. "min_error" ranks by the
        reduction in expected error. The last two require a categorical target.
    include : iterable of lists of str, default=()
        Bound sets, each a list of feature names, whose constructed features are added regardless of rank.
    exclude : iterable of lists of str, default=()
        Bound sets whose constructed features are omitted. Lower-ranked candidates do not replace them.
    max_values : int, default=16
        Candidates with more values are not ranked. At least 2.
    max_bound : int, default=2
        Size of the largest bound set that the paper's methods evaluate.
    m : float, default=None
        The m-estimate parameter of "min_error". None selects it by cross-validation.
    random_state : int, default=0
        Random seed.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.

    Examples
    --------
    >>> from orangecontrib.hint import ConstructFeatures
    >>> from orangecontrib.hint.samples import load_sample
    >>> data = load_sample("monk-1")
    >>> data.X.shape, ConstructFeatures(2, "min_complexity")(data).X.shape
    ((124, 6), (124, 8))

    To compare several feature counts, search once:

    >>> ranking = ConstructFeatures(2, "min_complexity").rank(data)
    >>> [ConstructFeatures(n).add(data, ranking).X.shape[1] for n in range(3)]
    [6, 7, 8]
    """

    def __init__(
        self,
        n_features: int = 4,
        method: str = "auto",
        *,
        include: Iterable[Iterable[str]] = (),
        exclude: Iterable[Iterable[str]] = (),
        max_values: int = MAX_VALUES,
        max_bound: int = 2,
        m: float | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(method, m, random_state, n_jobs, max_bound)
        validate_counts(n_features, max_values)
        self.n_features = n_features
        self.include = tuple(normalize_leaves(as_names(names)) for names in include)
        self.exclude = tuple(normalize_leaves(as_names(names)) for names in exclude)
        self.max_values = max_values

    def __call__(self, data: Table, progress_callback: ProgressCallback | None = None) -> Table:
        """Fit on `data`, and append the constructed features.

        Parameters
        ----------
        data : Orange.data.Table
            Training data with one target.
        progress_callback : callable, default=None
            Called with the completed fraction, from 0 to 1. Raise from it to cancel.

        Returns
        -------
        Orange.data.Table
            `data` with the new features after its attributes.
        """
        # The column position of an included bound set depends on its rank, so it needs the full ranking.
        n_candidates = max(N_CANDIDATES, self.n_features) if self.include else self.n_features
        return self.add(data, self._rank_candidates(data, n_candidates, Monitor(progress_callback)))

    def rank(self, data: Table, monitor: Monitor = NULL_MONITOR) -> Ranking:
        """Search for candidate features and rank them.

        Parameters
        ----------
        data : Orange.data.Table
            Training data with one target.
        monitor : Monitor, default=NULL_MONITOR
            Progress and cancellation callbacks.

        Returns
        -------
        Ranking
            Its `candidates` are the best `max(n_features, 50)` or fewer, in descending order, followed by the
            unranked bound sets of `include`. Each has a `name`, `leaves` (its input columns) and `evidence` (text).
        """
        return self._rank_candidates(data, max(N_CANDIDATES, self.n_features), monitor)

    def build_transform(self, domain: Domain, ranking: Ranking) -> HierarchyTransform:
        """Return the transform that computes the selected features of `ranking`, which was fitted in `domain`."""
        return HierarchyTransform(
            ranking.select_features(self.n_features, self.include, self.exclude), domain.attributes
        )

    def add(self, data: Table, ranking: Ranking) -> Table:
        """Append the features that `n_features`, `include` and `exclude` select from `ranking`, without a search.

        Parameters
        ----------
        data : Orange.data.Table
            A table in the domain that `ranking` was fitted in.
        ranking : Ranking
            The result of `rank`.

        Returns
        -------
        Orange.data.Table
            `data` with the new features after its attributes.
        """
        domain, transform = data.domain, self.build_transform(data.domain, ranking)
        reserved_names = [variable.name for variable in (*domain.variables, *domain.metas)]
        columns = transform.build_variables(transform.hierarchy.outputs, reserved_names)
        return data.transform(Domain([*domain.attributes, *columns], domain.class_vars, domain.metas))

    def _rank_candidates(self, data: Table, n_candidates: int, monitor: Monitor) -> Ranking:
        from .engine.preprocessing.methods import rank_candidates  # widget discovery must not load Numba

        request = RankingRequest(n_candidates, self.max_values, self.include)
        return rank_candidates(to_dataset(data), self._build_options(), request, monitor)
