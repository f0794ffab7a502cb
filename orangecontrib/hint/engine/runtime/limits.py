"""Size limits on the input data. Beyond them, a fit would run out of memory or take too long."""

from ..errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 200
MAX_WEIGHT = 10**15  # total row weight; beyond it, float64 cannot resolve a single row


def get_size_error_message(n_rows: int, n_columns: int) -> str | None:
    """Return a message for the first limit that `n_rows` and `n_columns` exceed, or None."""
    for count, limit, unit, advice in (
        (n_rows, MAX_ROWS, "rows", "Take a sample of the rows."),
        (n_columns, MAX_COLUMNS, "features", "Select fewer features."),
        (n_rows * n_columns, MAX_CELLS, "cells, counting zeros", "Take fewer rows or fewer features."),
    ):
        if count > limit:
            return f"The data has {count:,} {unit}, and the limit is {limit:,}. {advice}"
    return None


def validate_size(n_rows: int, n_columns: int) -> None:
    """Raise `InputError` if `n_rows` and `n_columns` exceed a limit."""
    if error_message := get_size_error_message(n_rows, n_columns):
        raise InputError(error_message)
