"""Array type aliases and helpers for ragged arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A code is the index of a value of a feature or a concept.
CODE = np.int16
MISSING = -1

# The aliases only document the dtype: NumPy's stubs cannot track it through `bincount` or a kernel.
type Codes = NDArray[Any]
type Ints = NDArray[Any]
type Floats = NDArray[Any]
type Flags = NDArray[np.bool_]


def compute_offsets(lengths: Any) -> NDArray[np.int64]:
    """Return the start offset of each segment of the given `lengths`, followed by the total length."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_flat(arrays: list[Any], dtype: Any) -> NDArray[Any]:
    """Flatten and concatenate `arrays` as `dtype`. Kernels take ragged data in this form."""
    return np.concatenate([np.empty(0, dtype), *map(np.ravel, arrays)], dtype=dtype, casting="unsafe")
