"""Tests of hierarchy comparison, edit replay, stable keys, layout and SVG rendering."""

import ast
import itertools
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from orangecontrib.hint.engine.assembly.naming import name_concepts
from orangecontrib.hint.engine.drawing.layout import compute_layout, get_default_collapsed
from orangecontrib.hint.engine.editing.edits import EditedHierarchy
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.interpretation.comparison import compute_dissimilarity, find_shared_concepts
from orangecontrib.hint.engine.interpretation.keys import StableKeys
from orangecontrib.hint.engine.model.lookup import Lookup, enumerate_combinations
from tests.engine.interpretation.builders import (
    BINARY_FEATURES,
    build_deep_chain,
    build_hierarchy,
    build_monk_1,
    build_monk_2,
)
from tests.engine.model.random_hierarchies import enumerate_input_space, evaluate_complete_row, make_random_hierarchy


def test_dissimilarity_and_shared_concepts():
    pairs = build_hierarchy(BINARY_FEATURES, ("p", "a b", min), ("q", "c d", min), ("y", "p q", max))
    chain = build_hierarchy(BINARY_FEATURES, ("u", "a", int), ("r", "u b", max), ("s", "r c", max), ("y", "s d", max))
    # Path lengths for ab, ac, ad, bc, bd, cd: 1 3 3 3 3 1 in `pairs`, and 1 2 3 2 3 2 in `chain`.
    assert compute_dissimilarity(pairs, chain) == compute_dissimilarity(chain, pairs) == pytest.approx(3 / 6)
    assert compute_dissimilarity(pairs, pairs) == 0
    assert find_shared_concepts(pairs, chain) == {"p": "r"}
    assert compute_dissimilarity(pairs, build_monk_1()) is None


def test_outputs_without_a_root_can_be_compared():
    full = build_hierarchy(BINARY_FEATURES, ("p", "a b", min), ("q", "c d", min), ("y", "p q", max))
    assert compute_dissimilarity(full.below(["p", "q"]), full) == 0


def predict_all_cases(hierarchy):
    """Map each combination of feature labels to its class label, independently of the order of values."""
    result = {}
    for codes in enumerate_input_space(hierarchy):
        case = frozenset((f.name, f.values[code]) for f, code in zip(hierarchy.features, codes, strict=True))
        result[case] = hierarchy.root.values[evaluate_complete_row(hierarchy, codes)[0][hierarchy.root.name]]
    return result


def round_trip_edits(edits):
    return ast.literal_eval(repr(edits))


@pytest.mark.parametrize("seed", range(4))
def test_edits_are_replayed_after_reordering_and_renaming(seed):
    original = EditedHierarchy(build_monk_2())
    edits = [
        original.build_rename_edit("c1", "pair", ["none", "one", "both"]),
        original.build_correction_edit("c3", np.array([1, 5]), 0),
        original.build_correction_edit("y", np.array([0]), 1),
    ]
    expected = EditedHierarchy(build_monk_2(), edits).hierarchy
    replayed = EditedHierarchy(name_concepts(build_monk_2(seed), (), ()), round_trip_edits(edits))
    assert replayed.skipped_edits == []
    assert replayed.hierarchy["pair"].values == ("none", "one", "both")
    assert predict_all_cases(replayed.hierarchy) == predict_all_cases(expected) != predict_all_cases(build_monk_2())


def test_edits_of_unrelated_concepts_survive_a_removed_column():
    full = EditedHierarchy(build_hierarchy(BINARY_FEATURES, ("p", "a b", min), ("q", "c d", min), ("y", "p q", max)))
    edits = [
        full.build_rename_edit("p", "both", ["off", "on"]),
        full.build_correction_edit("p", np.array([1]), 1),
        full.build_rename_edit("q", "gone", ["0", "1"]),
        full.build_correction_edit("y", np.array([0]), 1),
    ]
    reduced = EditedHierarchy(
        build_hierarchy(dict.fromkeys("abc", (0, 1)), ("k", "b a", min), ("y", "k c", max)), round_trip_edits(edits)
    )
    assert reduced.skipped_edits == [2, 3]
    assert reduced.hierarchy["both"].values == ("off", "on")
    assert reduced.get_corrected_rules("both").tolist() == [2]  # a = 0 and b = 1, with b as the first input
    assert len(reduced.get_corrected_rules("y")) == 0


