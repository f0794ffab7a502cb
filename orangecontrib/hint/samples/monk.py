"""The MONK problems of Thrun et al. (1991), generated from their definitions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from Orange.data import DiscreteVariable, Domain, Table

from ..engine.model.lookup import enumerate_combinations
from ..engine.runtime.arrays import Codes, Flags

SHAPE = (3, 3, 2, 3, 4, 2)


class Problem(NamedTuple):
    definition: str
    predicate: Callable[[Codes], Flags]  # takes x1 to x6 as an array of shape (6, n_rows), with values from 1
    n_training: int
    n_flipped: int
    seed: int  # selected so that the paper's method finds the concept; it does not on every sample


PROBLEMS = {
    1: Problem("x1 = x2 or x5 = 1", lambda x: (x[0] == x[1]) | (x[4] == 1), 124, 0, 0),
    2: Problem("exactly two inputs equal 1", lambda x: (x == 1).sum(axis=0) == 2, 169, 0, 0),
    3: Problem(
        "(x5 = 3 and x4 = 1) or (x5 ≠ 4 and x2 ≠ 3)",
        lambda x: ((x[4] == 3) & (x[3] == 1)) | ((x[4] != 4) & (x[1] != 3)),
        122,
        6,
        0,
    ),
}


def make_full_space(number: int) -> Table:
    inputs = [DiscreteVariable(f"x{index}", tuple("1234"[:size])) for index, size in enumerate(SHAPE, 1)]
    codes = enumerate_combinations(SHAPE)
    classes = PROBLEMS[number].predicate(codes.T + 1)
    return Table.from_numpy(Domain(inputs, DiscreteVariable("y", ("0", "1"))), codes.astype(float), classes * 1.0)


def make_training_sample(number: int) -> Table:
    """Return a seeded sample of problem `number`, with `n_training` rows and `n_flipped` flipped classes."""
    problem, space = PROBLEMS[number], make_full_space(number)
    # Unlike Generator, RandomState guarantees the same stream in every NumPy release.
    rows = np.random.RandomState(problem.seed).permutation(len(space))[: problem.n_training]
    classes, flipped_rows = space.Y.copy(), rows[: problem.n_flipped]
    classes[flipped_rows] = 1 - classes[flipped_rows]
    rows.sort()
    return Table.from_numpy(space.domain, space.X[rows], classes[rows])
