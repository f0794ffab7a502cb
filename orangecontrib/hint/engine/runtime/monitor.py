"""Progress reporting, early stopping and cancellation of long computations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Monitor:
    """Callbacks, all invoked on the calling thread. To cancel, raise an exception from `on_progress`.

    `start` and `end` delimit this stage's part of the overall progress, which runs from 0 to 1.
    """

    on_progress: Callable[[float], object] | None = None
    on_best: Callable[[Any], object] | None = None  # receives the best hierarchy so far
    should_stop: Callable[[], bool] | None = None  # returns True to finish early with the best result so far
    start: float = 0.0
    end: float = 1.0

    def report_progress(self, fraction: float) -> None:
        """Report the completed `fraction` of this stage. Call it several times a second."""
        if self.on_progress:
            self.on_progress(self._to_overall_fraction(fraction))

    def is_stop_requested(self) -> bool:
        return self.should_stop is not None and self.should_stop()

    def create_submonitor(self, start: float, end: float) -> Monitor:
        """Return a monitor for the substage that covers this monitor's progress from `start` to `end`."""
        return replace(self, start=self._to_overall_fraction(start), end=self._to_overall_fraction(end))

    def _to_overall_fraction(self, fraction: float) -> float:
        return self.start + (self.end - self.start) * min(fraction, 1.0)


NULL_MONITOR = Monitor()
