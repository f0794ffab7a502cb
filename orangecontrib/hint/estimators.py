"""scikit-learn estimators. They depend on the engine only, because Orange imports Qt.

Pickles reference these classes by module path, so they must not move.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from .conversion.labels import with_format_warnings
from .conversion.sklearn_versions import TaggedEstimator, validate_columns
from .engine.assembly.naming import make_unique_name
from .engine.attribution.contributions import compute_feature_importances
from .engine.data.matching import find_label_indices, format_quoted_list
from .engine.dataset import Column, Dataset
from .engine.errors import InputError
from .engine.fit import learn_hierarchy
from .engine.model.evaluation import Evaluation, encode_rows, evaluate_hierarchy
from .engine.model.hierarchy import Hierarchy
from .engine.options import Options
from .engine.preprocessing.candidates import MAX_VALUES, RankingRequest, validate_counts
from .engine.preprocessing.methods import rank_candidates
from .engine.revision.alignment import align_dataset
from .engine.runtime.arrays import MISSING, Floats
from .frames import (
    Frame,
    convert_new_data,
    convert_target,
    convert_training_data,
    emit_format_warnings,
    format_label,
    require_ordered_columns,
    validate_table,
)

# XGBoost rejects column names that contain one of <[], and LightGBM one of ,:"[]{}.
_NAME_TRANSLATION = str.maketrans(
    {"<": " below ", ",": ";", ":": ".", '"': "'", "[": "(", "]": ")", "{": "(", "}": ")"}
)


class _HINTEstimator(TaggedEstimator):
    """Input validation and conversion for all the estimators."""

    hierarchy_: Hierarchy
    n_jobs: int | None
    _columns: tuple[Column, ...]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "hierarchy_")

    def _build_options(self) -> Options:
        params = self.get_params(deep=False)
        if not isinstance(seed := params["random_state"], Integral):
            params["random_state"] = int(check_random_state(seed).randint(2**31 - 1))
        return Options(**{field.name: params[field.name] for field in fields(Options) if field.name in params})

    def _build_dataset(self, X: Any, y: Any, sample_weight: Any, target_kind: str) -> tuple[Dataset, Any]:
        """Validate the training data. Return its `Dataset` and its sorted classes (None for a numeric target)."""
        self.__dict__.pop("hierarchy_", None)  # A failed fit must not leave the old model with the new columns.
        rows = validate_table(X)
        validate_columns(self, X if hasattr(X, "columns") else rows, y=y)
        names = list(getattr(self, "feature_names_in_", (f"x{index}" for index in range(rows.shape[1]))))
        if len(set(names)) < len(names):
            raise InputError(f"Two columns are named '{pd.Index(names)[pd.Index(names).duplicated()][0]}'.")
        monotone_names = {name for name, direction in (getattr(self, "monotone", None) or {}).items() if direction}
        needs_order = bool(monotone_names)
        if start := getattr(self, "start", None):  # The scales of the start model define the value order.
            start = getattr(start, "hierarchy", start)
            monotone_names, needs_order = (
                (set(), False) if start.root else (monotone_names - start.positions.keys(), needs_order)
            )
        require_ordered_columns(rows, names, monotone_names)
        target, classes, codes = convert_target(y, target_kind, needs_order=needs_order)
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
            if sample_weight.ndim != 1:
                raise InputError(f"sample_weight must be one-dimensional, but has shape {sample_weight.shape}.")
        check_consistent_length(rows, codes, sample_weight)
        target = replace(target, name=make_unique_name(target.name, names))
        return Dataset(*convert_training_data(rows, names), target, codes, sample_weight), classes

    def _validate_new_rows(self, X: Any) -> Frame:
        check_is_fitted(self)
        rows = validate_table(X)
        validate_columns(self, X if hasattr(X, "columns") else rows, reset=False)
        return rows

    def _evaluate_hierarchy(self, columns: Sequence[Column], x: Floats) -> Evaluation:
        return evaluate_hierarchy(self.hierarchy_, *encode_rows(self.hierarchy_, columns, x, self.n_jobs), self.n_jobs)


class _HINTPredictor(_HINTEstimator):
    """The parameters and the fit that the classifier and the regressor share."""

    # Defaults for estimators pickled by 0.1.0, which lack these attributes.
    monotone: Mapping[str, int] | None = None
    start, extend = None, False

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
        start: Any = None,
        extend: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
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

    def _fit_hierarchy(self, X: Any, y: Any, sample_weight: Any, target_kind: str) -> Any:
        """Fit `hierarchy_`, and return the sorted classes, or None for a numeric target."""
        options = self._build_options()
        dataset, classes = self._build_dataset(X, y, sample_weight, target_kind)
        if options.start and (root := options.start.root):
            if classes is None:
                raise InputError("A start model with a root requires a categorical target. Use HINTClassifier.")
            classes = _add_unseen_classes(classes, root.values)
        if options.start:
            dataset = align_dataset(dataset, options.start)
        format_warnings = emit_format_warnings(dataset.columns, len(dataset.y))
        self.hierarchy_ = with_format_warnings(learn_hierarchy(dataset, options), format_warnings)
        # Do not store the labels of unused columns, which may be personal data such as names.
        used_names = {feature.name for feature in self.hierarchy_.features}
        self._columns = tuple(
            column if column.name in used_names else Column(column.name) for column in dataset.columns
        )
        return classes

    @property
    def feature_importances_(self) -> Floats:
        """Each column's mean absolute Shapley value as a fraction of the total, of shape (n_features_in_,).

        The fractions sum to 1, or are all 0 if the model uses no feature. See `HINTModel.importances`.
        """
        check_is_fitted(self)
        importance_by_name = compute_feature_importances(self.hierarchy_)
        return np.array([importance_by_name.get(column.name, 0.0) for column in self._columns])

    def _evaluate_rows(self, X: Any) -> Evaluation:
        rows = self._validate_new_rows(X)
        return self._evaluate_hierarchy(
            *convert_new_data(rows, self._columns, {feature.name for feature in self.hierarchy_.features})
        )


class HINTClassifier(ClassifierMixin, _HINTPredictor):
    """A classifier that learns a hierarchy of small lookup tables under a root table or a scorecard.

    It accepts strings, categoricals, booleans, numbers, dates and missing values without preprocessing.

    Parameters
    ----------
    method : {"auto", "min_complexity", "min_error"}, default="auto"
        "auto" accepts any table. "min_complexity" is the paper's method for consistent data, and "min_error" its
        variant for noisy data.
    effort : float, default=1.0
        Search budget of "auto" as a multiple of the default, in (0, 100].
    max_bound : int, default=2
        Size of the largest bound set that the paper's methods evaluate. At least 2.
    criterion : {"values", "complexity"}, default="values"
        How "min_complexity" selects a bound set: by the fewest values or by the lowest complexity.
    m : float, default=None
        The m-estimate parameter of "min_error". None selects it by cross-validation.
    groups : dict of str to list of str, default=None
        Required concepts: each name maps to its inputs, which are columns or earlier keys.
    monotone : dict of str to int, default=None
        Monotonic constraints by column name: 1 is non-decreasing, -1 non-increasing. Requires `method="auto"`.
        Text has no order, so make such columns and the target pandas categoricals with their values in order.
    start : HINTModel or Hierarchy, default=None
        A model to revise, such as another classifier's `hierarchy_`, or concepts to keep. See `HINTLearner`.
    extend : bool, default=False
        Whether the tables of `start` may get new inputs from the columns that it does not use.
    random_state : int, RandomState or None, default=0
        Random seed. The same integer gives the same model for any `n_jobs`.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The fitted model. The columns of an array are named x0, x1 and so on.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. They include the classes of `start` that `y` lacks.
    n_features_in_ : int
        Number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if they are all strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from orangecontrib.hint.estimators import HINTClassifier
    >>> X = pd.DataFrame({"a": ["p", "p", "q", "q"] * 25, "b": ["p", "q", "p", "q"] * 25})
    >>> y = ["same", "different", "different", "same"] * 25
    >>> HINTClassifier().fit(X, y).predict(X[:2]).tolist()
    ['same', 'different']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a hierarchy that predicts `y` from `X`.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. A sparse matrix is converted to a dense one.
        y : array-like of shape (n_samples,)
            Class labels, all strings or all numbers. Rows with a missing label are ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights. An integer weight is equivalent to repeating the row.

        Returns
        -------
        self
        """
        self.classes_ = self._fit_hierarchy(X, y, sample_weight, "classes")
        return self

    def predict(self, X: Any) -> Any:
        """Predict the most probable class, or the class of least expected cost if `hierarchy_` has costs.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the training columns in the same order. An unseen label counts as missing, with an `InputWarning`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        codes = self._evaluate_rows(X).values[:, -1]
        return self.classes_[np.argsort(self._get_class_indices())[codes]]

    def predict_proba(self, X: Any) -> Floats:
        """Predict class probabilities.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the training columns in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow the order of `classes_`.
        """
        return self._evaluate_rows(X).probabilities.take(self._get_class_indices(), 1)

    def _get_class_indices(self) -> list[int]:
        """Return the index of each of `classes_` among the root's values.

        `classes_` is sorted, as scikit-learn's scorers expect, but the root keeps the order of a categorical target.
        """
        labels = self.hierarchy_.concepts[-1].values
        return [int(index) for index in find_label_indices(labels, list(map(format_label, self.classes_)))]