def test_a_correction_is_not_applied_if_an_input_concept_changed():
    original = EditedHierarchy(build_hierarchy(BINARY_FEATURES, ("p", "a b", min), ("y", "p c", max)))
    edits = [
        original.build_correction_edit("y", np.array([0]), 1),
        original.build_rename_edit("p", "mine", ["off", "on"]),
    ]
    other = build_hierarchy(BINARY_FEATURES, ("p", "a b", max), ("y", "p c", max))
    edited = EditedHierarchy(other, edits)
    assert edited.skipped_edits == [0, 1]
    assert edited.hierarchy == other.renamed({"p": "mine"})


def test_concepts_over_the_same_features_keep_separate_edits():
    def build_in_order(*order):
        functions = {"p": min, "q": max}
        return build_hierarchy(BINARY_FEATURES, *((name, "a b", functions[name]) for name in order), ("y", "p q", max))

    edit = EditedHierarchy(build_in_order("p", "q")).build_rename_edit("q", "either", ["0", "1"])
    edited = EditedHierarchy(build_in_order("q", "p"), [edit]).hierarchy
    assert [concept.name for concept in edited.concepts] == ["either", "p", "y"]


def test_reverting_a_correction_restores_the_hierarchy():
    original = make_random_hierarchy(0)
    value = int(original.root.table.outputs[0])
    correction = EditedHierarchy(original).build_correction_edit("c3", np.array([0]), 1 - min(value, 1))
    reversal = EditedHierarchy(original, [correction]).build_correction_edit("c3", np.array([0]), value)
    assert EditedHierarchy(original, [correction, reversal]).hierarchy == original


@pytest.mark.parametrize(
    ("concept", "name", "labels", "message"),
    [("c1", "x5", "ab", "already"), ("c1", " ", "ab", "empty"), ("c1", "n", "aa", "same"), ("y", "n", "ab", "target")],
)
def test_invalid_names_are_rejected(concept, name, labels, message):
    with pytest.raises(InputError, match=message):
        EditedHierarchy(build_monk_1()).build_rename_edit(concept, name, labels)


def test_keys_match_those_in_saved_workflows():
    keys = StableKeys(build_monk_1())
    assert (keys.concepts["c1"], int(keys.values["c1"][1]), int(keys.rules["y"][2])) == (
        14039041551442560782,
        4849474883961318396,
        14614047469760716966,
    )


@pytest.mark.parametrize(
    "hierarchy", [*(make_random_hierarchy(seed, 8, 12) for seed in range(4)), build_deep_chain(120)]
)
def test_boxes_do_not_overlap_and_every_edge_is_drawn_once(hierarchy):
    hierarchy = hierarchy.renamed({"c1": "long name " * 8})
    layout = compute_layout(hierarchy, lambda name: "caption" * (len(name) % 2))
    for a, b in itertools.combinations(layout.boxes, 2):
        assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y
    assert all(b.x + b.width < layout.width and 0 < b.y < layout.height - b.height for b in layout.boxes)
    edges = [(box.parent.name, box.name) for box in layout.boxes if box.parent]
    assert sorted(edges) == sorted((c.name, child) for c in hierarchy.concepts for child in c.inputs)


def test_only_a_large_hierarchy_opens_collapsed():
    assert get_default_collapsed(build_monk_2()) == set()
    large = build_deep_chain(100)
    assert len(compute_layout(large, str, get_default_collapsed(large)).boxes) == 23


def test_the_svg_is_valid_and_escapes_text():
    hierarchy = replace(build_monk_1().renamed({"c1": "<b>a&b</b>"}), dropped=("<1",), notes=("a\x01note",))
    texts = [text.text for text in ElementTree.fromstring(hierarchy._repr_svg_()).findall(".//{*}text")]
    assert {"<b>a&b</b>", "1 if x1 = x2, else 0", "50%", "Not used: <1"} <= set(texts)


def test_the_value_count_is_delimited_from_a_formula_name():
    svg = ElementTree.fromstring(name_concepts(build_monk_1(), (), ())._repr_svg_())
    assert "x5 = 1 [2 values]" in ["".join(text.itertext()) for text in svg.findall(".//{*}text")]


def test_the_svg_weights_of_an_additive_root_table_come_from_its_points():
    hierarchy = build_hierarchy({"a": (0, 1), "b": (0, 1)}, ("y", "a b", lambda a, b: a))
    rows, fallback = enumerate_combinations((2, 2)), np.array([[0, 0], [3, 0], [0, 3], [1, 0], [0, 1]], float)
    odds = np.exp(fallback[1 + rows[:, 0]] + fallback[3 + rows[:, 1]])
    table = Lookup.from_distributions((2, 2), odds / odds.sum(1, keepdims=True), rows=rows, fallback=fallback)
    svg = replace(hierarchy, concepts=(replace(hierarchy.root, table=table),))._repr_svg_()
    assert {"75%", "25%"} <= {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")}
