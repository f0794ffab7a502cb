from itertools import permutations

import numpy as np
import pytest

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.engine.paper.function import TabulatedFunction
from orangecontrib.hint.engine.paper.tabulation import build_root_node
from orangecontrib.hint.engine.runtime.arrays import CODE
from orangecontrib.hint.samples import load_sample

UNSEEN = -1


def fill_unseen_cells(cells):
    cells = np.array(cells)
    is_known = cells.ravel() != UNSEEN
    columns = dict(enumerate(np.ascontiguousarray(enumerate_combinations(cells.shape)[is_known].T)))
    y = cells.ravel()[is_known].astype(CODE)
    function = TabulatedFunction.from_columns(
        columns, dict(enumerate(cells.shape)), y, int(cells.max()) + 1, np.ones(len(y))
    )
    return build_root_node(function, None).table.outputs.reshape(cells.shape)


def test_table_1_becomes_max_of_min_on_its_whole_space():
    data = load_sample("table-1")
    x = enumerate_combinations((3, 3, 2)).astype(float)
    predicted = HINTLearner("min_complexity")(data)(x)
    assert predicted.tolist() == np.maximum(x[:, 0], np.minimum(x[:, 1], 2 * x[:, 2])).tolist()


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_of_an_inputs_values_is_found(order):
    known = np.array([[0, 1, 2], [1, UNSEEN, 2], [2, UNSEEN, UNSEEN]])
    cells = np.ix_(order, order[::-1])
    assert (fill_unseen_cells(known[cells]) == np.maximum(*np.indices((3, 3)))[cells]).all()


@pytest.mark.parametrize("seed", range(10))
def test_known_cells_are_kept(seed):
    cells = np.random.default_rng(seed).integers(UNSEEN, 3, (3, 4, 2))
    assert (fill_unseen_cells(cells) == cells)[cells != UNSEEN].all()
