"""Tables generated from a model-made surrogate of the paper's housing loan model."""

from pathlib import Path

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from ..dexi import read_dexi
from ..model import HINTModel
from ..space import space_table

HOUSING_FILE = Path(__file__).with_name("housing-loans.dxi")
N_ROWS = 8000
N_NOISY_ROWS = 3000
NOISE = 0.1
MISSING_FRACTION = 0.02

#: For each value of these features, the half-open range of integers that represent it in the noisy sample.
_VALUE_RANGES = {
    "earnings": [(2000, 3000), (1500, 2000), (1100, 1500), (800, 1100), (400, 800)],
    "children": [(0, 1), (1, 2), (2, 6)],
    "age": [(35, 65), (20, 35)],
}


def load_housing_model() -> HINTModel:
    """Read the surrogate model from `HOUSING_FILE`."""
    return read_dexi(HOUSING_FILE)


def make_full_space() -> Table:
    return space_table(load_housing_model())


def make_clean_sample() -> Table:
    return space_table(load_housing_model(), N_ROWS)


def make_noisy_sample() -> Table:
    """Return a sample with class noise, three numeric features, two irrelevant columns and missing values."""
    table, rng = space_table(load_housing_model(), N_NOISY_ROWS, NOISE, seed=1), np.random.default_rng(2)
    columns = {}
    for variable, cells in zip(table.domain.attributes, table.X.T, strict=True):
        if variable.name in _VALUE_RANGES:
            low, high = np.array(_VALUE_RANGES[variable.name])[cells.astype(int)].T
            columns[ContinuousVariable(variable.name, number_of_decimals=0)] = rng.integers(low, high)
        else:
            columns[variable] = cells
    columns[DiscreteVariable("office", ("north", "east", "south", "west"))] = rng.integers(4, size=len(table))
    columns[ContinuousVariable("days_waiting", number_of_decimals=0)] = rng.integers(1, 200, len(table))
    x = np.column_stack(list(columns.values())).astype(float)
    x[rng.random(x.shape) < MISSING_FRACTION] = np.nan
    return Table.from_numpy(Domain(list(columns), table.domain.class_var), x, table.Y)
