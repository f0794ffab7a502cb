"""A hierarchy as an Orange model. Pickles reference `HINTModel` by module path, so it must not move."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
from Orange.data import Domain, Table

from .base import NameMatchingModel
from .conversion.contributions import build_contribution_table
from .conversion.tables import to_columns, to_dense
from .engine.data.matching import format_quoted_list
from .engine.errors import InputError
from .engine.model.costs import convert_threshold_to_costs
from .engine.model.hierarchy import Hierarchy
from .engine.runtime.arrays import Floats
from .engine.runtime.monitor import NULL_MONITOR, Monitor
from .transform import HierarchyTransform


class HINTModel(NameMatchingModel):
    """An Orange model that predicts with a hierarchy, as returned by `HINTLearner` and `read_dexi`.

    `model(data)` returns class indices or numeric predictions, and `model(data, model.Probs)` class probabilities.
    The columns and values of `data` are matched by name. An absent feature that the model uses raises `InputError`, and
    an unseen label counts as missing, with an `InputWarning`. `print(model)` shows an outline of the hierarchy, and a
    notebook displays its diagram. The `with_` methods return modified copies.

    Parameters
    ----------
    hierarchy : Hierarchy
        Its features are attributes of `domain`, and its root predicts the target. Stored as `model.hierarchy`.
    domain : Orange.data.Domain
        The domain of the training data.
    n_jobs : int, default=None
        Number of threads for prediction; -1 is one per core. None is one per core, or one inside a joblib worker.

    Examples
    --------
    >>> from orangecontrib.hint.samples import load_housing_model, load_sample
    >>> model, data = load_housing_model(), load_sample("housing-loans")
    >>> model.hierarchy["house"].inputs
    ('stage', 'present', 'solving')
    >>> model(data[:5], model.Probs).shape
    (5, 9)
    """

    learner_params: dict[str, Any] | None = None  # The options of the `HINTLearner` that fitted it, for refits.
    was_preprocessed = False  # Whether that learner had preprocessors, which `learner_params` omits.

    def __init__(self, hierarchy: Hierarchy, domain: Domain, n_jobs: int | None = None) -> None:
        super().__init__(domain)
        self.hierarchy = hierarchy
        self.n_jobs = n_jobs
        self.name = "HINT"

    @property
    def transform(self) -> HierarchyTransform:
        """The `HierarchyTransform` that computes the concepts as columns: see its `add_to`."""
        return HierarchyTransform(self.hierarchy, self.domain.attributes)

    def with_hierarchy(self, hierarchy: Hierarchy) -> HINTModel:
        """Return a copy of the model with another hierarchy.

        Parameters
        ----------
        hierarchy : Hierarchy
            A hierarchy for the same domain, such as a renamed or corrected copy of `self.hierarchy`.

        Returns
        -------
        HINTModel

        Examples
        --------
        >>> from orangecontrib.hint.samples import load_housing_model
        >>> model = load_housing_model()
        >>> renamed = model.with_hierarchy(model.hierarchy.renamed({"house": "dwelling"}))
        >>> renamed.hierarchy["dwelling"].inputs
        ('stage', 'present', 'solving')
        """
        model = copy(self)
        model.hierarchy = hierarchy
        return model

    def with_costs(self, costs: Mapping[tuple[str, str], float] | None) -> HINTModel:
        """Return a copy that predicts the class of least expected cost. The probabilities do not change.

        Parameters
        ----------
        costs : dict of (str, str) to float, or None
            Costs by the pair of class labels (actual, predicted). An unlisted error costs 1, and an unlisted correct
            prediction 0. Each error must cost more than the correct prediction. None removes the costs.

        Returns
        -------
        HINTModel

        Examples
        --------
        >>> from orangecontrib.hint import HINTLearner
        >>> from orangecontrib.hint.samples import load_sample
        >>> model = HINTLearner("min_complexity")(load_sample("monk-1"))
        >>> model.with_costs({("1", "0"): 20}).hierarchy.costs.tolist()
        [[0.0, 1.0], [20.0, 0.0]]
        """
        if costs is None:
            return self.with_hierarchy(self.hierarchy.with_costs(None))
        matrix = 1 - np.eye(len(self._classes))
        for pair, cost in costs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise InputError(f"Each key of costs must be a pair of classes, (actual, predicted), not {pair!r}.")
            matrix[tuple(map(self._get_class_index, pair))] = cost
        return self.with_hierarchy(self.hierarchy.with_costs(matrix))

    def with_threshold(self, target: str, threshold: float) -> HINTModel:
        """Return a copy of a binary classifier that predicts `target` if its probability is at least `threshold`.

        The threshold is stored as equivalent costs, and replaces any earlier ones. The probabilities do not change.

        Parameters
        ----------
        target : str
            The label of the positive class.
        threshold : float
            A probability, from 0 to 1.

        Returns
        -------
        HINTModel

        Examples
        --------
        >>> from orangecontrib.hint import HINTLearner
        >>> from orangecontrib.hint.samples import load_sample
        >>> data = load_sample("monk-3")
        >>> model = HINTLearner("min_error", m=2)(data)
        >>> predicted = model.with_threshold("1", 0.1)(data)
        >>> bool((predicted == (model(data, model.Probs)[:, 1] >= 0.1)).all())
        True
        """
        if len(self._classes) != 2:
            raise InputError(
                f"A threshold needs a target with two classes, not {len(self._classes)}. Use costs instead."
            )
        return self.with_hierarchy(
            self.hierarchy.with_costs(convert_threshold_to_costs(self._get_class_index(target), threshold))
        )

    @property
    def _classes(self) -> tuple[str, ...]:
        if not self.domain.class_var.is_discrete:
            raise InputError(f"The target '{self.domain.class_var.name}' is numeric, so it has no classes.")
        return tuple(self.domain.class_var.values)

    def _get_class_index(self, label: str) -> int:
        if label not in self._classes:
            raise InputError(f"There is no class {label!r}. The classes are {format_quoted_list(self._classes)}.")
        return self._classes.index(label)

    def with_locked(self, concept: str, rules: Iterable[int] | None = None) -> HINTModel:
        """Return a copy with locked rules, which a revision with `HINTLearner(start=...)` does not change.

        Parameters
        ----------
        concept : str
            The name of a concept that has a lookup table.
        rules : iterable of int, default=None
            Rule indices, as in `RuleChange.rule` and the rows of `rule_table`. None locks all the concept's rules.

        Returns
        -------
        HINTModel

        Examples
        --------
        >>> from orangecontrib.hint import HINTLearner
        >>> from orangecontrib.hint.samples import load_housing_model
        >>> start = load_housing_model().with_locked("house").with_locked("status", [0, 1])
        >>> learner = HINTLearner(start=start)
        """
        return self.with_hierarchy(self.hierarchy.with_locked(concept, rules))

    def __copy__(self) -> HINTModel:
        """Return a shallow copy. The default uses Orange's `__getstate__`, which drops the training rows."""
        model: HINTModel = object.__new__(type(self))
        model.__dict__.update(self.__dict__)
        return model

    def get_used_feature_names(self) -> set[str]:
        return {feature.name for feature in self.hierarchy.features}

    def predict(self, X: Any) -> Floats | tuple[Floats, Floats]:
        """Evaluate a matrix `X` in the model's domain. This is Orange's hook: for a table, call `model(data)`.

        Return numeric predictions, or class probabilities, or (class indices, probabilities) if the model has costs.
        """
        from .engine.model.evaluation import encode_rows, evaluate_hierarchy  # widget discovery must not load Numba

        rows = encode_rows(self.hierarchy, to_columns(self.domain.attributes), to_dense(X), self.n_jobs)
        evaluation = evaluate_hierarchy(self.hierarchy, *rows, self.n_jobs)
        if self.hierarchy.costs is not None:  # Given only probabilities, Orange would take their argmax.
            return evaluation.values[:, -1].astype(float), evaluation.probabilities
        return evaluation.target_values if self.hierarchy.gives_amounts else evaluation.probabilities

    @property
    def importances(self) -> dict[str, float]:
        """Each attribute's mean absolute contribution (see `explain`) as a fraction of the total, by name.

        The fractions sum to 1, or are all 0 if the model uses no feature.

        Examples
        --------
        >>> from orangecontrib.hint.samples import load_housing_model
        >>> round(sum(load_housing_model().importances.values()), 6)
        1.0
        """
        from .engine.attribution.contributions import compute_feature_importances

        return {variable.name: 0.0 for variable in self.domain.attributes} | compute_feature_importances(self.hierarchy)

    def explain(self, data: Table, target: str | None = None, monitor: Monitor = NULL_MONITOR) -> Table:
        """Compute each feature's contribution (Shapley value) to the prediction for each row.

        A row's contributions sum to its output minus the base value. The output is the probability of `target`, or
        the numeric prediction. The base value is the mean output when the features follow their training
        distributions independently. doc/decisions.md lists the models for which the values are approximate.

        Parameters
        ----------
        data : Orange.data.Table
            The rows to explain.
        target : str, default=None
            The label of the class to explain. None means the last class. For a numeric target it must be None.
        monitor : Monitor, default=NULL_MONITOR
            Progress and cancellation callbacks.

        Returns
        -------
        Orange.data.Table
            A column of contributions for each attribute of the model's domain. The metas are those of `data`, "Main
            reasons" (text), the output, and a subtotal for each inner concept. `attributes["Average"]` is the base
            value.

        Examples
        --------
        >>> import numpy as np
        >>> from orangecontrib.hint.samples import load_housing_model, load_sample
        >>> model, data = load_housing_model(), load_sample("housing-loans")[:5]
        >>> table = model.explain(data)
        >>> np.allclose(table.X.sum(1) + table.attributes["Average"], model(data, model.Probs)[:, -1])
        True
        """
        from .engine.attribution.contributions import Explainer

        if target is None and self.hierarchy.gives_amounts:
            index, output_name = 0, f"Predicted {self.domain.class_var.name}"
        else:
            index = self._get_class_index(self._classes[-1] if target is None else target)
            output_name = f"p({self._classes[index]})"
        transform, explainer = self.transform, Explainer(self.hierarchy)
        inputs = transform.extract_inputs(self.data_to_model_domain(data))
        contributions = explainer.compute_contributions(*transform.encode_table(inputs), index, monitor)
        names = [variable.name for variable in self.domain.attributes]
        return build_contribution_table(
            self.hierarchy, data, inputs, names, contributions, explainer.compute_base_value(index), output_name
        )

    def interval(self, data: Table, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Compute prediction intervals for a numeric target, from the stored quantiles of the residuals.

        Parameters
        ----------
        data : Orange.data.Table
            The rows to predict.
        coverage : float, default=0.9
            Approximate probability that an interval contains the target value, in (0, 1).

        Returns
        -------
        low, high : ndarray of shape (n_rows,)
            The lower and upper bounds.

        Examples
        --------
        >>> from orangecontrib.hint import HINTLearner
        >>> from orangecontrib.hint.samples import load_sample
        >>> rents = load_sample("rents")[:200]
        >>> low, high = HINTLearner(effort=0.1)(rents).interval(rents, coverage=0.8)
        >>> bool((low <= high).all())
        True
        """
        if self.hierarchy.residuals is None:
            raise InputError("Prediction intervals require a model of a numeric target.")
        return self.hierarchy.residuals.predict_interval(self(data), coverage)

    def __str__(self) -> str:
        return str(self.hierarchy)

    def _repr_svg_(self) -> str:
        return self.hierarchy._repr_svg_()
