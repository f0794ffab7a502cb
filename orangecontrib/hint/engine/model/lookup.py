"""Lookup tables that map combinations of input codes to an output code."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ..runtime.arrays import CODE, Codes, Flags, Floats, Ints
from .costs import predict_classes
from .frozen_arrays import freeze_arrays, has_equal_fields

#: A table with more cells than this is sparse: it lists only the observed combinations.
MAX_DENSE_CELLS = 65536

_DTYPES = {
    "outputs": CODE,
    "support": float,
    "distributions": float,
    "rows": CODE,
    "fallback": float,
    "target_values": float,
}
_FLAG_DTYPES = dict.fromkeys(("choices", "corrected", "locked"), bool)


@dataclass(frozen=True, eq=False)
class Lookup:
    """An immutable table of rules that map combinations of input codes to an output code.

    A dense table has a rule for each combination, in C order (the last input changes fastest). A sparse table lists its
    combinations in `rows`, in the same order, and predicts the others by naive Bayes: `fallback[0]` is the log prior,
    and the following rows are the log likelihoods of each input's values in turn.

    An *open* rule, which DEXi calls undefined or an interval, outputs each of its `choices` with equal probability.
    Its entry in `outputs` is the first of them.
    """

    kind: ClassVar[str] = "table"

    shape: tuple[int, ...]  # number of values of each input
    n_values: int
    outputs: Codes  # (n_rules,)
    support: Floats | None = None  # (n_rules,): total weight of the training rows; None without training data
    distributions: Floats | None = None  # (n_rules, n_values), only in a root; determines `outputs`
    rows: Codes | None = None  # (n_rules, n_inputs)
    fallback: Floats | None = None  # (1 + sum(shape), n_values)
    target_values: Floats | None = None  # (n_values,), in a regression root: the target value of each output
    costs: Floats | None = None  # (actual, predicted), in a class root
    choices: Flags | None = None  # (n_rules, n_values); None unless some rule is open
    corrected: Flags | None = None  # (n_rules,): corrected by the user; None if no rule is
    locked: Flags | None = None  # (n_rules,): excluded from revision, as corrected rules are

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        object.__setattr__(self, "n_values", int(self.n_values))
        # Derive `outputs` here, so that callers which edit `distributions` can ignore the costs.
        if self.costs is not None and self.distributions is not None:
            object.__setattr__(self, "outputs", predict_classes(np.asarray(self.distributions), np.asarray(self.costs)))
        freeze_arrays(self, _DTYPES | _FLAG_DTYPES | {"costs": float})
        self._validate_arrays()
        for name, flags in (("choices", self.is_open), ("corrected", self.corrected), ("locked", self.locked)):
            if flags is not None and not flags.any():  # canonical form, so that equal tables compare equal
                object.__setattr__(self, name, None)

    @classmethod
    def from_choices(cls, shape: tuple[int, ...], choices: Flags, is_root: bool = False) -> Lookup:
        """Create a dense table from `choices`, a (n_rules, n_values) mask of each rule's allowed values."""
        distributions = choices / choices.sum(1, keepdims=True) if is_root else None
        return cls(shape, choices.shape[1], choices.argmax(1), distributions=distributions, choices=choices)

    @classmethod
    def from_distributions(cls, shape: tuple[int, ...], distributions: Floats, **arrays: Any) -> Lookup:
        """Create a root table in which each rule outputs its most probable class."""
        return cls(shape, distributions.shape[1], distributions.argmax(1).astype(CODE), None, distributions, **arrays)

    @property
    def n_rules(self) -> int:
        return len(self.outputs)

    @property
    def is_root(self) -> bool:
        return self.distributions is not None

    @property
    def is_dense(self) -> bool:
        return self.rows is None

    @property
    def is_open(self) -> Flags:
        """The mask of rules with several allowed values, of shape (n_rules,)."""
        return np.zeros(self.n_rules, bool) if self.choices is None else self.choices.sum(1) > 1

    @property
    def allowed_values(self) -> Flags:
        """The mask of values that each rule, open or not, can output, of shape (n_rules, n_values)."""
        return np.equal.outer(self.outputs, np.arange(self.n_values)) if self.choices is None else self.choices

    @property
    def choice_probabilities(self) -> Floats:
        """The uniform distribution over each rule's `allowed_values`, of shape (n_rules, n_values)."""
        is_allowed = self.allowed_values
        return np.asarray(is_allowed / is_allowed.sum(1, keepdims=True))

    def get_flags(self, flag_name: str) -> Flags:
        """Return a writable (n_rules,) copy of the mask `flag_name`, which is "corrected" or "locked"."""
        flags = getattr(self, flag_name)
        return np.zeros(self.n_rules, bool) if flags is None else flags.copy()

    def with_rules(self, rules: Ints, values: Ints | int, smoothing: float = 0.0) -> Lookup:
        """Return a copy in which `rules` output `values`. A root spreads the mass `smoothing` over all classes."""
        outputs, one_hot = self.outputs.copy(), np.equal.outer(values, np.arange(self.n_values))
        outputs[rules] = values
        new_rows = {"choices": one_hot, "distributions": (1 - smoothing) * one_hot + smoothing / self.n_values}
        arrays = {name: getattr(self, name).copy() for name in new_rows if getattr(self, name) is not None}
        for name, array in arrays.items():
            array[rules] = new_rows[name]
        return replace(self, outputs=outputs, **arrays)

    def with_flag(self, flag_name: str, rules: Ints | slice, is_set: Flags | bool = True) -> Lookup:
        flags: Any = self.get_flags(flag_name)
        flags[rules] = is_set
        return replace(self, **{flag_name: flags})

    def take_rules(self, rules: Ints) -> Lookup:
        """Return a dense table of the shape of `rules`, whose entries index this table's rules. Support is dropped."""
        names = ("outputs", "distributions", "choices", "corrected", "locked")
        arrays = {name: array[rules.ravel()] for name in names if (array := getattr(self, name)) is not None}
        return replace(self, shape=rules.shape, support=None, **arrays)

    def with_ignored_input(self, size: int) -> Lookup:
        """Return a copy with an additional last input of `size` values that does not affect the output."""
        return self.take_rules(np.arange(self.n_rules).reshape(*self.shape, 1).repeat(size, -1))

    def get_combinations(self) -> Codes:
        """Return the input codes of each rule, of shape (n_rules, n_inputs)."""
        return enumerate_combinations(self.shape) if self.rows is None else self.rows

    def __eq__(self, other: object) -> bool:
        return has_equal_fields(self, other)

    def __hash__(self) -> int:
        return hash((self.shape, self.outputs.tobytes()))

    def _validate_arrays(self) -> None:
        """Raise `ValueError` for inconsistent arrays, because the kernels do not check bounds."""
        n_rules = math.prod(self.shape) if self.rows is None else len(self.rows)
        shapes = [
            (self.outputs, (n_rules,)),
            *((array, (n_rules,)) for array in (self.support, self.corrected, self.locked)),
            (self.choices, (n_rules, self.n_values)),
            (self.distributions, (n_rules, self.n_values)),
            (self.target_values, (self.n_values,)),
            (self.rows, (n_rules, len(self.shape))),
            (self.fallback, (1 + sum(self.shape), self.n_values)),
        ]
        if any(array is not None and array.shape != shape for array, shape in shapes):
            raise ValueError(
                f"An array of a lookup table does not match shape={self.shape} and n_values={self.n_values}."
            )
        if (self.rows is None) != (self.fallback is None):
            raise ValueError("rows and fallback must both be given for a sparse lookup table, or both be None.")
        if not _is_in_range(self.outputs, self.n_values) or (
            self.rows is not None and not _is_in_range(self.rows, self.shape)
        ):
            raise ValueError(
                f"outputs or rows contains a code that does not exist for n_values={self.n_values}, shape={self.shape}."
            )
        if self.distributions is not None and (predict_classes(self.distributions, self.costs) != self.outputs).any():
            raise ValueError("outputs must be the most probable classes of distributions, or those of minimum cost.")


def enumerate_combinations(shape: tuple[int, ...]) -> Codes:
    """Return all combinations of codes in C order, of shape (prod(shape), len(shape))."""
    return np.ascontiguousarray(np.indices(shape, CODE).reshape(len(shape), math.prod(shape)).T)


def _is_in_range(codes: Codes, sizes: int | tuple[int, ...]) -> bool:
    return bool(((codes >= 0) & (codes < np.asarray(sizes))).all())
