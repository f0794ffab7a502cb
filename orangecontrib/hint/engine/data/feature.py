"""Input features of a hierarchy."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Feature:
    """A data column, discretized as an input of a hierarchy.

    Categorical values are matched by label, and a label that is not in `values` is treated as missing.
    A numeric feature has `cuts`: value i is the interval cuts[i - 1] <= x < cuts[i]. They are the thresholds of the
    tables that read the feature, or the knots if only a curve reads it.
    """

    name: str
    values: tuple[str, ...]
    proportions: tuple[float, ...]  # all positive; the distribution over which a missing value is marginalized
    cuts: tuple[float, ...] | None = None
    missing_is_value: bool = False  # True if the last value represents a missing entry
    quantiles: tuple[float, ...] = ()  # evenly spaced from minimum to maximum, for a numeric input of a sum

    @classmethod
    def create_uniform(
        cls, name: str, values: tuple[str, ...], cuts: tuple[float, ...] | None = None, missing_is_value: bool = False
    ) -> Self:
        """Create a feature with equal proportions, for use when there are no training rows."""
        return cls(name, values, (1 / len(values),) * len(values), cuts, missing_is_value)

    @property
    def known_values(self) -> tuple[str, ...]:
        """The values without the one that represents a missing entry, if any."""
        return self.values[:-1] if self.missing_is_value else self.values

    @property
    def leaves(self) -> frozenset[str]:
        return frozenset([self.name])
