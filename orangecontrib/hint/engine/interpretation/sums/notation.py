"""Display units and number formats for a hierarchy: points, target units, factors, or durations and dates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...model.hierarchy import Hierarchy
from ...runtime.arrays import Floats

_SECONDS_PER_DAY = 86400
_TIME_UNITS = {"days": _SECONDS_PER_DAY, "hours": 3600, "minutes": 60, "seconds": 1}
_MAX_TIMESTAMP = 2.5e11  # seconds since 1970, close to the year 9999


def format_number(number: float) -> str:
    """Format `number` with six significant digits, or as an integer if its magnitude is from 1e5 to 1e15."""
    text = f"{number:z.0f}" if 1e5 <= abs(number) < 1e15 else f"{number:z.6g}"
    return "?" if np.isnan(number) else text.replace("inf", "∞").replace("-", "−")


class Notation(NamedTuple):
    """The units and precision in which points are displayed. The defaults suit a classifier."""

    is_multiplicative: bool = False  # stored points are logarithms of factors
    time_unit: str = ""  # a key of _TIME_UNITS if the target is a date
    magnitude: float = 1.0  # largest absolute points, in display units

    @property
    def unit_label(self) -> str:
        return "factor" if self.is_multiplicative else self.time_unit or "points"

    @property
    def format_spec(self) -> str:
        """The format specification that shows the largest points with three or four significant digits."""
        if not 0.001 <= self.magnitude < 1e9:
            return ".3g"
        return (
            ",.0f"
            if self.magnitude >= 1000
            else f",.{1 if self.magnitude >= 100 else 2 if self.magnitude >= 0.1 else 5}f"
        )

    def to_display_units(self, points: Floats) -> Floats:
        """Convert stored `points` to the units that the user reads and enters."""
        return np.exp(points) if self.is_multiplicative else points / _TIME_UNITS.get(self.time_unit, 1)

    def from_display_units(self, values: Floats) -> Floats:
        return np.log(values) if self.is_multiplicative else values * _TIME_UNITS.get(self.time_unit, 1)

    def format_points(self, points: Iterable[float]) -> str:
        """Format `points`, one per score, as a tuple if there are several."""
        texts = [self._format_score(number) for number in self.to_display_units(np.array(list(points), float)).tolist()]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"

    def format_target_value(self, value: float) -> str:
        if self.time_unit and abs(value) < _MAX_TIMESTAMP:
            timestamp = np.datetime64(round(value + _SECONDS_PER_DAY / 2 * (self.time_unit == "days")), "s")
            date, time = str(timestamp).split("T")
            return date if self.time_unit == "days" else time if 0 <= value < _SECONDS_PER_DAY else f"{date} {time}"
        if self.is_multiplicative or not 0.1 <= self.magnitude < 1e9:
            return format_number(float(f"{value:.{4 if self.is_multiplicative else 6}g}"))
        return f"{value:z{self.format_spec}}".replace("-", "−")

    def format_error(self, error: float) -> str:
        """Format `error`, an absolute difference between target values, with its time unit if any."""
        rounded = float(f"{error / _TIME_UNITS.get(self.time_unit, 1):.3g}")
        text = f"{rounded:,.0f}" if 1000 <= rounded < 1e15 else format_number(rounded)
        return f"{text} {self.time_unit[:-1] if rounded == 1 else self.time_unit}".strip()

    def _format_score(self, number: float) -> str:
        if self.is_multiplicative:
            return f"× {number:,.2f}" if 0.1 <= number < 1e6 else f"× {number:.2g}"
        text = f"{number:+z{self.format_spec}}"
        return text.replace("-", "−") if text.strip("+0.") else "0"


def get_notation(hierarchy: Hierarchy) -> Notation:
    sums = [concept.sum for concept in hierarchy.sums if not concept.sum.is_index]
    if any(table.link == "factors" for table in sums):
        return Notation(is_multiplicative=True)
    if any(table.classes for table in sums):
        return Notation()
    magnitude = max((float(np.abs(table.points).max(initial=0)) for table in sums), default=0.0)
    if (root := hierarchy.root) and root.kind == "table" and root.lookup.target_values is not None:
        magnitude = float(np.ptp(root.lookup.target_values))
    if not hierarchy.has_date_target:
        return Notation(magnitude=magnitude or 1.0)
    unit = next((unit for unit, seconds in _TIME_UNITS.items() if magnitude >= 2 * seconds), "seconds")
    return Notation(time_unit=unit, magnitude=magnitude / _TIME_UNITS[unit] or 1.0)
