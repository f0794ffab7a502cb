"""The single decomposition step: y = F(A, B) becomes y = G(A, H(B)), for a free set A and a bound set B."""

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..runtime.arrays import CODE, MISSING, Codes, Ints
from ..runtime.monitor import NULL_MONITOR, Monitor
from .colouring import colour_graph
from .function import BoundSet, TabulatedFunction, link_rows_by_key
from .graph import IncompatibilityGraph, build_graph
from .merging import merge_columns

MAX_COLUMNS = 1024
# Limit on rows times columns, the worst-case comparisons of a step. It keeps a step to a fraction of a second.
MAX_COMPARISONS = 100_000_000


class PartitionMatrix(NamedTuple):
    """The partition matrix of a bound set, stored implicitly as the position of each data row in it."""

    function: TabulatedFunction
    bound: BoundSet
    combinations: Codes | None  # (columns, bound); None if every combination has a column, in row-major order
    columns: Ints  # (rows,): the matrix column of each data row
    n_columns: int
    previous: Ints  # (rows,): the previous data row in the same matrix row, or NO_ROW

    def to_graph(self) -> IncompatibilityGraph:
        return build_graph(self.columns, self.n_columns, self.function.y, self.previous)

    def get_column_codes(self, columns: Ints) -> Codes:
        """Return the (columns, bound) codes of the bound set in `columns`."""
        if self.combinations is not None:
            return self.combinations[columns]
        return np.array(np.unravel_index(columns, self.function.get_shape(self.bound)), CODE).T


class DecompositionStep(NamedTuple):
    """A labelling of the partition matrix columns, which defines H and G."""

    partition: PartitionMatrix
    labels: Codes  # the new concept's value in each column; MISSING in an empty one
    n_values: int
    gain: float  # the reduction in expected error; 0 under minimal complexity

    def build_h(self) -> TabulatedFunction:
        """Return H: the label as a function of the bound set, with one unit-weight row per non-empty column."""
        function, bound = self.partition.function, self.partition.bound
        observed_columns = np.flatnonzero(self.labels != MISSING)
        columns = dict(
            zip(bound, np.ascontiguousarray(self.partition.get_column_codes(observed_columns).T), strict=True)
        )
        return TabulatedFunction.from_columns(
            columns, function.sizes, self.labels[observed_columns], self.n_values, np.ones(len(observed_columns))
        )

    def build_g(self, node: int) -> TabulatedFunction:
        """Return G: the function with the bound set replaced by the new concept, whose ID is `node`."""
        partition = self.partition
        return partition.function.substitute_inputs(
            partition.bound, node, self.labels[partition.columns], self.n_values
        )


def get_column_limit(function: TabulatedFunction) -> int:
    """Return the maximum number of partition matrix columns for a step on `function`."""
    return min(MAX_COLUMNS, max(64, MAX_COMPARISONS // len(function)))


def build_partition_matrix(function: TabulatedFunction, bound: BoundSet) -> PartitionMatrix:
    """Return the partition matrix of `bound`.

    If there are too many combinations, only those that occur get a column. Raise `InputError` if these also exceed
    the column limit.
    """
    combinations, n_columns = None, function.count_combinations(bound)
    if n_columns <= get_column_limit(function):
        columns = function.compute_column_indices(bound)
    else:
        combinations, inverse = function.find_unique_combinations(bound)
        columns, n_columns = inverse.astype(np.int32), len(combinations)
    if n_columns > get_column_limit(function):
        raise InputError(
            f"The chosen inputs occur in {n_columns:,} combinations, and one concept can be made of at most "
            f"{get_column_limit(function):,} on this table. Choose fewer inputs, or inputs with fewer values."
        )
    return PartitionMatrix(
        function, bound, combinations, columns, n_columns, link_rows_by_key(function.hash_free_set(bound))
    )


def compute_step(
    function: TabulatedFunction, bound: BoundSet, m: float | None, monitor: Monitor = NULL_MONITOR
) -> DecompositionStep:
    """Label the partition matrix columns by graph colouring if `m` is None, and otherwise by minimal error."""
    partition = build_partition_matrix(function, bound)
    if m is None:
        return DecompositionStep(partition, *colour_graph(partition.to_graph()), 0.0)
    merge_result = merge_columns(function, partition.columns, partition.n_columns, partition.previous, m, monitor)
    return DecompositionStep(partition, *merge_result)
