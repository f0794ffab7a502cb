"""Edge-case tables that a widget must either train on or reject with an error message."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, TimeVariable


def make_edge_case_tables():
    iris = Table("iris")
    edge_case_columns = [
        DiscreteVariable("id", [f"<b>{row}</b>" for row in range(150)]),
        ContinuousVariable("constant"),
        DiscreteVariable("empty", ("a", "b")),
        TimeVariable("day", have_date=True),
    ]
    cells = np.column_stack([iris.X, np.arange(150), np.ones(150), np.full(150, np.nan), 86400 * np.arange(150)])
    mixed_table = Table.from_numpy(
        Domain([*iris.domain.attributes, *edge_case_columns], iris.domain.class_var), cells, iris.Y.copy()
    )
    with mixed_table.unlocked():
        mixed_table.X[3, 0], mixed_table.X[4, 1], mixed_table.X[5], mixed_table.Y[5:8] = np.inf, -np.inf, np.nan, np.nan
    return {
        "one class": iris[:50],
        "a class with one row": iris[:51],
        "no features": iris.transform(Domain([], iris.domain.class_var)),
        "edge-case columns and rows": mixed_table,
        "sparse": iris.to_sparse(),
    }
