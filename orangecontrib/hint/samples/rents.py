"""Synthetic rents from a model-made formula: a multiplicative numeric target with one interaction."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

N_ROWS = 1500
NOISE = 0.06  # the standard deviation of log(rent)

_DISTRICTS = {"outskirts": 0.75, "suburb": 0.9, "riverside": 1.15, "centre": 1.4}
_CONDITIONS = {"worn": 0.85, "kept up": 1.0, "renovated": 1.15}
_FLOORS = ("ground", "first", "middle", "top")
#: Factors of shape (floors, 2), without and with a lift. A high floor lowers the rent without one, and raises it with.
_FLOOR_LIFT_FACTORS = np.array([[1.0, 1.0], [1.0, 1.0], [0.8, 1.2], [0.8, 1.2]])


def make_rents() -> Table:
    rng = np.random.default_rng(0)
    labels = {
        "district": tuple(_DISTRICTS),
        "condition": tuple(_CONDITIONS),
        "floor": _FLOORS,
        "lift": ("no", "yes"),
        "listed on": ("weekday", "weekend"),
    }
    codes = [rng.integers(len(values), size=N_ROWS) for values in labels.values()]
    district, condition, floor, lift, _ = codes
    area = rng.lognormal(np.log(60), 0.35, N_ROWS).round()
    factors = np.take([*_DISTRICTS.values()], district) * np.take([*_CONDITIONS.values()], condition)
    rent = 900 * (area / 60) ** 0.8 * factors * _FLOOR_LIFT_FACTORS[floor, lift] * rng.lognormal(0, NOISE, N_ROWS)
    inputs = [ContinuousVariable("area", 0), *(DiscreteVariable(name, values) for name, values in labels.items())]
    return Table.from_numpy(
        Domain(inputs, ContinuousVariable("rent", 0)), np.column_stack([area, *codes]), rent.round()
    )
