import numpy as np

from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.paper import validation
from orangecontrib.hint.engine.paper.function import TabulatedFunction
from orangecontrib.hint.engine.paper.tabulation import build_root_node
from orangecontrib.hint.engine.runtime.arrays import CODE
from orangecontrib.hint.engine.runtime.monitor import NULL_MONITOR


def run_m_selection(n_rows):
    """Return the m of each fit and the selected m. The class equals input 0, which a fit with m < 1 drops."""
    x = np.random.default_rng(0).integers(2, size=(2, n_rows)).astype(CODE)
    function = TabulatedFunction.from_columns(dict(enumerate(x)), {0: 2, 1: 2}, x[0], 2, np.ones(n_rows))
    evaluated_m_values = []

    def fit(training, m, monitor):
        evaluated_m_values.append(m)
        return [build_root_node(training.substitute_inputs((0,)) if m < 1 else training, m)]

    return evaluated_m_values, validation.choose_m(
        function, [Feature.create_uniform(name, ("0", "1")) for name in "ab"], fit, 0, NULL_MONITOR
    )


def test_a_poor_m_is_eliminated_early_only_on_a_large_table():
    for n_rows, expected_fit_count in [
        (validation.RACING_ROW_THRESHOLD, validation.N_FOLDS),
        (validation.RACING_ROW_THRESHOLD + 1, 1),
    ]:
        evaluated_m_values, selected_m = run_m_selection(n_rows)
        assert evaluated_m_values.count(0.1) == expected_fit_count
        assert evaluated_m_values.count(5) == validation.N_FOLDS
        assert selected_m == 2