class HINTRegressor(RegressorMixin, _HINTPredictor):
    """A regressor that learns a hierarchy of small lookup tables under a scorecard or a table of target values.

    The scorecard is additive or multiplicative. The inputs are as in `HINTClassifier`. A date target is predicted as
    seconds since 1970.

    Parameters
    ----------
    method : {"auto"}, default="auto"
        The paper's methods require classes.
    effort : float, default=1.0
        Search budget as a multiple of the default, in (0, 100].
    max_bound, criterion, m, extend
        Accepted for parity with `HINTClassifier`. They apply to the paper's methods and to revision, which require
        classes.
    groups : dict of str to list of str, default=None
        Required concepts: each name maps to its inputs, which are columns or earlier keys.
    monotone : dict of str to int, default=None
        Monotonic constraints by column name: 1 is non-decreasing, -1 non-increasing. Text has no order, so make such
        columns pandas categoricals with their values in order.
    start : Hierarchy, default=None
        Concepts to keep unchanged, as a hierarchy without a root from `Hierarchy.below`.
    random_state : int, RandomState or None, default=0
        Random seed. The same integer gives the same model for any `n_jobs`.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The fitted model. The columns of an array are named x0, x1 and so on.
    n_features_in_ : int
        Number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if they are all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from orangecontrib.hint.estimators import HINTRegressor
    >>> X = np.random.default_rng(0).uniform(size=(200, 2))
    >>> y = 3 * X[:, 0] - X[:, 1]
    >>> regressor = HINTRegressor(monotone={"x0": 1}).fit(X, y)
    >>> bool(regressor.score(X, y) > 0.9)
    True
    >>> low, high = regressor.predict_interval(X, coverage=0.8)
    >>> low.shape, high.shape
    ((200,), (200,))
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn a hierarchy that predicts `y` from `X`.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Training data. A sparse matrix is converted to a dense one.
        y : array-like of shape (n_samples,)
            Numbers or dates. Rows with a missing target are ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights. An integer weight is equivalent to repeating the row.

        Returns
        -------
        self
        """
        self._fit_hierarchy(X, y, sample_weight, "amounts")
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the training columns in the same order. An unseen label counts as missing, with an `InputWarning`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._evaluate_rows(X).target_values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Compute prediction intervals from the stored quantiles of the residuals.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with the training columns in the same order.
        coverage : float, default=0.9
            Approximate probability that an interval contains the target value, in (0, 1).

        Returns
        -------
        low, high : ndarray of shape (n_samples,)
            The lower and upper bounds.
        """
        predictions = self.predict(X)
        assert self.hierarchy_.residuals is not None
        return self.hierarchy_.residuals.predict_interval(predictions, coverage)


class HINTTransformer(TransformerMixin, _HINTEstimator):
    """A transformer that appends the highest-ranked constructed features, like `ConstructFeatures`.

    The output is numeric, so any estimator can follow. Categorical values, of the inputs and of the new features, are
    encoded as indices into `categories_`, dates as seconds since 1970, and missing or unseen values as NaN.

    Parameters
    ----------
    n_features : int, default=4
        Number of features to construct. Fewer are returned if fewer are found.
    method : {"auto", "min_complexity", "min_error"}, default="auto"
        How candidates are found and ranked. The last two require classes. See `ConstructFeatures`.
    keep_inputs : bool, default=True
        Whether the output starts with the input columns.
    target : {"auto", "classes", "amounts"}, default="auto"
        Whether `y` is categorical ("classes") or numeric ("amounts"). "auto" treats integers as classes.
    max_values : int, default=16
        Candidates with more values are not ranked. At least 2.
    max_bound : int, default=2
        Size of the largest bound set that the paper's methods evaluate.
    m : float, default=None
        The m-estimate parameter of "min_error". None selects it by cross-validation.
    random_state : int, RandomState or None, default=0
        Random seed.
    n_jobs : int, default=None
        Number of threads; -1 is one per core. None is one per core, or one inside a joblib worker.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The definitions of the new features, which are its `outputs`. The output columns have the same names, with the
        characters that XGBoost and LightGBM reject replaced.
    n_features_in_ : int
        Number of columns in the training data.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names. Defined only if they are all strings.

    Examples
    --------
    >>> from itertools import product
    >>> from orangecontrib.hint.estimators import HINTTransformer
    >>> X = list(product(["high", "low"], repeat=3))
    >>> y = [a == b or c == "high" for a, b, c in X]
    >>> transformer = HINTTransformer(1, "min_complexity").fit(X, y)
    >>> transformer.transform(X).shape
    (8, 4)
    >>> transformer.categories_["x0"]
    ('high', 'low')
    """

    _new_names: tuple[str, ...] = ()  # Empty in a transformer pickled by 0.1.0, which uses the hierarchy's names.

    target = "auto"  # Default for a transformer pickled by 0.1.0.

    def __init__(
        self,
        n_features: int = 4,
        method: str = "auto",
        *,
        keep_inputs: bool = True,
        target: str = "auto",
        max_values: int = MAX_VALUES,
        max_bound: int = 2,
        m: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features = n_features
        self.method = method
        self.keep_inputs = keep_inputs
        self.target = target
        self.max_values = max_values
        self.max_bound = max_bound
        self.m = m
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for features that predict `y`, and keep the best `n_features`.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features_in)
            Training data. A sparse matrix is converted to a dense one.
        y : array-like of shape (n_samples,)
            Class labels or numbers, as `target` specifies. Rows with a missing target are ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative row weights. An integer weight is equivalent to repeating the row.

        Returns
        -------
        self
        """
        options = self._build_options()
        validate_counts(self.n_features, self.max_values)
        dataset, _ = self._build_dataset(X, y, sample_weight, self.target)
        emit_format_warnings(dataset.columns, len(dataset.y))
        ranking = rank_candidates(dataset, options, RankingRequest(max(1, self.n_features), self.max_values, ()))
        self._columns, self.hierarchy_ = dataset.columns, ranking.select_features(self.n_features)
        self._new_names = _sanitize_feature_names(self.hierarchy_.outputs, [column.name for column in self._columns])
        return self

    def transform(self, X: Any) -> Floats:
        """Compute the constructed features.

        Parameters
        ----------
        X : {DataFrame, array-like, sparse matrix} of shape (n_samples, n_features_in)
            Rows with the training columns in the same order.

        Returns
        -------
        ndarray of shape (n_samples, n_features_out)
            The encoded inputs if `keep_inputs` is true, followed by the new features.
        """
        rows, hierarchy, passthrough = self._validate_new_rows(X), self.hierarchy_, self._passthrough_columns
        columns, x = convert_new_data(
            rows, self._columns, {column.name for column in passthrough or hierarchy.features}
        )
        evaluation = self._evaluate_hierarchy(columns, x)
        output = np.empty(
            (len(x), len(passthrough) + len(hierarchy.outputs)), order="C" if x.flags.c_contiguous else "F"
        )
        output[:, : len(passthrough)] = x[:, : len(passthrough)]
        for index, name in enumerate(hierarchy.outputs, len(passthrough)):
            codes = evaluation.values[:, hierarchy.positions[name]]
            cells = (
                np.where(codes == MISSING, np.nan, codes) if hierarchy[name].values else evaluation.totals[name][:, 0]
            )
            output[:, index] = np.where(np.isinf(cells), np.nan, cells)  # A ratio with a zero denominator is infinite.
        return output

    @property
    def categories_(self) -> dict[str, tuple[str, ...]]:
        """The value labels of each categorical output column, by column name."""
        nodes = [*self._passthrough_columns, *map(self.hierarchy_.__getitem__, self.hierarchy_.outputs)]
        return {
            name: node.values for name, node in zip(self.get_feature_names_out(), nodes, strict=True) if node.values
        }

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Any:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : sequence of str, default=None
            Names of the input columns. They must equal `feature_names_in_` if that is defined.

        Returns
        -------
        ndarray of str objects, of shape (n_features_out,)
        """
        check_is_fitted(self)
        names = [column.name for column in self._columns]
        if input_features is not None:
            if hasattr(self, "feature_names_in_") and list(input_features) != names:
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(input_features) != len(names):
                raise InputError(f"input_features should have length equal to number of features ({len(names)}).")
            names = list(input_features)
        return np.array(
            [*names[: len(self._passthrough_columns)], *(self._new_names or self.hierarchy_.outputs)], object
        )

    @property
    def _passthrough_columns(self) -> tuple[Column, ...]:
        return self._columns if self.keep_inputs else ()


def _add_unseen_classes(classes: Any, values: Sequence[str]) -> Any:
    """Return `classes` extended with the start model's `values` that the training data lacks, sorted."""
    present_indices = find_label_indices(values, list(map(format_label, classes)))
    unseen_labels = [value for index, value in enumerate(values) if index not in present_indices]
    if not unseen_labels:
        return classes
    dtype = classes.dtype if classes.dtype.kind in "iuf" else object
    try:
        return np.sort(np.append(classes, np.array(unseen_labels, dtype)))
    except ValueError as error:
        raise InputError(
            f"The start model has the classes {format_quoted_list(values)}, but y holds numbers."
        ) from error


def _sanitize_feature_names(names: Sequence[str], reserved_names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` in a form that XGBoost and LightGBM accept, unique and distinct from `reserved_names`."""
    # LightGBM replaces spaces with underscores, and then rejects duplicate names.
    used_names, sanitized_names = [name.replace("_", " ") for name in reserved_names], []
    for name in names:
        name = " ".join(name.replace("<=", "≤").translate(_NAME_TRANSLATION).split())
        used_names.append(make_unique_name(name.replace("_", " "), used_names))
        sanitized_names.append(name + used_names[-1][len(name) :])
    return tuple(sanitized_names)
