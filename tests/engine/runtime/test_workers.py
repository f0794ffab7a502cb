import pytest
from joblib import Parallel, cpu_count, delayed

from orangecontrib.hint.engine.runtime.workers import get_thread_count


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_joblib_worker_defaults_to_one_thread(backend):
    assert get_thread_count(None) == cpu_count()
    assert Parallel(2, backend=backend)(delayed(get_thread_count)(n_jobs) for n_jobs in (None, 3)) == [1, 3]
