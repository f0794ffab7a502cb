"""The example in Zupan, Bohanec, Demšar and Bratko, "Feature transformation by function decomposition" (1998)."""

from Orange.data import DiscreteVariable, Domain, Table

_ROWS = """
    lo  lo  lo  lo
    lo  lo  hi  lo
    lo  med lo  lo
    lo  med hi  med
    lo  hi  lo  lo
    lo  hi  hi  hi
    med med lo  med
    med hi  lo  med
    med hi  hi  hi
    hi  lo  lo  hi
    hi  hi  lo  hi
"""


def make_table_1() -> Table:
    x1, x2, y = (DiscreteVariable(name, ("lo", "med", "hi")) for name in ("x1", "x2", "y"))
    domain = Domain([x1, x2, DiscreteVariable("x3", ("lo", "hi"))], y)
    return Table.from_list(domain, [line.split() for line in _ROWS.strip().splitlines()])
