"""The forms that a table can be recognized as. They refer to nodes by name and to values by code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

type ValueGroups = tuple[tuple[int, ...], ...]


class Condition(NamedTuple):
    node: str
    values: tuple[int, ...]  # codes for which the condition is true
    false_values: tuple[int, ...]

    def to_negation(self) -> Condition:
        return Condition(self.node, self.false_values, self.values)


class Count(NamedTuple):
    """A function of the number of true conditions, such as and, or, xor and k of n."""

    conditions: tuple[Condition, ...]
    outputs: tuple[int, ...]  # indexed by the number of true conditions
    nested_inputs: tuple[tuple[str, bool], ...] = ()  # (name, is_negated) of each input whose conditions are inlined

    def to_negation(self) -> Count:
        """Return the equivalent count of the negated conditions."""
        nested_inputs = tuple((name, not is_negated) for name, is_negated in self.nested_inputs)
        return Count(tuple(condition.to_negation() for condition in self.conditions), self.outputs[::-1], nested_inputs)

    @property
    def true_output(self) -> int | None:
        """The output that differs from that for no true conditions; None unless there are exactly two outputs."""
        other_outputs = set(self.outputs) - {self.outputs[0]}
        return other_outputs.pop() if len(other_outputs) == 1 else None


class Match(NamedTuple):
    """A generalized equality: true if the codes of the two inputs are one of `pairs`."""

    inputs: tuple[str, ...]
    pairs: tuple[tuple[int, int], ...]
    true_output: int
    false_output: int


class Extremum(NamedTuple):
    """The minimum or maximum of the inputs' levels. `levels` maps each input's codes to a common scale."""

    is_max: bool
    levels: Mapping[str, tuple[int, ...]]
    outputs: tuple[int, ...]  # indexed by level


class ThresholdedSum(NamedTuple):
    """A sum of integer points for the inputs' values, discretized by `cuts`."""

    points: Mapping[str, tuple[int, ...]]
    cuts: tuple[int, ...]  # minimum total for each output after the first
    outputs: tuple[int, ...]


class Grouping(NamedTuple):
    """A function of a single input."""

    node: str
    outputs: tuple[int, ...]  # indexed by the input's code


class Constant(NamedTuple):
    output: int


type Form = Count | Match | Extremum | ThresholdedSum | Grouping | Constant


def get_true_output(form: Form | None) -> int | None:
    """Return the output that represents true if `form` is a predicate, or else None."""
    return form.true_output if isinstance(form, Count | Match) else None
