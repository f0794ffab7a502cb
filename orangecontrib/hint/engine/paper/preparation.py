"""Discretization and imputation: the paper's method needs nominal rows without missing values."""

from collections.abc import Collection

import numpy as np

from ..data.examples import Examples, find_uninformative_features, prepare_examples
from ..dataset import Dataset, require_classes
from ..errors import InputError
from ..runtime.arrays import MISSING, Codes, Flags
from ..runtime.monitor import NULL_MONITOR, Monitor
from .function import TabulatedFunction

PAPER_BINS = 4
_FINER_BINS = (8, 16, 32, 64)


class ContradictionError(InputError):
    """Raised by minimal complexity if rows have the same feature values and different classes."""


def prepare_paper_examples(
    dataset: Dataset, method: str, n_jobs: int | None = None, monitor: Monitor = NULL_MONITOR
) -> Examples:
    """Discretize numeric columns at quartiles. "min_complexity" uses up to 64 bins if rows would contradict."""
    require_classes(dataset, "The paper's method")
    examples = prepare_examples(dataset, PAPER_BINS, n_jobs, monitor)
    has_numeric = any(column.values is None for column in dataset.columns)
    for n_bins in _FINER_BINS if method == "min_complexity" and has_numeric else ():
        monitor.report_progress(0)
        if is_consistent(examples):
            break
        examples = prepare_examples(dataset, n_bins, n_jobs, monitor)
    return examples


def is_consistent(examples: Examples) -> bool:
    """Return whether the complete rows of `examples` are free of contradictions, as minimal complexity requires."""
    function, is_complete = _build_imputed_function(examples, (), NULL_MONITOR)
    return not function.take_rows(is_complete).merge_duplicates().find_contradictory_rows().any()


def to_function(examples: Examples, is_noisy: bool, monitor: Monitor, keep: Collection[int] = ()) -> TabulatedFunction:
    """Return the class as a function of the informative features and those in `keep`.

    Missing values are imputed with the mode of the row's class. A wrong imputation is noise, so unless `is_noisy`, the
    imputed rows are dropped: all of them if the complete rows have half the weight and every class, and otherwise
    those that contradict. Contradictions among complete rows then raise `ContradictionError`.
    """
    function, is_complete = _build_imputed_function(examples, keep, monitor)
    if is_noisy:
        return function.merge_duplicates()
    complete_function = (function if is_complete.all() else function.take_rows(is_complete)).merge_duplicates()
    if (is_contradictory := complete_function.find_contradictory_rows()).any():
        raise ContradictionError(_describe_contradiction(examples, complete_function.weights[is_contradictory].sum()))
    if is_complete.all() or (
        complete_function.weights.sum() >= function.weights.sum() / 2
        and ((complete_function.prior > 0) == (function.prior > 0)).all()
    ):
        return complete_function
    order = np.lexsort((-function.weights, ~is_complete))
    _, first, cells = np.unique(function.keys[order], return_index=True, return_inverse=True)
    is_agreeing = function.y[order] == function.y[order][first][cells]
    return function.take_rows(np.sort(order[is_agreeing])).merge_duplicates()


def _build_imputed_function(
    examples: Examples, keep: Collection[int], monitor: Monitor
) -> tuple[TabulatedFunction, Flags]:
    """Return the function with missing values imputed, and a mask of the rows that were complete."""
    uninformative_columns, sizes = find_uninformative_features(examples), dict(enumerate(examples.sizes.tolist()))
    columns, is_complete = {}, np.ones(len(examples.y), bool)
    for node, size in sizes.items():
        if node in uninformative_columns and node not in keep:
            continue
        monitor.report_progress(node / len(sizes))
        codes = columns[node] = examples.x[:, node].copy()
        if codes.min() == MISSING:
            is_known = codes != MISSING
            is_complete &= is_known | (size == 1)
            codes[~is_known] = _compute_class_modes(examples, codes, is_known, node)[examples.y[~is_known]]
    function = TabulatedFunction.from_columns(columns, sizes, examples.y, len(examples.classes), examples.weights)
    return function, is_complete


def _compute_class_modes(examples: Examples, codes: Codes, is_known: Flags, node: int) -> Codes:
    """Return the mode of feature `node` in each class. Ties are broken by the overall frequencies."""
    frequencies = np.array(examples.features[node].proportions)
    cells = examples.y[is_known] * np.int64(len(frequencies)) + codes[is_known]
    counts = np.bincount(cells, examples.weights[is_known], len(examples.classes) * len(frequencies))
    return (counts.reshape(-1, len(frequencies)) + 1e-6 * frequencies).argmax(1)


def _describe_contradiction(examples: Examples, n_rows: float) -> str:
    has_numeric = any(feature.cuts for feature in examples.features)
    return (
        f"{max(2, round(n_rows)):,} rows contradict each other: they have the same features"
        f"{' (with numbers cut into intervals)' if has_numeric else ''} and different classes. Minimal complexity "
        'needs consistent data. Use the default method ("auto") or minimal error ("min_error").'
    )
