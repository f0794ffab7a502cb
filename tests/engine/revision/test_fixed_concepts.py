import numpy as np
import pandas as pd
import pytest
from Orange.data import ContinuousVariable, Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.estimators import HINTRegressor
from orangecontrib.hint.space import space_table
from tests.engine.revision.housing import (
    TRAIN_ROWS,
    TRUE_MODEL,
    build_outdated_model,
    build_skeleton,
    compute_test_error,
)

FIXED_CONCEPTS = ["house", "status"]


def test_fixed_concepts_are_preserved_and_reduce_the_error():
    data = space_table(TRUE_MODEL, 100)
    fixed_hierarchy = build_outdated_model(("present", 3)).hierarchy.below(FIXED_CONCEPTS)
    model = HINTLearner(start=fixed_hierarchy)(data)
    for concept in fixed_hierarchy.concepts:
        fitted_concept = model.hierarchy[concept.name]
        assert (fitted_concept.values, fitted_concept.inputs) == (concept.values, concept.inputs)
        assert (fitted_concept.table.outputs == concept.table.outputs).all()
    upper_concepts = [concept for concept in model.hierarchy.concepts if concept.name not in fixed_hierarchy.positions]
    upper_inputs = {name for concept in upper_concepts for name in concept.inputs}
    assert upper_inputs & set(fixed_hierarchy.positions) == set(FIXED_CONCEPTS)
    assert (
        compute_test_error(HINTLearner(start=TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS))(data))
        < compute_test_error(HINTLearner()(data)) / 2
    )


def test_a_group_can_contain_a_fixed_concept():
    learner = HINTLearner(start=TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS), groups={"mine": ["status", "age"]})
    model = learner(TRAIN_ROWS)
    assert set(model.hierarchy["mine"].inputs) == {"status", "age"}


def test_a_direction_holds_through_a_fixed_concept_or_is_rejected():
    fixed_hierarchy, column = TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS), TRAIN_ROWS.domain.index("earnings")
    incremented_x = TRAIN_ROWS.X.copy()
    incremented_x[:, column] = np.minimum(incremented_x[:, column] + 1, len(TRAIN_ROWS.domain["earnings"].values) - 1)
    for direction in (1, -1):
        model = HINTLearner(start=fixed_hierarchy, monotone={"earnings": direction})(TRAIN_ROWS)
        assert model.hierarchy.monotone == {"earnings": direction}
        assert (direction * (model(incremented_x) - model(TRAIN_ROWS.X)) >= 0).all()
    with pytest.raises(InputError, match="rules of 'status' violate a monotonic direction"):
        HINTLearner(start=fixed_hierarchy, monotone={"earnings": 1, "children": -1})(TRAIN_ROWS)


def test_a_numeric_target_is_learned_above_fixed_concepts():
    data = space_table(TRUE_MODEL, 500)
    x = pd.DataFrame({v.name: np.array(v.values)[data.get_column(v).astype(int)] for v in data.domain.attributes})
    regressor = HINTRegressor(start=TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS)).fit(x, 10.5 * data.Y)
    assert set(FIXED_CONCEPTS) <= set(regressor.hierarchy_.positions) and regressor.score(x, 10.5 * data.Y) > 0.9


def test_an_invalid_partial_start_raises_an_error_that_names_the_cause():
    with pytest.raises(InputError, match="'present' is not one"):
        HINTLearner(start=build_skeleton().hierarchy.below(["present"]))
    domain = Domain([*TRAIN_ROWS.domain.attributes, ContinuousVariable("status")], TRAIN_ROWS.domain.class_var)
    with pytest.raises(InputError, match="'status' names a concept of the start model and a column"):
        HINTLearner(start=TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS))(
            Table.from_numpy(domain, np.c_[TRAIN_ROWS.X, TRAIN_ROWS.Y], TRAIN_ROWS.Y)
        )


@pytest.mark.parametrize("start", [None, TRUE_MODEL, TRUE_MODEL.hierarchy.below(FIXED_CONCEPTS)])
def test_groups_are_validated_with_any_start(start):
    with pytest.raises(InputError, match="'age' is listed in 'a' and again in 'b'"):
        HINTLearner(start=start, groups={"a": ["age", "health"], "b": ["age", "family"]})
