"""Builders of hierarchies from Python functions, and a reference evaluator of forms."""

import itertools

import numpy as np

from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.interpretation.formulas.forms import Constant, Count, Extremum, Grouping, Match
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup

LEVELS = ("lo", "med", "hi")
BINARY_FEATURES = dict.fromkeys("abcd", (0, 1))


def build_hierarchy(features, *concepts, seed=None, has_root=True):
    """Build a hierarchy from (name, space-separated inputs, function of labels) tuples. `seed` shuffles all values."""
    rng = np.random.default_rng(seed)

    def shuffle_values(values):
        return list(values) if seed is None else [values[i] for i in rng.permutation(len(values))]

    values = {name: shuffle_values(labels) for name, labels in features.items()}
    built_concepts = []
    for name, inputs, function in concepts:
        inputs = tuple(inputs.split())
        results = [function(*cell) for cell in itertools.product(*(values[child] for child in inputs))]
        values[name] = shuffle_values(sorted(set(results)))
        shape, outputs = tuple(len(values[child]) for child in inputs), [values[name].index(r) for r in results]
        table = Lookup(shape, len(values[name]), outputs)
        if has_root and name == concepts[-1][0]:
            table = Lookup.from_distributions(shape, np.eye(table.n_values)[outputs])
        built_concepts.append(Concept(name, tuple(map(str, values[name])), inputs, table))
    leaves = [Feature.create_uniform(name, tuple(map(str, values[name]))) for name in features]
    return Hierarchy(tuple(leaves), tuple(built_concepts), (built_concepts[-1].name,))


def build_single_table(shape, outputs, n_values=None):
    features = tuple(Feature.create_uniform(f"x{i}", tuple("abcdef"[:k])) for i, k in enumerate(shape))
    table = Lookup(shape, n_values or int(max(outputs)) + 1, outputs)
    labels = tuple(f"v{value}" for value in range(table.n_values))
    return Hierarchy(features, (Concept("c", labels, tuple(f.name for f in features), table),), ("c",))


def build_monk_1(seed=None):
    return build_hierarchy(
        {"x1": (1, 2, 3), "x2": (1, 2, 3), "x5": (1, 2, 3, 4)},
        ("c1", "x1 x2", lambda a, b: int(a == b)),
        ("c2", "x5", lambda e: int(e == 1)),
        ("y", "c1 c2", lambda p, q: p | q),
        seed=seed,
    )


def build_monk_2(seed=None):
    sizes = (3, 3, 2, 3, 4, 2)
    return build_hierarchy(
        {f"x{i}": tuple(range(1, size + 1)) for i, size in enumerate(sizes, 1)},
        ("c0", "x5", lambda e: int(e == 1)),
        ("c1", "x1 x2", lambda a, b: (a == 1) + (b == 1)),
        ("c2", "x3 x6", lambda c, f: (c == 1) + (f == 1)),
        ("c3", "c1 c2", lambda m, n: min(m + n, 3)),
        ("c4", "c3 c0", lambda n, e: n + e if n + e in (1, 2) else 0),
        ("y", "c4 x4", lambda n, d: int(n > 0 and n + (d == 1) == 2)),
        seed=seed,
    )


def build_table_1(seed=None):
    return build_hierarchy(
        {"x1": LEVELS, "x2": LEVELS, "x3": ("lo", "hi")},
        ("c", "x2 x3", lambda b, c: min(map(LEVELS.index, (b, c)))),
        ("y", "x1 c", lambda a, level: LEVELS[max(LEVELS.index(a), level)]),
        seed=seed,
    )


def build_deep_chain(n_concepts):
    features = {f"x{i}": (0, 1) for i in range(n_concepts + 1)}
    return build_hierarchy(
        features, *((f"c{i}", f"{f'c{i - 1}' if i else 'x0'} x{i + 1}", max) for i in range(n_concepts))
    )


def evaluate_form(form, values):
    """Return the output code of `form`, given the code of each node by name in `values`."""
    if isinstance(form, Constant):
        return form.output
    if isinstance(form, Grouping):
        return form.outputs[values[form.node]]
    if isinstance(form, Match):
        return form.true_output if tuple(values[name] for name in form.inputs) in form.pairs else form.false_output
    if isinstance(form, Count):
        return form.outputs[sum(values[condition.node] in condition.values for condition in form.conditions)]
    if isinstance(form, Extremum):
        levels = (mapping[values[name]] for name, mapping in form.levels.items())
        return form.outputs[(max if form.is_max else min)(levels)]
    total = sum(mapping[values[name]] for name, mapping in form.points.items())
    return form.outputs[sum(total >= cut for cut in form.cuts)]
