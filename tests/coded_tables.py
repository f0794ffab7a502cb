"""Orange tables from arrays of codes."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table


def make_nominal_variable(name, size):
    return DiscreteVariable(name, tuple(map(str, range(size))))


def make_table(x, y, sizes, n_classes=2, weights=None):
    """Return a table with the attributes a0, a1, ... and the class y. A size of 0 makes an attribute numeric."""
    attributes = [
        make_nominal_variable(f"a{i}", size) if size else ContinuousVariable(f"a{i}") for i, size in enumerate(sizes)
    ]
    x = np.array(x, float).reshape(len(y), len(sizes)).copy()
    return Table.from_numpy(Domain(attributes, make_nominal_variable("y", n_classes)), x, np.array(y, float), W=weights)
