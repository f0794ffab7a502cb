"""Numba decorators for kernels. With NUMBA_DISABLE_JIT=1, kernels run as plain Python for debugging.

Kernels are serial and release the GIL: Numba's parallel mode can abort the process when two
widgets use it concurrently. Some options here are private to Numba, so pyproject.toml bounds its version.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from inspect import getsource
from types import ModuleType
from typing import Any, cast

from numba import config, njit
from numba.extending import intrinsic

_IS_JIT_DISABLED = bool(config.DISABLE_JIT)  # type: ignore[attr-defined]
_module_names_by_id: dict[int, str] = {}  # id of a kernel or intrinsic -> name of its defining module


def _make_jit_decorator[Kernel: Callable[..., Any]](*, cached: bool, **options: Any) -> Callable[[Kernel], Kernel]:
    """Return an `njit` decorator with `options`. If `cached`, the compiled code is cached on disk."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

    def compile_lazily(function: Kernel) -> Kernel:
        if _IS_JIT_DISABLED:
            return function
        compiled = njit(**options)(function)
        _module_names_by_id[id(compiled)] = function.__module__
        if cached:
            # Numba invalidates its cache only when the kernel's own file changes. Cache files are named after the
            # function, so a digest of the dependencies in the name invalidates them too.
            function.__qualname__ += (
                f"_{_compute_digest(function.__module__, _collect_dependencies(sys.modules[function.__module__]))}"
            )
            with suppress(RuntimeError):  # no cache directory is writable: compile in each process
                compiled.enable_caching()
        return cast(Kernel, compiled)

    return compile_lazily


def _collect_dependencies(module: ModuleType) -> tuple[str, ...]:
    """Return cache key parts for the constants, types and imported kernels in the globals of `module`."""
    dependencies = []
    for name, value in vars(module).items():
        if (defining_module := _module_names_by_id.get(id(value), module.__name__)) != module.__name__:
            dependencies.append(_compute_digest(defining_module, _collect_dependencies(sys.modules[defining_module])))
        elif isinstance(value, int | float | tuple):
            dependencies.append(f"{name} = {value!r}")
        elif isinstance(value, type):
            dependencies.append(f"{name} = {value!r} {getattr(value, '_fields', '')}")
    return tuple(dependencies)


@cache
def _compute_digest(module_name: str, dependencies: tuple[str, ...]) -> str:
    """Hash `dependencies` together with the source of `module_name` and of this module."""
    sources = (getsource(sys.modules[name]) for name in (module_name, __name__))
    return blake2b("\n".join([*sources, *dependencies]).encode(), digest_size=6).hexdigest()


def define_intrinsic(python_fallback: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator like Numba's `intrinsic` that substitutes `python_fallback` when JIT is disabled."""

    def register_intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
        if _IS_JIT_DISABLED:
            return python_fallback
        numba_intrinsic = intrinsic(definition)
        _module_names_by_id[id(numba_intrinsic)] = definition.__module__
        return numba_intrinsic

    return register_intrinsic


#: A kernel called from Python. It cannot allocate: without reference counting it compiles and runs faster.
bare_kernel = _make_jit_decorator(cached=True)

#: A kernel that only other kernels call. Floating-point sums may be reassociated, so that they vectorize.
subkernel = _make_jit_decorator(cached=False, no_cpython_wrapper=True, fastmath={"reassoc", "contract", "nsz"})

#: A subkernel that mostly calls others. Numba reoptimizes a callee in each caller, so inlining saves compile time.
inlined_subkernel = _make_jit_decorator(cached=False, inline="always")
