"""Synthetic loans from a model-made formula, with default as the rare class. No row is a real borrower."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from scipy.special import expit

N_ROWS = 6000
_JOBS, _HOMES = ("steady", "temporary", "none"), ("owned", "rented")


def make_loan_defaults() -> Table:
    rng = np.random.default_rng(0)
    income = np.round(rng.lognormal(np.log(42), 0.4, N_ROWS))
    debt = np.round(rng.lognormal(np.log(10), 0.55, N_ROWS), 1)
    age, late_payments = rng.integers(21, 70, N_ROWS), np.minimum(rng.poisson(0.4, N_ROWS), 4)
    job, home = rng.choice(3, N_ROWS, p=[0.7, 0.22, 0.08]), rng.choice(2, N_ROWS)
    region = rng.choice(4, N_ROWS)
    log_odds = (
        -6.3
        + 4 * np.minimum(debt / income, 0.9)
        + 0.9 * late_payments
        + 2 * ((job > 0) & (home == 1))
        - 0.03 * (age - 45)
    )
    attributes = [
        *(ContinuousVariable(name, decimals) for name, decimals in (("income", 0), ("debt", 1), ("age", 0))),
        ContinuousVariable("late payments", 0),
        DiscreteVariable("job", _JOBS),
        DiscreteVariable("home", _HOMES),
        DiscreteVariable("region", ("north", "east", "south", "west")),
    ]
    return Table.from_numpy(
        Domain(attributes, DiscreteVariable("outcome", ("repaid", "default")), [StringVariable("loan")]),
        np.column_stack([income, debt, age, late_payments, job, home, region]),
        (rng.random(N_ROWS) < expit(log_odds)).astype(float),
        np.array([[f"L{number:04}"] for number in range(1, N_ROWS + 1)], object),
    )
