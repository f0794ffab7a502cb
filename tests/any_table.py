"""A table with a known rule, and its edge-case variants."""

from itertools import product

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table, TimeVariable

GRADE = DiscreteVariable("<b>grade</b>", ("<1", "a&b", "Top"))
CODE = DiscreteVariable("code", ("1", "2", "3"))
SIZE = ContinuousVariable("size")
TARGET = DiscreteVariable("y", ("no", "yes"))


def make_clean_table():
    """Return a table whose class is yes if grade and code are both above their lowest value, or if size is 4."""
    x = np.array(list(product(range(3), range(3), range(1, 5), range(2))) * 3, float)
    y = (x[:, :2].min(1) > 0) | (x[:, 2] == 4)
    return Table.from_numpy(Domain([GRADE, CODE, SIZE, DiscreteVariable("c1", ("p", "q"))], TARGET), x, y.astype(float))


def with_column(data, variable, values):
    """Return `data` with `variable` as its last column, replacing any attribute of the same name."""
    others = [other for other in data.domain.attributes if other.name != variable.name]
    table = data.transform(Domain(others, data.domain.class_vars, data.domain.metas))
    if variable.is_string:
        return table.add_column(StringVariable(variable.name), np.array(values, object))
    table = table.add_column(variable, np.zeros(len(data))).copy()
    with table.unlocked():
        table.X[:, -1] = values
    return table


def with_rows(data, x, y):
    return Table.from_numpy(data.domain, np.vstack([data.X, x]), np.append(data.Y, y))


def with_weights(data, weights):
    return Table.from_numpy(data.domain, data.X.copy(), data.Y.copy(), W=np.array(weights, float))


def as_frame(data):
    """Return `X`, `y` and `sample_weight` for an estimator's `fit`."""

    def convert_column(variable):
        values = data.get_column(variable)
        if variable.is_discrete:
            return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), variable.values)
        return pd.to_datetime(values, unit="s") if variable.is_time else values

    frame = pd.DataFrame({variable.name: convert_column(variable) for variable in data.domain.variables})
    return frame.drop(columns="y"), frame["y"], data.W if data.has_weights() else None


def make_learnable_tables():
    """Return tables on which a model must reach a training accuracy of 1."""
    data, rng = make_clean_table(), np.random.default_rng(0)
    n_rows, large_table = len(data), data[np.arange(10_000) % 216]
    sizes = data.get_column(SIZE)
    return {
        "one row": data[:1],
        "one class": data[data.Y == 1],
        "constant column": with_column(data, ContinuousVariable("same"), 1),
        "column of missing numbers": with_column(data, ContinuousVariable("gap"), np.nan),
        "column of missing labels": with_column(data, DiscreteVariable("gap", ("a", "b")), np.nan),
        "column without values": with_column(data, DiscreteVariable("gap"), np.nan),
        "ID column": with_column(data, _make_numbered_variable("id", n_rows), rng.permutation(n_rows)),
        "5,000 values": with_column(large_table, _make_numbered_variable("town", 5000), rng.permutation(10_000) % 5000),
        "dates": with_column(data, TimeVariable("size", have_date=True), 1.7e9 + 86400 * 30 * sizes),
        "infinities": with_column(data, SIZE, np.array([0, -np.inf, 2, 3, np.inf])[sizes.astype(int)]),
        "huge and tiny numbers": with_column(
            data, SIZE, np.array([0, -1.7e308, 1e-300, 3, 1.7e308])[sizes.astype(int)]
        ),
        "long names": with_column(data, ContinuousVariable("é" * 80), rng.integers(2, size=n_rows)),
    }


def make_degenerate_tables():
    """Return tables on which a learner must return a model, possibly an inaccurate one, or raise `InputError`."""
    data = make_clean_table()
    return {
        "a class with one row": data[np.append(np.flatnonzero(data.Y), 0)],
        "no features": data.transform(Domain([], TARGET)),
        "only missing features": Table.from_numpy(data.domain, data.X * np.nan, data.Y.copy()),
        "two rows that differ only in class": with_rows(data[:1], data.X[0], 1),
    }


def make_equivalent_pairs():
    """Return pairs of tables that must give the same model."""
    data, rng = make_clean_table(), np.random.default_rng(0)
    counts = rng.integers(3, size=len(data))
    return {
        "empty rows": (data, with_rows(data, np.full((50, 4), np.nan), np.full(50, np.nan))),
        "rows without a class": (data, with_rows(data, data.X[:50] * [1, 1, 9, 1], np.full(50, np.nan))),
        "another order": (data, data[rng.permutation(len(data))]),
        "sparse": (data, data.to_sparse()),
        "weights 0, 1 and 2": (data[np.repeat(np.arange(len(data)), counts)], with_weights(data, counts)),
    }


def make_invalid_tables():
    """Return tables that must be rejected, each with a pattern of the expected error message."""
    data = make_clean_table()
    features = data.domain.attributes
    return {
        "no rows": (data[:0], "no rows"),
        "no target": (data.transform(Domain(features)), "no target"),
        "several targets": (data.transform(Domain(features[1:], [TARGET, GRADE])), "several targets"),
        "no class in any row": (Table.from_numpy(data.domain, data.X.copy(), data.Y * np.nan), "No row has"),
        "no weight": (with_weights(data, np.zeros(len(data))), "weight"),
        "weights past the limit": (with_weights(data, np.full(len(data), 1e300)), "weights add up"),
        "negative weights": (with_weights(data, -np.ones(len(data))), "weight"),
    }


def _make_numbered_variable(name, n_values):
    return DiscreteVariable(name, [f"{name} {number}" for number in range(n_values)])
