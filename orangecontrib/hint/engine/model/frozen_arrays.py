"""Helpers for frozen dataclasses with array fields."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np


def freeze_arrays(record: Any, dtypes: Mapping[str, Any]) -> None:
    """Replace each field of `record` named in `dtypes` with a read-only copy of that dtype, unless it is None."""
    for name, dtype in dtypes.items():
        if getattr(record, name) is not None:
            array = np.array(getattr(record, name), dtype, order="C")
            array.flags.writeable = False
            object.__setattr__(record, name, array)


def has_equal_fields(record: Any, other: object) -> bool:
    """Return True if `other` has the same type and equal fields. NaNs in arrays compare equal."""
    pairs = ((getattr(record, field.name), getattr(other, field.name)) for field in fields(record))
    return type(other) is type(record) and all(
        np.array_equal(value, other_value, equal_nan=other_value is not None)
        if isinstance(value, np.ndarray)
        else value is other_value or bool(np.all(value == other_value))
        for value, other_value in pairs
    )
