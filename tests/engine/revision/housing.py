"""The housing model, data sampled from it, and outdated or rule-less variants of it."""

import numpy as np

from orangecontrib.hint.dexi import read_dexi
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.samples import HOUSING_FILE
from orangecontrib.hint.space import space_table

TRUE_MODEL = read_dexi(HOUSING_FILE)
TRAIN_ROWS, TEST_ROWS = space_table(TRUE_MODEL, 1000, noise=0.1), space_table(TRUE_MODEL, 2000, seed=1)


def with_table(model, name, table):
    return model.with_hierarchy(model.hierarchy.with_tables({name: table}))


def build_outdated_model(*rules):
    """Return `TRUE_MODEL` with each (concept name, rule index) in `rules` changed to an adjacent value."""
    model = TRUE_MODEL
    for name, rule in rules:
        table = model.hierarchy[name].table
        model = with_table(model, name, table.with_rules([rule], abs(table.outputs[rule] - 1)))
    return model


def build_skeleton():
    """Return `TRUE_MODEL` with all rules undefined."""
    model = TRUE_MODEL
    for concept in TRUE_MODEL.hierarchy.concepts:
        table = concept.table
        model = with_table(
            model, concept.name, Lookup.from_choices(table.shape, table.allowed_values | True, table.is_root)
        )
    return model


def compute_test_error(model):
    return np.mean(model(TEST_ROWS) != TEST_ROWS.Y)


def get_rules(model):
    return {concept.name: concept.table.allowed_values.tolist() for concept in model.hierarchy.concepts}
