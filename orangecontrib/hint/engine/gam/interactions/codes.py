"""Columns whose many values have no order: branch numbers, or more labels than can have points of their own."""

import numpy as np

from ...data.intervals import MAX_CODES
from ...runtime.arrays import MISSING
from ..basis import MAX_LABELS
from ..regression import Regression
from ..variables import Grid, Variable
from .tabulation import few_values

_ROWS_PER_CODE = 2  # at least: with fewer, a grouping would learn the rows by heart
_CLEAR_EXCESS = 2  # times what chance gives, by which the errors must differ between the values
_NATS_PER_VALUE = 0.3  # for each value of the column, that one more group must gain


def may_hold_codes(variable: Variable) -> bool:
    if variable.grid or variable.masses.sum() < _ROWS_PER_CODE * variable.n_levels:
        return False
    if variable.numbers is None:
        return variable.n_levels > MAX_LABELS
    return variable.n_levels > MAX_CODES and bool(
        (np.nan_to_num(variable.numbers) == np.nan_to_num(variable.numbers).round()).all()
    )


def grouped_levels(variable: Variable, model: Regression) -> Variable | None:
    """A table that groups the levels by the points that their rows lack, if these clearly differ."""
    slopes, information = (
        np.array([variable.totals(line)[:-1] for line in part]).T for part in (model.gradient, model.curvature)
    )
    spread = variable.totals(model.squared_errors)[:-1]
    if ((slopes**2).sum(1) / (spread + 1e-12)).sum() < _CLEAR_EXCESS * np.count_nonzero(spread):
        return None
    information += information.mean() / 10
    groups = few_values(slopes / information, information, _NATS_PER_VALUE * variable.n_levels)
    return Variable.of_grid(Grid((variable,), (np.append(np.arange(variable.n_levels), MISSING),), groups))
