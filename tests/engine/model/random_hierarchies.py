"""Seeded random hierarchies, and a reference evaluator."""

import itertools
import math

import numpy as np

from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup, enumerate_combinations


def make_random_hierarchy(seed, n_features=4, n_concepts=4, sparse=False):
    """Build a hierarchy of random tables whose inputs are sampled from all earlier nodes, so some are shared."""
    rng = np.random.default_rng(seed)
    nodes = []
    for index in range(n_features):
        size = int(rng.integers(2, 4))
        nodes.append(Feature(f"x{index}", tuple("abc"[:size]), tuple(rng.dirichlet([5] * size).tolist())))
    for index in range(n_concepts):
        input_indices = {len(nodes) - 1, *rng.choice(len(nodes), 2, replace=False).tolist()}
        children = [nodes[position] for position in sorted(input_indices)]
        shape, size = tuple(len(child.values) for child in children), int(rng.integers(2, 4))
        sparse_arrays, n_rules = {}, math.prod(shape)
        if sparse:
            rows = enumerate_combinations(shape)[rng.random(n_rules) < 0.6]
            sparse_arrays, n_rules = {"rows": rows, "fallback": rng.normal(size=(1 + sum(shape), size))}, len(rows)
        if index == n_concepts - 1:
            table = Lookup.from_distributions(shape, rng.dirichlet([1] * size, n_rules), **sparse_arrays)
        else:
            table = Lookup(shape, size, rng.integers(size, size=n_rules), **sparse_arrays)
        nodes.append(Concept(f"c{index}", tuple("uvw"[:size]), tuple(child.name for child in children), table))
    return Hierarchy(tuple(nodes[:n_features]), tuple(nodes[n_features:]), (nodes[-1].name,))


def enumerate_input_space(hierarchy):
    return enumerate_combinations(tuple(len(feature.values) for feature in hierarchy.features))


def evaluate_complete_row(hierarchy, codes):
    """Return each node's code by name, and the root's distribution, for a row without missing values."""
    values = {feature.name: int(code) for feature, code in zip(hierarchy.features, codes, strict=True)}
    distribution = None
    for concept in hierarchy.concepts:
        table, cell = concept.table, [values[name] for name in concept.inputs]
        combinations = table.get_combinations().tolist()
        if cell in combinations:
            values[concept.name] = int(table.outputs[combinations.index(cell)])
            distribution = None if table.distributions is None else table.distributions[combinations.index(cell)]
        else:
            starts = itertools.accumulate(table.shape, initial=1)
            scores = np.exp(table.fallback[0] + sum(table.fallback[s + c] for s, c in zip(starts, cell, strict=False)))
            values[concept.name], distribution = int(scores.argmax()), scores / scores.sum()
    return values, distribution


def with_open_rules(hierarchy):
    """Return a copy in which every third rule of the first concept allows all values."""
    first = hierarchy.concepts[0]
    choices = first.table.allowed_values
    choices[::3] = True
    return hierarchy.with_tables({first.name: Lookup.from_choices(first.table.shape, choices)})
