"""Base classes of the Orange learners and models."""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from Orange.base import Learner, Model
from Orange.data import Table
from Orange.statistics.util import all_nan

from .conversion.new_rows import convert_to_domain, find_source_names, has_unknown_inputs, require_variables
from .conversion.numbers import convert_numeric_labels
from .engine.data.matching import find_label_indices, format_quoted_list
from .engine.errors import InputError
from .engine.runtime.monitor import NULL_MONITOR, Monitor


class MonitoredLearner(Learner):
    """A learner whose `fit_storage` reports progress to `_monitor`."""

    supports_weights = True
    _monitor = NULL_MONITOR

    def __call__(
        self, data: Table, progress_callback: Callable[[float], object] | None = None, monitor: Monitor = NULL_MONITOR
    ) -> Any:
        """Fit a model to `data`.

        Parameters
        ----------
        data : Orange.data.Table
            Training data with one target. It may have missing values and row weights. Rows with a missing target
            or a weight of 0 are ignored.
        progress_callback : callable, default=None
            Called with the completed fraction, from 0 to 1. Raise from it to cancel the fit.
        monitor : Monitor, default=NULL_MONITOR
            Callbacks that can also receive the best hierarchy so far and stop the search early.
            `progress_callback` replaces its `on_progress`.

        Returns
        -------
        HINTModel or C45Model
            The fitted model.

        Raises
        ------
        InputError
            If the learner cannot use `data`, for example because it has no rows or no target.
        """
        if reason := self.incompatibility_reason(data.domain):
            raise InputError(reason)  # Widgets report Orange's plain ValueError as an unexpected error.
        # Orange does not pass the callback to `fit_storage`. Store it on a copy, since threads may share a learner.
        learner = copy(self)
        learner._monitor = replace(monitor, on_progress=progress_callback) if progress_callback else monitor
        return Learner.__call__(learner, convert_numeric_labels(data))

    def preprocess(self, data: Table, progress_callback: Callable[[float], object] | None = None) -> Table:
        """Apply the preprocessors, then convert categorical features with numeric labels to numeric ones."""
        return convert_numeric_labels(super().preprocess(data, progress_callback))


class NameMatchingModel(Model):
    """A model that matches the columns and values of test data to its domain by name and label."""

    def get_used_feature_names(self) -> Collection[str]:
        """Return the names of the attributes that a prediction depends on."""
        raise NotImplementedError

    def get_backmappers(self, data: Table) -> tuple[Any, list[int]]:
        """Return the mappers from the model's class indices to those of `data`, matched by normalized label.

        Orange matches exact labels only, and returns uniform probabilities if none matches.
        """
        backmappers, n_values = super().get_backmappers(data)
        if backmappers and self.domain.class_var.is_discrete:
            class_indices = find_label_indices(data.domain.class_var.values, self.domain.class_var.values)
            backmappers = [lambda classes: class_indices[np.asarray(classes, int)]]
        return backmappers, n_values

    def data_to_model_domain(self, data: Table, progress_callback: object = None) -> Table:
        """Convert `data` to the model's domain. Raise `InputError` if it lacks a feature that the model uses."""
        # Test for identity: domains that compare equal may have different values, or a different value order.
        if data.domain is self.domain:
            return data
        domain, required_names = self.domain, self.get_used_feature_names()
        if any(
            domain[name].compute_value is not None and domain[name] not in data.domain for name in required_names
        ) and (self.original_domain.attributes != domain.attributes):
            # The learner's preprocessors compute the features from raw columns, so match the raw columns.
            domain, required_names = (
                self.original_domain,
                find_source_names([domain[name] for name in required_names], self.original_domain),
            )
        require_variables([variable for variable in domain.attributes if variable.name in required_names], data.domain)
        table = convert_to_domain(data, domain, required_names)
        # A formula or a projection does not expose its inputs, so their absence shows only as an all-NaN result.
        is_derived = all(
            has_unknown_inputs(domain[name]) and domain[name] not in data.domain for name in required_names
        )
        if (
            required_names
            and is_derived
            and len(data) > 1
            and all_nan(table.X)
            and not (data.X.size and all_nan(data.X))
        ):
            raise InputError(
                f"The data has none of the features that the model reads: {format_quoted_list(sorted(required_names))}."
            )
        return table if domain is self.domain else convert_to_domain(table, self.domain, self.get_used_feature_names())
