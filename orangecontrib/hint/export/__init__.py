"""Export of a model as an SQL query, a Python module or a workbook, all rendered from the same formulas."""

from .python import to_python
from .sql import to_sql
from .workbook import write_workbook

__all__ = ["to_python", "to_sql", "write_workbook"]
