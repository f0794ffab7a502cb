"""Ahead-of-use compilation of the Numba kernels in one shared daemon thread.

Numba's compiler cannot be interrupted, so callers that must stay responsive wait on an event instead of compiling.
"""

import logging
from functools import cache
from threading import Event, Lock, Thread

import numpy as np

from .data.feature import Feature
from .dataset import Column, Dataset
from .model.hierarchy import Concept, Hierarchy
from .model.lookup import Lookup, enumerate_combinations
from .options import Options

_start_lock = Lock()
_compiling_event = Event()


def warm_up(needs_fit_kernels: bool = True) -> Event:
    """Start the compiler thread, once per process, and return an event that is set when the kernels are ready.

    The event covers the prediction kernels and, if `needs_fit_kernels`, those of the default method. It is also set if
    compilation fails.
    """
    with _start_lock:
        predict_ready, fit_ready = _start_compiler_thread()
    return fit_ready if needs_fit_kernels else predict_ready


def is_compiling() -> bool:
    """Return True while any thread is compiling a kernel. Loading one from Numba's cache does not count."""
    return _compiling_event.is_set()


@cache
def _start_compiler_thread() -> tuple[Event, Event]:
    ready_events = Event(), Event()
    Thread(target=_load_kernels, args=ready_events, name="HINT compiler", daemon=True).start()
    return ready_events


def _load_kernels(predict_ready: Event, fit_ready: Event) -> None:
    try:
        _register_compile_listener()
        from .data.encoding import encode_features
        from .model.evaluation import evaluate_hierarchy

        dataset = _make_warmup_dataset(noisy=True)  # its missing values also compile the marginalization kernel
        feature = Feature.create_uniform("b", ("0", "1", "2"))
        concept = Concept("c", ("any",), ("b",), Lookup((3,), 1, np.zeros(3, int)))
        evaluate_hierarchy(
            Hierarchy((feature,), (concept,), ("c",)), encode_features([feature], dataset.columns, dataset.x)
        )
        predict_ready.set()
        from .fit import learn_hierarchy

        # Use n_jobs=1, because Python joins the threads of a pool at exit.
        learn_hierarchy(dataset, Options(effort=0.05, n_jobs=1))
        fit_ready.set()
        # Only some fits need these kernels, so no event waits for them.
        learn_hierarchy(_make_warmup_dataset(noisy=False), Options("min_complexity", n_jobs=1))
        learn_hierarchy(dataset, Options("min_error", m=2, n_jobs=1))
        learn_hierarchy(
            _make_warmup_dataset(noisy=False), Options(effort=0.05, monotone=dict.fromkeys("abc", 1), n_jobs=1)
        )
    except Exception:  # the caller's own work will raise the same error and report it
        logging.getLogger(__name__).exception("The kernels could not be compiled or loaded.")
    finally:
        predict_ready.set()
        fit_ready.set()


def _register_compile_listener() -> None:
    from numba.core import event

    class CompileListener(event.Listener):
        depth = 0  # compilations nest; Numba's compiler lock admits one thread at a time

        def on_start(self, _: object) -> None:
            self.depth += 1
            _compiling_event.set()

        def on_end(self, _: object) -> None:
            self.depth = max(0, self.depth - 1)
            if not self.depth:
                _compiling_event.clear()

    event.register("numba:compile", CompileListener())


def _make_warmup_dataset(noisy: bool) -> Dataset:
    """Create a small dataset with a numeric column. `noisy` adds label noise and missing values to reach all stages."""
    x = enumerate_combinations((3, 3, 3, 3)).astype(float)
    y = np.maximum(x[:, 0], np.minimum(x[:, 1], x[:, 2]))
    if noisy:
        y[::11] = 1
        x[::17, 1] = np.nan
    values = ("0", "1", "2")
    return Dataset((Column("a"), *(Column(name, values) for name in "bcd")), x, Column("y", values), y)
