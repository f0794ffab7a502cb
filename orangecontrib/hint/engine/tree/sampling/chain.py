"""A Markov chain over the deterministic tables of one tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from itertools import cycle
from typing import Self

import numpy as np

from ...inputs.rows import Rows
from ...runtime.arrays import MISSING, Codes, Flags, Floats, Ints, concatenate_flat
from ..objective.structure import SoftConcept, Tree
from .gibbs import (
    ENTER,
    FIRST_CELL,
    LEAVE,
    N_CELL_PASSES,
    N_CELLS,
    N_HYPERPARAMETERS,
    PARENT,
    SAMPLE_PRIOR,
    SAMPLE_TABLE,
    ChainBuffers,
    ChainState,
    run_gibbs_scan,
)
from .ordinal_prior import N_WORKSPACE_ROWS
from .packing import build_chain_layout

_DISTANCE_LOSS = 0.5  # extra loss per additional class of ordinal error; guides the chain while few rows are correct
MIN_CHAINS = 4  # more reduce the variance of rules that few rows reach, and take longer
_N_PRIOR_UPDATES = 8  # hyperparameter updates after a table is assigned
# Beyond these limits, sampling takes many seconds. With more rows it also improves little.
_MAX_ROWS, _MAX_ENTRIES, _MAX_VALUES = 4000, 20_000, 12
_MIN_COMPLETE_FRACTION = 0.5  # fraction of the rows without missing values

type ScanStep = tuple[int, int]  # (concept index, action)


def select_sampling_rows(tree: Tree, rows: Rows) -> Rows | None:
    """Return the first _MAX_ROWS of `rows` that have no missing value in the features of `tree`.

    Return None if too few rows are complete, or if the tables are too large or have an axis with a single value.
    """
    tables = [concept.table for concept in tree.concepts.values()]
    if sum(table.size for table in tables) > _MAX_ENTRIES or any(
        table.ndim < 2 or min(table.shape) < 2 or table.shape[-1] > _MAX_VALUES for table in tables
    ):
        return None
    complete_indices = np.flatnonzero((rows.x[tree.get_features()] != MISSING).all(0))[:_MAX_ROWS]
    if len(complete_indices) < _MIN_COMPLETE_FRACTION * min(len(rows.y), _MAX_ROWS):
        return None
    return rows._replace(
        x=np.ascontiguousarray(rows.x[:, complete_indices]),
        y=rows.y[complete_indices],
        weights=rows.weights[complete_indices],
    )


def create_chains(
    trees: Sequence[Tree],
    rows: Rows,
    get_directions: Callable[[Tree], Mapping[int, int]],
    allowed_values: Mapping[int, Flags],
    seed: int,
) -> "list[GibbsChain]":
    """Create a chain for each of `trees`, cycling through them until there are at least MIN_CHAINS."""
    rngs = np.random.default_rng(seed).spawn(max(MIN_CHAINS, len(trees)))
    return [GibbsChain(tree, rows, get_directions(tree), allowed_values, rng) for tree, rng in zip(cycle(trees), rngs)]


class GibbsChain:
    """A Gibbs sampler that starts at the median of each soft rule. Concepts are indexed children first."""

    def __init__(
        self,
        tree: Tree,
        rows: Rows,
        directions: Mapping[int, int],
        allowed_values: Mapping[int, Flags],
        rng: np.random.Generator,
    ) -> None:
        """Initialize the tables from `tree` and sample their hyperparameters.

        `directions` covers features and concepts. `allowed_values` maps some concept keys to a mask of the values that
        each cell may take, shaped like the table.
        """
        self.rows = rows
        self.rng = rng
        self.layout = build_chain_layout(tree, directions, allowed_values)
        self._keys = tree.get_topological_order()
        self._directions, self._allowed_values = directions, allowed_values
        self._indices_by_key = {key: index for index, key in enumerate(self._keys)}
        self._concepts = [tree.concepts[key] for key in self._keys]
        self.is_unconstrained = [key not in allowed_values or bool(allowed_values[key].all()) for key in self._keys]
        self._is_sampled = [
            key not in allowed_values or bool(allowed_values[key].sum(-1).max() > 1) for key in self._keys
        ]
        outputs = concatenate_flat([(concept.table.cumsum(-1) < 0.5).sum(-1) for concept in self._concepts], np.int8)
        hyperparameters = np.zeros(self.layout.concepts[:, N_HYPERPARAMETERS].sum())
        self.state = ChainState(
            outputs, np.zeros(len(outputs), np.float32), hyperparameters, self._compute_cell_indices(outputs, rows.x)
        )
        self._allocate_buffers()
        self._run_steps([(index, SAMPLE_PRIOR) for index in range(len(self._keys))] * _N_PRIOR_UPDATES, 0.0)
        self._scan_order = np.array(list(self._iter_scan_steps(self.root_index)))

    def copy_with_rows(self, rows: Rows) -> Self:
        """Return an independent chain on `rows` that starts from the current tables."""
        chain = copy(self)
        chain.rows, chain.rng = rows, self.rng.spawn(1)[0]
        chain.state = self.state.copy()._replace(cells=self._compute_cell_indices(self.state.outputs, rows.x))
        chain._allocate_buffers()
        return chain

    @property
    def root_index(self) -> int:
        return len(self._keys) - 1

    @property
    def loss(self) -> float:
        """The weight of the misclassified rows, with an extra loss for errors of more than one class."""
        predictions = self.get_table(self.root_index).take(self.state.cells[self.root_index])
        return float(np.take_along_axis(self._buffers.losses[self.root_index], predictions[None], 0).sum())

    def get_table(self, index: int, cell_values: Ints | None = None) -> Ints:
        """Return concept `index`'s table-shaped view of `cell_values`, which defaults to the current outputs."""
        first_cell, n_cells = self.layout.concepts[index, [FIRST_CELL, N_CELLS]]
        table = (self.state.outputs if cell_values is None else cell_values)[first_cell : first_cell + n_cells]
        return table.reshape(self._concepts[index].mass.shape)

    def get_size(self, index: int) -> int:
        return self._concepts[index].size

    def set_table(self, index: int, outputs: Ints, source_values: Ints) -> None:
        """Assign `outputs` to concept `index`, and give each value v the parent's rules for `source_values[v]`.

        Call `resample_with_parent` afterwards, which updates the rows' cell indices.
        """
        parent, axis = self.get_parent_and_axis(index)
        self.get_table(index)[:], self.get_table(parent)[:] = outputs, self.get_table(parent).take(source_values, axis)

    def with_table(self, index: int, outputs: Ints, source_values: Ints) -> "GibbsChain":
        """Return a new chain with the change of `set_table`, which here may alter the number of values."""
        (parent, axis), tree = self.get_parent_and_axis(index), self.to_tree()
        concept, parent_concept = (tree.concepts[self._keys[i]] for i in (index, parent))
        tree.concepts[self._keys[index]] = SoftConcept(
            concept.inputs, np.eye(len(source_values))[outputs], concept.mass, concept.name
        )
        table, mass = (array.take(source_values, axis) for array in (parent_concept.table, parent_concept.mass))
        tree.concepts[self._keys[parent]] = SoftConcept(parent_concept.inputs, table, mass, parent_concept.name)
        return GibbsChain(tree, self.rows, self._directions, self._allowed_values, self.rng)

    def get_parent_and_axis(self, index: int) -> tuple[int, int]:
        """Return the index of the parent of concept `index`, and the concept's axis in the parent's table."""
        parent = self.layout.concepts.item(index, PARENT)
        return parent, self._concepts[parent].inputs.index(self._keys[index])

    def predict_classes(self, outputs: Ints, x: Codes) -> Ints:
        """Predict the class of each row of `x`, of shape (features, rows), under the flat tables `outputs`."""
        return self.get_table(self.root_index, outputs).take(self._compute_cell_indices(outputs, x)[self.root_index])

    def to_tree(self) -> Tree:
        """Return the current tables as a tree of one-hot soft tables."""
        tables = (np.eye(concept.size)[self.get_table(index)] for index, concept in enumerate(self._concepts))
        return Tree(
            {key: c._replace(table=table) for key, c, table in zip(self._keys, self._concepts, tables, strict=True)}
        )

    def run_sweeps(self, inverse_temperatures: Sequence[float] | Floats) -> None:
        """Sample every table once for each of `inverse_temperatures`, in nats per misclassified row."""
        self._run_steps(
            np.tile(self._scan_order, (len(inverse_temperatures), 1)),
            np.repeat(inverse_temperatures, len(self._scan_order)),
        )

    def resample_with_parent(self, index: int, inverse_temperature: float, n_draws: int) -> None:
        """Sample concept `index` and its parent alternately `n_draws` times, after their tables were assigned."""
        parent = self.get_parent_and_axis(index)[0]
        for ancestor in self._get_path_to_root(parent):
            self._update_cell_indices(ancestor, self.state.cells, self.state.outputs, self.rows.x)
        pair_steps = [(parent, SAMPLE_TABLE), (index, ENTER), (index, SAMPLE_TABLE), (index, LEAVE)]
        self._run_steps(
            self._wrap_with_traversal(
                parent, [(parent, SAMPLE_PRIOR), (index, SAMPLE_PRIOR)] * (_N_PRIOR_UPDATES // 2) + pair_steps * n_draws
            ),
            inverse_temperature,
        )

    def compute_substitution_losses(self, index: int) -> Floats:
        """Return a matrix whose entry (a, b) is the loss increase if concept `index` output b instead of a."""
        self._run_steps(self._wrap_with_traversal(index, []), 0.0)
        size, values = self._concepts[index].size, self.get_table(index).take(self.state.cells[index])
        totals = (values == np.arange(size)[:, None]) @ self._buffers.losses[index, :size].T
        return np.asarray(totals - totals.diagonal()[:, None])

    def _compute_cell_indices(self, outputs: Ints, x: Codes) -> Ints:
        """Return each row's cell index in each concept, with shape (concepts, rows)."""
        cells = np.empty((len(self._keys), x.shape[1]), np.int32)
        for index in range(len(cells)):
            self._update_cell_indices(index, cells, outputs, x)
        return cells

    def _update_cell_indices(self, index: int, cells: Ints, outputs: Ints, x: Codes) -> None:
        """Recompute `cells[index]` from `x` and the cell indices of the concept's children."""
        concept, concept_cells = self._concepts[index], cells[index]
        concept_cells.fill(0)
        for child, size in zip(concept.inputs, concept.mass.shape, strict=True):
            child_index = self._indices_by_key.get(child)
            concept_cells *= size
            concept_cells += (
                x[child] if child_index is None else self.get_table(child_index, outputs).take(cells[child_index])
            )

    def _iter_scan_steps(self, index: int) -> Iterator[ScanStep]:
        """Yield the steps of a depth-first sweep over the subtree of concept `index`."""
        yield from [(index, SAMPLE_TABLE)] * self._is_sampled[index]
        for child in (self._indices_by_key[key] for key in self._concepts[index].inputs if key < 0):
            yield from [(child, ENTER), *self._iter_scan_steps(child), (child, LEAVE)]

    def _get_path_to_root(self, index: int) -> list[int]:
        return (
            [index]
            if index == self.root_index
            else [index, *self._get_path_to_root(self.get_parent_and_axis(index)[0])]
        )

    def _wrap_with_traversal(self, index: int, steps: list[ScanStep]) -> list[ScanStep]:
        """Surround `steps` with the ENTER and LEAVE steps that lead from the root to concept `index` and back."""
        for ancestor in self._get_path_to_root(index)[:-1]:
            steps = [(ancestor, ENTER), *steps, (ancestor, LEAVE)]
        return steps

    def _run_steps(self, steps: Sequence[ScanStep] | Ints, inverse_temperature: float | Floats) -> None:
        """Draw the random numbers that `steps` consume, and run the Gibbs kernel."""
        scan = np.asarray(steps)
        column_totals = self.layout.concepts[scan[scan[:, 1] < ENTER, 0]].sum(0)
        normals = self.rng.standard_normal(column_totals[N_HYPERPARAMETERS])
        uniforms = self.rng.random(2 * column_totals[N_HYPERPARAMETERS] + N_CELL_PASSES * column_totals[N_CELLS])
        run_gibbs_scan(
            scan, np.full(len(scan), inverse_temperature), self.layout, self.state, self._buffers, normals, uniforms
        )

    def _allocate_buffers(self) -> None:
        rows, max_values = self.rows, len(self.layout.biases)
        width = max(self.layout.concepts[:, N_CELLS].max(), max_values)
        losses = np.zeros((len(self._keys), max_values, len(rows.y)), np.float32)
        distances = np.abs(np.arange(max_values)[:, None] - rows.y)
        losses[self.root_index] = rows.weights * (distances > 0) * (1 + _DISTANCE_LOSS * (distances - 1))
        arrays = (np.zeros((height, width), np.float32) for height in (max_values, max_values, N_WORKSPACE_ROWS))
        self._buffers = ChainBuffers(losses, *arrays)
