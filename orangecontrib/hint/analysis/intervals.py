"""Numeric predictions and prediction intervals as table columns."""

import numpy as np
from Orange.data import ContinuousVariable, Domain, Table, TimeVariable
from Orange.data.util import get_unique_names

from ..model import HINTModel

COVERAGE = 0.9


def with_intervals(model: HINTModel, data: Table, table: Table) -> Table:
    """Return `table` with metas for the prediction and the interval bounds of each row of `data`.

    The two tables have the same rows. For a classifier, `table` is returned unchanged.
    """
    if model.hierarchy.residuals is None:
        return table
    target, predictions = model.domain.class_var, model(data)
    suffixes = ("predicted", f"{COVERAGE:.0%} low", f"{COVERAGE:.0%} high")
    names = get_unique_names(table.domain, [f"{target.name} ({suffix})" for suffix in suffixes])
    metas = [
        TimeVariable(name, have_date=target.have_date, have_time=target.have_time)
        if target.is_time
        else ContinuousVariable(name)
        for name in names
    ]
    domain = table.domain
    extended_table = table.transform(Domain(domain.attributes, domain.class_vars, [*domain.metas, *metas])).copy()
    with extended_table.unlocked(extended_table.metas):
        extended_table.metas[:, -len(metas) :] = np.column_stack(
            [predictions, *model.hierarchy.residuals.predict_interval(predictions, COVERAGE)]
        )
    return extended_table
