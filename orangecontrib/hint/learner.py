"""HINT as an Orange learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from Orange.data import Domain, Table, Variable
from Orange.preprocess.score import LearnerScorer

from .base import MonitoredLearner
from .conversion.diagnostics import collect_format_warnings
from .conversion.labels import with_format_warnings
from .conversion.numbers import convert_numeric_labels
from .conversion.tables import get_target_error, to_dataset, with_dataset_columns
from .engine.model.hierarchy import Hierarchy
from .engine.options import MAX_EFFORT, Options
from .engine.revision.alignment import align_dataset
from .model import HINTModel


class HINTLearner(MonitoredLearner, LearnerScorer):
    """An Orange learner that fits a hierarchy of small lookup tables under a root table or a scorecard.

    Call the learner on an Orange table to get a `HINTModel`. The table needs one target, categorical or numeric. It may
    have categorical, numeric and time features, missing values and row weights, so no preprocessing is required.

    Parameters
    ----------
    method : {"auto", "min_complexity", "min_error"}, default="auto"
        "auto" accepts any table. "min_complexity" is the paper's method for consistent data, and "min_error" its
        variant for noisy data. Those two require a categorical target.
    effort : float, default=1.0
        Search budget of "auto" as a multiple of the default, in (0, 100].
    max_bound : int, default=2
        Size of the largest bound set (the inputs of a new concept) that the paper's methods evaluate. At least 2.
    criterion : {"values", "complexity"}, default="values"
        How "min_complexity" selects a bound set: by the fewest values or by the lowest complexity.
    m : float, default=None
        The m-estimate parameter of "min_error", at least 0. None selects it by cross-validation.
    groups : dict of str to list of str, default=None
        Required concepts: each name maps to its inputs, which are features or earlier keys. An input can be in only
        one group.
    monotone : dict of str to int, default=None
        Monotonic constraints by feature name. With 1, the prediction never decreases as the feature increases; with
        -1, it never increases; 0 is no constraint. Categorical values and classes are ordered as their variables list
        them. Requires `method="auto"`.
    start : HINTModel or Hierarchy, default=None
        A classification model of dense lookup tables to revise, learned or read from DEXi. Its concepts, scales and
        names are kept, its open rules are filled, and the rules that the data clearly contradicts are changed;
        `model.hierarchy.changes` lists them. A hierarchy without a root, from `Hierarchy.below`, is kept unchanged,
        and the rest of the model is learned above it. Requires `method="auto"`.
    extend : bool, default=False
        Whether the tables of `start` may get new inputs from the columns that it does not use.
    random_state : int, default=0
        Non-negative random seed. The same seed gives the same model for any `n_jobs`.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.
    preprocessors : Preprocess or list of Preprocess, default=None
        Orange preprocessors, fitted on the training data before the hierarchy.

    Raises
    ------
    InputError
        If a parameter is invalid. It is a subclass of `ValueError`.

    See Also
    --------
    HINTModel : Prediction, explanations, costs and intervals.
    orangecontrib.hint.estimators : The scikit-learn interface.

    Examples
    --------
    >>> from orangecontrib.hint import HINTLearner
    >>> from orangecontrib.hint.samples import load_sample
    >>> data = load_sample("monk-1-all")  # the class is 1 if x1 = x2 or x5 = 1
    >>> model = HINTLearner(groups={"same": ["x1", "x2"]})(data)
    >>> classes, probabilities = model(data), model(data, model.Probs)
    >>> classes.shape, probabilities.shape
    ((432,), (432, 2))
    >>> sorted(model.hierarchy["same"].leaves)
    ['x1', 'x2']
    >>> outline = str(model)  # the hierarchy as text
    """

    __returns__ = HINTModel
    name = "HINT"
    feature_type = class_type = Variable  # The variable types that the Rank widget may score with it.
    # Defaults for learners pickled by 0.1.0, which lack these three attributes.
    monotone: Mapping[str, int] | None = None
    start: HINTModel | Hierarchy | None = None
    extend = False

    def __init__(
        self,
        method: str = "auto",
        *,
        effort: float = 1.0,
        max_bound: int = 2,
        criterion: str = "values",
        m: float | None = None,
        groups: Mapping[str, Sequence[str]] | None = None,
        monotone: Mapping[str, int] | None = None,
        start: HINTModel | Hierarchy | None = None,
        extend: bool = False,
        random_state: int = 0,
        n_jobs: int | None = None,
        preprocessors: Any = None,
    ) -> None:
        super().__init__(preprocessors=preprocessors)
        self.method = method
        self.effort = effort
        self.max_bound = max_bound
        self.criterion = criterion
        self.m = m
        self.groups = groups
        self.monotone = monotone
        self.start = start
        self.extend = extend
        self.random_state = random_state
        self.n_jobs = n_jobs
        self._build_options()  # Validate the parameters now, not during a cross-validation.

    def preprocess(self, data: Table, progress_callback: Callable[[float], object] | None = None) -> Table:
        """Apply the preprocessors, then align the column types and values with those of `start`."""
        data, start = super().preprocess(data, progress_callback), self._build_options().start
        return with_dataset_columns(align_dataset(to_dataset(data), start), data) if start else data

    def fit_storage(self, data: Table) -> HINTModel:
        from .engine.fit import learn_hierarchy  # widget discovery must not load Numba

        hierarchy = learn_hierarchy(to_dataset(data), self._build_options(), self._monitor)
        model = HINTModel(with_format_warnings(hierarchy, collect_format_warnings(data)), data.domain, self.n_jobs)
        model.learner_params = dict(vars(self._build_options()))
        model.was_preprocessed = bool(self.preprocessors)
        return model

    def score(self, data: Table) -> tuple[list[float], tuple[Variable, ...]]:
        """Fit a model to `data`, and return its feature importances and its attributes, for Orange's Rank."""
        model = self(data)
        return list(model.importances.values()), model.domain.attributes

    def score_data(self, data: Table, feature: Variable | None = None) -> Any:
        """Return the importances of the attributes of `data`, of shape (1, n_attributes), or only that of `feature`."""
        # Convert first: Orange cannot map a `LabelNumbers` variable back to its categorical source.
        scores = super().score_data(convert_numeric_labels(data))
        return scores[:, data.domain.index(feature)] if feature else scores

    def incompatibility_reason(self, domain: Domain) -> str | None:
        return get_target_error(domain, "" if self.method == "auto" else "The paper's method")

    @property
    def params(self) -> dict[str, Any]:
        """The constructor arguments, from which Orange's Parameter Fitter builds variants."""
        return vars(self._build_options()) | {"preprocessors": self.preprocessors}

    @property
    def fitted_parameters(self) -> list[Any]:
        if self.method == "auto":
            return [self.FittedParameter("effort", "Effort", int, 1, MAX_EFFORT)]
        return [self.FittedParameter("max_bound", "Largest bound set", int, 2, 4)]

    def _build_options(self) -> Options:
        return Options(**{field.name: getattr(self, field.name) for field in fields(Options)})
