"""Thread pools for kernels, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from joblib import cpu_count
from joblib.parallel import get_active_backend

from .monitor import Monitor

_get_cpu_count = cache(cpu_count)


def get_thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` to a thread count. As in scikit-learn, -1 means all cores and -2 all but one.

    None means all cores, except inside a joblib worker, where it means one.
    """
    if n_jobs is None and get_active_backend()[0].nesting_level:
        return 1
    requested_jobs = n_jobs or -1
    return requested_jobs if requested_jobs > 0 else max(1, _get_cpu_count() + 1 + requested_jobs)


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """Apply `function` to `items` on `n_jobs` threads and return the results in order.

    joblib is not used because it polls every 10 ms, which is as long as a small fit.
    """
    items = list(items)
    n_threads = min(get_thread_count(n_jobs), len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(function, items))


def map_in_batches[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> Iterator[Result]:
    """Yield `function` of each item in order, computing `n_threads` at a time so that the caller can stop early."""
    for start in range(0, len(items), n_threads):
        yield from map_threads(function, items[start : start + n_threads], n_threads)


class _CancelledError(Exception):
    pass


def run_tasks[Result](
    tasks: Sequence[Callable[[Monitor], Result]], monitor: Monitor, n_jobs: int | None
) -> list[Result]:
    """Run long `tasks` on `n_jobs` threads and return their results in order.

    Each task receives its own monitor, which forwards stop requests and cancellation from `monitor`.
    """
    if min(get_thread_count(n_jobs), len(tasks)) <= 1:
        results = []
        for index, task in enumerate(tasks):
            monitor.report_progress(index / len(tasks))
            results.append(task(monitor.create_submonitor(index / len(tasks), (index + 1) / len(tasks))))
        return results
    task_progress, is_cancelled, is_stopped = [0.0] * len(tasks), False, monitor.is_stop_requested()

    def run_task(index: int) -> Result:
        def report_progress(fraction: float) -> None:
            if is_cancelled:
                raise _CancelledError
            task_progress[index] = fraction

        report_progress(0.0)
        result = tasks[index](Monitor(report_progress, should_stop=lambda: is_stopped))
        report_progress(1.0)
        return result

    with ThreadPoolExecutor(get_thread_count(n_jobs)) as pool:
        futures = [pool.submit(run_task, index) for index in range(len(tasks))]
        try:
            while wait(futures, 0.1).not_done:
                monitor.report_progress(sum(task_progress) / len(task_progress))
                is_stopped = monitor.is_stop_requested()
        finally:
            is_cancelled = True
    return [future.result() for future in futures]


def make_row_slices(n_rows: int, chunk_size: int = 16384) -> list[slice]:
    return [slice(start, start + chunk_size) for start in range(0, n_rows, chunk_size)]
