"""Tests that abbreviated concept names and captions remain correct."""

import re
from itertools import product

import pytest

from orangecontrib.hint.engine.assembly.naming import name_concepts
from orangecontrib.hint.engine.interpretation.formulas.descriptions import describe_concepts
from tests.engine.interpretation.builders import build_hierarchy
from tests.engine.model.random_hierarchies import enumerate_input_space, evaluate_complete_row

NAMES = ("owns", "rents", "works")
FUNCTIONS = {"all": all, "any": any, "xor": lambda terms: sum(terms) % 2 == 1}


def build_named_hierarchy(features, *concepts):
    return name_concepts(build_hierarchy(features, *concepts, has_root=False), (), ())


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("signs", list(product((False, True), repeat=3)))
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_name_computes_its_concept(function, signs, is_nested):
    def make_function(signs):
        return lambda *cells: FUNCTIONS[function]([cell == sign for cell, sign in zip(cells, signs, strict=True)])

    nested = [("c", "owns rents", make_function(signs[:2])), ("d", "c works", make_function((True, signs[2])))]
    hierarchy = build_named_hierarchy(
        dict.fromkeys(NAMES, (False, True)), *nested if is_nested else [("d", " ".join(NAMES), make_function(signs))]
    )
    concept = hierarchy.concepts[-1]
    function_name, terms = re.fullmatch(r"(\w+)\((.*)\)", concept.name).groups()
    for codes in enumerate_input_space(hierarchy):
        values, _ = evaluate_complete_row(hierarchy, codes)
        expected = FUNCTIONS[function_name](
            [values[term.removeprefix("not ")] != term.startswith("not ") for term in terms.split(", ")]
        )
        assert concept.values[values[concept.name]] == ("yes" if expected else "no")


def test_a_long_feature_name_is_never_truncated():
    long_names = ["the_rent_of_last_month_was_not_paid", "the_tenant_of_the_flat_is_unemployed"]
    hierarchy = build_named_hierarchy(
        dict.fromkeys(long_names, (0, 1, 2)), ("c", " ".join(long_names), lambda a, b: (a + 2 * b) // 2)
    )
    assert hierarchy.concepts[0].name == f"{long_names[1]} and 1 other"


@pytest.mark.parametrize(("rents_label", "caption"), [("yes", "and"), ("no", "and, with not")])
def test_a_caption_too_narrow_for_the_formula_indicates_negation(rents_label, caption):
    concept = ("c", "owns rents", lambda a, b: a == "yes" and b == rents_label)
    hierarchy = build_hierarchy(dict.fromkeys(NAMES[:2], ("no", "yes")), concept, has_root=False)
    assert describe_concepts(hierarchy)["c"].format_caption("c", 20) == caption
