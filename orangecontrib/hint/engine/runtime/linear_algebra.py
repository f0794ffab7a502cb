"""Matrix products on the engine's threads instead of the BLAS thread pool.

BLAS threads ignore `n_jobs`, can change the rounding, and are slower than one thread on small matrices.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that threadpoolctl finds it)
from threadpoolctl import ThreadpoolController

from .arrays import Floats
from .workers import make_row_slices, map_threads

_N_CHUNKS = 8  # the thread count of a typical laptop
_MIN_PARALLEL_OPERATIONS = 8e7  # about 2 ms; below it, thread startup costs more than it saves

_get_controller = cache(ThreadpoolController)
_lock, _limit_stack = Lock(), ExitStack()
_reference_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is process-wide, so concurrent fits share it by reference count."""
    global _reference_count
    with _lock:
        if not _reference_count:
            _limit_stack.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if not _reference_count:
                _limit_stack.close()


def map_row_chunks(
    function: Callable[[slice], Floats], n_rows: int, n_operations: float, n_jobs: int | None
) -> list[Floats]:
    """Apply `function` to slices of the rows, in parallel if `n_operations` is large.

    The slices do not depend on `n_jobs`, so neither does the rounding.
    """
    if n_operations < _MIN_PARALLEL_OPERATIONS:
        return [function(slice(None))]
    return map_threads(function, make_row_slices(n_rows, -(-n_rows // _N_CHUNKS)), n_jobs)
