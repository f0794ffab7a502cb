"""An expression graph that SQL, Python and spreadsheets can all evaluate. No value is ever missing or infinite.

The operations, with the operands before the semicolon and the constants after it:

- add and multiply (variadic); divide, power, equal and less (binary); exp(x); if(condition, if_true, if_false)
- lookup(index; items), interval(number; cuts), curve(number; knots, points)
- Column access: code(; column, aliases, missing_code), is_missing(; column), number(; column)
- Only with `can_duplicate_rows`, where each row is duplicated once per case: case(; n_cases) is the case index,
  filter(flag) drops the cases whose flag is 0, and sum_over_cases(x) sums x over the cases of a row.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

# A formula with more nodes or levels is split into steps: Excel allows 8,192 characters per formula, and older SQLite
# versions a nesting depth of 100.
_MAX_SIZE, _MAX_DEPTH = 200, 10
_MAX_EXPONENT = 700.0  # databases raise an overflow error on much larger exponents
_MAX_NAME_LENGTH = 40
_COLUMN_OPERATIONS = ("code", "is_missing", "number")


@dataclass(frozen=True, eq=False)
class NamedFormula:
    """A *step*: a named intermediate result, rendered as a variable or a column."""

    name: str  # an ASCII identifier that is valid in every target language
    title: str
    formula: Formula

    @cached_property
    def dependencies(self) -> tuple[NamedFormula, ...]:
        """The distinct steps that `formula` references directly."""
        return tuple(dict.fromkeys(_iter_dependencies(self.formula)))


@dataclass(frozen=True)
class Call:
    """An operation node. `size` is the node count of its expression, in which a step counts as one."""

    operation: str
    operands: tuple[Formula, ...]
    constants: tuple[Any, ...]
    size: int
    depth: int


type Formula = float | NamedFormula | Call


class FormulaBuilder:
    """A factory of formulas that folds constants, limits expression size and shares common steps."""

    def __init__(self, can_duplicate_rows: bool = False) -> None:
        self.can_duplicate_rows = can_duplicate_rows
        self._steps: dict[Formula, NamedFormula] = {}

    def define_step(self, title: str, formula: Formula) -> Formula:
        """Return the step for `formula`, creating it with `title` if new. Constants and steps are returned as is."""
        if not isinstance(formula, Call):
            return formula
        if formula not in self._steps:
            words = "_".join(re.findall("[a-z0-9]+", title.lower()))
            self._steps[formula] = NamedFormula(f"s{len(self._steps) + 1}_{words}"[:_MAX_NAME_LENGTH], title, formula)
        return self._steps[formula]

    def collect_required_steps(self, results: Iterable[Formula]) -> list[NamedFormula]:
        """Return the steps on which `results` depend, in topological order."""
        required_steps = {step for result in results for step in _iter_dependencies(result)}
        for step in reversed(self._steps.values()):
            if step in required_steps:
                required_steps.update(step.dependencies)
        return [step for step in self._steps.values() if step in required_steps]

    def make_call(self, operation: str, *operands: Formula, constants: tuple[Any, ...] = ()) -> Call:
        """Return a call, extracting `operands` into steps as `_MAX_SIZE` and `_MAX_DEPTH` require."""
        arguments = [self._limit_depth(operand) for operand in operands]
        while sum(map(_get_size, arguments)) > _MAX_SIZE:
            largest_index = max(range(len(arguments)), key=lambda index: _get_size(arguments[index]))
            arguments[largest_index] = self.define_step("part", arguments[largest_index])
        depth = max((operand.depth for operand in arguments if isinstance(operand, Call)), default=0)
        return Call(operation, tuple(arguments), constants, 1 + sum(map(_get_size, arguments)), 1 + depth)

    def make_sum(self, operands: Iterable[Formula]) -> Formula:
        return self._fold_operands("add", list(operands), sum, 0.0)

    def make_product(self, *operands: Formula) -> Formula:
        return 0.0 if 0 in operands else self._fold_operands("multiply", operands, math.prod, 1.0)

    def make_difference(self, first: Formula, second: Formula) -> Formula:
        return self.make_sum([first, self.make_product(-1.0, second)])

    def make_if(self, comparison: str, left: Formula, right: Formula, if_true: Formula, if_false: Formula) -> Formula:
        """Return `if_true` if `left` and `right` satisfy `comparison` ("equal" or "less"), else `if_false`."""
        if isinstance(left, float) and isinstance(right, float):
            return if_true if (left == right if comparison == "equal" else left < right) else if_false
        condition = self.make_call(comparison, self.define_step("compared", left), self.define_step("compared", right))
        return if_true if if_true == if_false else self.make_call("if", condition, if_true, if_false)

    def make_lookup(self, index: Formula, items: Sequence[Any]) -> Formula:
        if isinstance(index, float) and not isinstance(items[0], str):
            return float(items[int(index)])
        return self.make_call("lookup", index, constants=(tuple(items),))

    def make_exp(self, exponent: Formula) -> Formula:
        """Return exp(`exponent`), with `exponent` clipped to ±`_MAX_EXPONENT`."""
        x = self.define_step("exponent", exponent)
        capped = self.make_if("less", x, _MAX_EXPONENT, x, _MAX_EXPONENT)
        return self.make_call("exp", self.make_if("less", x, -_MAX_EXPONENT, -_MAX_EXPONENT, capped))

    def make_max(self, operands: Sequence[Formula]) -> Formula:
        if len(operands) == 1:
            return self.define_step("candidate", operands[0])
        first, second = self.make_max(operands[::2]), self.make_max(operands[1::2])
        return self.define_step("largest", self.make_if("less", first, second, second, first))

    def _limit_depth(self, operand: Formula) -> Formula:
        is_deep = isinstance(operand, Call) and operand.depth >= _MAX_DEPTH
        return self.define_step("part", operand) if is_deep else operand

    def _fold_operands(
        self, operation: str, operands: Sequence[Formula], fold: Callable[[Any], Any], identity: float
    ) -> Formula:
        """Apply the associative `operation`, combining constants with `fold` and splitting long operand lists."""
        constant = float(fold([operand for operand in operands if isinstance(operand, float)]))
        remaining: list[Formula] = [constant] * (constant != identity)
        remaining += [operand for operand in operands if not isinstance(operand, float)]
        if len(remaining) < 2:
            return remaining[0] if remaining else identity
        groups: list[list[Formula]] = [[]]
        size = 0
        for operand in remaining:
            if size + _get_size(operand) > _MAX_SIZE and len(groups[-1]) > 1:
                groups.append([])
                size = 0
            groups[-1].append(operand)
            size += _get_size(operand)
        if len(groups) == 1:
            return self.make_call(operation, *remaining)
        partial_results = [
            self.define_step("part", self._fold_operands(operation, group, fold, identity)) for group in groups
        ]
        return self._fold_operands(operation, partial_results, fold, identity)


#: Maps an operation to a format string for its operands, or to a function of its operands and constants.
type Dialect = Mapping[str, str | Callable[..., str]]


def render_formula(
    formula: Formula,
    dialect: Dialect,
    format_number: Callable[[float], str],
    format_step: Callable[[NamedFormula], str],
) -> str:
    """Return the source text of `formula` in `dialect`. `format_step` renders a reference to a step."""
    if isinstance(formula, NamedFormula):
        return format_step(formula)
    if not isinstance(formula, Call):
        return f"({format_number(formula)})" if formula < 0 else format_number(formula)
    operands = [render_formula(operand, dialect, format_number, format_step) for operand in formula.operands]
    if formula.operation in ("add", "multiply"):
        return f"({' + '.join(operands)})" if formula.operation == "add" else " * ".join(operands)
    template = dialect[formula.operation]
    return template.format(*operands) if isinstance(template, str) else template(*operands, *formula.constants)


def has_column_access(formula: Formula) -> bool:
    """Return True if `formula` reads an input column directly, not through a step."""
    return isinstance(formula, Call) and (
        formula.operation in _COLUMN_OPERATIONS or any(map(has_column_access, formula.operands))
    )


def _get_size(formula: Formula) -> int:
    return formula.size if isinstance(formula, Call) else 1


def _iter_dependencies(formula: Formula) -> Iterator[NamedFormula]:
    if isinstance(formula, NamedFormula):
        yield formula
    elif isinstance(formula, Call):
        for operand in formula.operands:
            yield from _iter_dependencies(operand)
