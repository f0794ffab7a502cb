"""Tables with a numeric target: one for each kind of root, and edge cases."""

from functools import cache

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, TimeVariable

from orangecontrib.hint import HINTLearner

SECONDS_PER_DAY = 86400
INPUTS = [DiscreteVariable(name, [f"{name}{value}" for value in range(3)]) for name in "abcd"]
X = np.random.default_rng(0).integers(3, size=(600, 4)).astype(float)
NOISE = np.random.default_rng(1).normal(size=len(X))
A_EQUALS_B = X[:, 0] == X[:, 1]


def with_target(y, target=None):
    return Table.from_numpy(Domain(INPUTS, target or ContinuousVariable("y")), X.copy(), y + np.zeros(len(X)))


TABLES_BY_ROOT_KIND = {
    "table": with_target(100 * (A_EQUALS_B ^ (X[:, 2] > X[:, 3])) + 30 * A_EQUALS_B + 3 * NOISE),
    "sum": with_target(50_000 + X @ [9000, 4000, -2000, 0] + 300 * NOISE),
    "factors": with_target(1000 * np.exp(X @ [0.5, 0.3, 0.2, 0.7] + 0.05 * NOISE)),
    "dates": with_target(
        SECONDS_PER_DAY * (19723 + X @ [30, 10, 3, 0] + NOISE.round()), TimeVariable("y", have_date=1)
    ),
}
EDGE_CASE_TABLES = {
    "one row": TABLES_BY_ROOT_KIND["sum"][:1],
    "two rows": TABLES_BY_ROOT_KIND["sum"][:2],
    "constant target": with_target(7.5),
    "zeros": with_target(0),
    "huge targets": with_target(1e200 * (X[:, 0] + A_EQUALS_B)),
    "tiny targets": with_target(1e-200 * (X[:, 0] + A_EQUALS_B)),
    "missing targets": with_target(np.where(NOISE > 0, np.nan, X[:, 0])),
    "no features": TABLES_BY_ROOT_KIND["sum"].transform(Domain([], TABLES_BY_ROOT_KIND["sum"].domain.class_var)),
}


@cache
def get_fitted_model(kind):
    return HINTLearner()((TABLES_BY_ROOT_KIND | EDGE_CASE_TABLES)[kind])
