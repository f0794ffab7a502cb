"""Figures 1 to 4: the worked example and the MONK hierarchies."""

from types import ModuleType, SimpleNamespace

import numpy as np
from common import to_tables
from Orange.data import Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.analysis.exploration import run_exploration
from orangecontrib.hint.engine.options import Options
from orangecontrib.hint.engine.runtime.arrays import Floats
from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.samples import load_sample

from .page import Claim, Section, format_percent, save_hierarchy_image

PAPER_LEARNER = HINTLearner(method="min_complexity", max_bound=2)


def load_official_monk(suite: ModuleType, number: int) -> tuple[Table, Table]:
    """Return the official training sample and all 432 rows of MONK `number`, with the paper's column names."""
    names = [*(f"x{index}" for index in range(1, 7)), "y"]
    train, test = (
        suite.table(f"monks-{number}-{split_name}").set_axis(names, axis=1) for split_name in ("learn", "test")
    )
    return to_tables(SimpleNamespace(train=train.astype("category"), test=test.astype("category")))


def compute_accuracy(model: HINTModel, test: Table) -> float:
    return float(np.mean(model(test) == test.Y))


def evaluate_single_step() -> Section:
    data = load_sample("table-1")
    ranking, model = run_exploration(data, [], Options("min_complexity")).ranking, PAPER_LEARNER(data)
    value_counts_text = ", ".join(
        f"{candidate.n_values} for {{{', '.join(candidate.inputs)}}}" for candidate in ranking
    )
    formula = str(model.hierarchy).splitlines()[0].partition(": ")[2]
    unseen_row = Table.from_list(data.domain, [["hi", "lo", "hi", "lo"]])
    unseen_prediction = data.domain.class_var.values[int(model(unseen_row)[0])]
    claims = [
        Claim("{x2, x3} needs the fewest values, three", value_counts_text, ranking[0][:2] == (("x2", "x3"), 3)),
        Claim("y = MAX(x1, MIN(x2, x3))", f"y reads {formula}", formula == "max(x1, min(x2, x3))"),
        Claim("The unseen F(hi, lo, hi) becomes hi", f"it becomes {unseen_prediction}", unseen_prediction == "hi"),
    ]
    return Section("Figures 1 and 2: the single step", claims, [])


def evaluate_monk_1(suite: ModuleType) -> Section:
    train, test = load_official_monk(suite, 1)
    model = PAPER_LEARNER(train)
    dropped, columns = sorted(model.hierarchy.dropped), _compute_concept_columns(model, test)
    is_equal = test.get_column("x1") == test.get_column("x2")
    has_equality = any(_is_same_partition(column, is_equal) for _, column in columns)
    claims = [
        Claim("MONK1: x3, x4 and x6 are dropped", f"dropped: {', '.join(dropped)}", dropped == ["x3", "x4", "x6"]),
        _check_binarized_inputs("MONK1: x5 is made binary", model, ["x5"]),
        Claim("MONK1: a concept stands for x1 = x2", "one does" if has_equality else "none does", has_equality),
        _check_exact_recovery("MONK1", model, test),
    ]
    paragraphs = [
        save_hierarchy_image("monk-1", "The hierarchy of MONK1", model.hierarchy),
        _describe_default_method(train, test, model),
    ]
    return Section("Figure 3: MONK1", claims, paragraphs)


def evaluate_monk_2(suite: ModuleType) -> Section:
    train, test = load_official_monk(suite, 2)
    model = PAPER_LEARNER(train)
    is_one = {
        attribute.name: test.get_column(attribute) == attribute.values.index("1")
        for attribute in test.domain.attributes
    }
    depends_on_count = [
        _is_function_of(column, np.sum([is_one[name] for name in leaves], axis=0))
        for leaves, column in _compute_concept_columns(model, test)
        if len(leaves) > 1
    ]
    claims = [
        Claim(
            "MONK2: the concepts count the ones among their inputs",
            f"{sum(depends_on_count)} of the {len(depends_on_count)} concepts of several inputs "
            "depend on that count alone",
            bool(depends_on_count) and all(depends_on_count),
        ),
        _check_binarized_inputs("MONK2: inputs of over two values are made binary", model, ["x1", "x2", "x4", "x5"]),
        _check_exact_recovery("MONK2", model, test),
    ]
    paragraphs = [
        save_hierarchy_image("monk-2", "The hierarchy of MONK2", model.hierarchy),
        _describe_default_method(train, test, model),
    ]
    return Section("Figure 4: MONK2", claims, paragraphs)


def _check_exact_recovery(name: str, model: HINTModel, test: Table) -> Claim:
    score = compute_accuracy(model, test)
    return Claim(
        f"{name}: the hierarchy is the target concept", f"{format_percent(score)} on all {len(test)} rows", score == 1
    )


def _check_binarized_inputs(statement: str, model: HINTModel, inputs: list[str]) -> Claim:
    concepts = model.hierarchy.inner_concepts
    binarized_inputs = [
        name for name in inputs if any(concept.inputs == (name,) and len(concept.values) == 2 for concept in concepts)
    ]
    return Claim(statement, f"made binary: {', '.join(binarized_inputs) or 'none'}", binarized_inputs == inputs)


def _describe_default_method(train: Table, test: Table, paper_model: HINTModel) -> str:
    model = HINTLearner()(train)
    return (
        f"That hierarchy has {paper_model.hierarchy.n_rules} rules, "
        f"learned from the official sample of {len(train)} rows. "
        f"The default method scores {format_percent(compute_accuracy(model, test))} "
        f"with {model.hierarchy.n_rules} rules."
    )


def _compute_concept_columns(model: HINTModel, data: Table) -> list[tuple[frozenset[str], Floats]]:
    """Return the leaves of each inner concept and its values on `data`."""
    table = model.transform.add_to(data)
    return [(concept.leaves, table.get_column(concept.name)) for concept in model.hierarchy.inner_concepts]


def _is_function_of(column: Floats, other: Floats) -> bool:
    """Return True if each value of `other` occurs with only one value of `column`."""
    return len(set(zip(column, other, strict=True))) == len(set(other))


def _is_same_partition(first: Floats, second: Floats) -> bool:
    return _is_function_of(first, second) and _is_function_of(second, first)
