"""Tests of kernel cache invalidation and of running with JIT disabled."""

import os
import subprocess
import sys

CALLEE_SOURCE = """
from orangecontrib.hint.engine.runtime.jit import subkernel
@subkernel
def add_increment(number):
    return number + {}
"""
CALLER_SOURCE = """
from orangecontrib.hint.engine.runtime.jit import bare_kernel
from callee import add_increment
from constants import FACTOR
@bare_kernel
def scale_sum(number):
    return FACTOR * add_increment(number)
"""
FIT_SCRIPT = """
import numpy as np
from tests.engine.planted import compute_error_rate, fit_hierarchy, make_dataset
x = np.random.default_rng(0).integers(2, size=(60, 3)).astype(float)
y = x[:, 0] != x[:, 1]
x[::9, 2] = np.nan
data = make_dataset(x, y, numeric=[2])
hierarchies = fit_hierarchy(data, 0.002, n_jobs=1), fit_hierarchy(data, method="min_error", m=1)
print(*(compute_error_rate(hierarchy, data, x, y) for hierarchy in hierarchies))
"""


def run_script(script, working_directory=None, **environment):
    """Run `script` in a new interpreter with the extra `environment`, and return the tokens of its output."""
    command = [sys.executable, "-B", "-c", script]
    return subprocess.check_output(command, cwd=working_directory, env=os.environ | environment, text=True).split()


def test_a_change_in_a_dependency_invalidates_the_kernel_cache(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER_SOURCE)

    def get_result_and_cache_hits(increment, factor):
        (tmp_path / "callee.py").write_text(CALLEE_SOURCE.format(increment))
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        return run_script(
            "from caller import scale_sum; print(scale_sum(1), len(scale_sum.stats.cache_hits))", tmp_path
        )

    assert get_result_and_cache_hits(1, 10) == ["20", "0"]
    assert get_result_and_cache_hits(1, 10) == ["20", "1"]
    assert get_result_and_cache_hits(2, 10) == ["30", "0"]
    assert get_result_and_cache_hits(2, 11) == ["33", "0"]


def test_the_engine_runs_with_jit_disabled():
    assert run_script(FIT_SCRIPT, NUMBA_DISABLE_JIT="1") == ["0.0", "0.0"]
