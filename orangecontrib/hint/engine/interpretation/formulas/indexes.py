"""The formula of an index, such as after − before or debt / income."""

import re
from collections.abc import Sequence

from ...dataset import show_number
from ...model.sums import Sum

_SUPERSCRIPTS: dict[float, str] = {1: "", 2: "²", 3: "³"}


def format_index_formula(index: Sum, names: Sequence[str]) -> str:
    """Format `index` over the input `names`, with positive coefficients or exponents first."""
    pairs = [(float(term.points[0, 0]), _format_operand(name)) for term, name in zip(index.terms, names, strict=True)]
    pairs.sort(key=lambda pair: pair[0] < 0)
    return _format_ratio(pairs) if index.link == "product" else _format_linear_combination(pairs)


def _format_linear_combination(pairs: Sequence[tuple[float, str]]) -> str:
    terms = (
        f"{'−' if coefficient < 0 else '+'} "
        f"{'' if abs(coefficient) == 1 else f'{show_number(abs(coefficient))} × '}{name}"
        for coefficient, name in pairs
    )
    return " ".join(terms).removeprefix("+ ")


def _format_ratio(pairs: Sequence[tuple[float, str]]) -> str:
    numerator, denominator = (
        [name + _SUPERSCRIPTS.get(abs(power), f"^{abs(power):g}") for power, name in pairs if power * sign > 0]
        for sign in (1, -1)
    )
    divisor = " × ".join(denominator) if len(denominator) < 2 else f"({' × '.join(denominator)})"
    return (" × ".join(numerator) or "1") + f" / {divisor}" * bool(denominator)


def _format_operand(name: str) -> str:
    return f"({name})" if re.search(r" [-−+×*/] ", name) else name
