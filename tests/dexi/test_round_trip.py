"""Tests that valid DEXi files are read correctly and written back without loss."""

import pickle
from dataclasses import replace
from xml.etree import ElementTree

import dexipy.dexi
import numpy as np
import pytest

from orangecontrib.hint.dexi import read_dexi, write_dexi
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.lookup import enumerate_combinations
from orangecontrib.hint.space import space_table
from tests.dexi.dexi_files import build_attribute_xml
from tests.dexi.test_dexi import X, Y, Z, build_flat_hierarchy, build_model, open_dexi_file, predict_with_dexipy

THREE_VALUES = ("low", "mid", "high")
DETAILED_XML = "\r\n".join(
    [
        '<?xml version="1.0" encoding="UTF-8"?>',
        "<DEXi><VERSION>5.04</VERSION><!-- it's --><OPTION>Žan&apos;s</OPTION><LINKING>True</LINKING><SETTINGS/>",
        build_attribute_xml(
            "top",
            None,
            build_attribute_xml("both", "0001</LOW><ENTERED>+--+</ENTERED><WEIGHTS>50;50</WEIGHTS><LOW>x", X, Y),
            Z,
            extra="<DESCRIPTION>a &lt; b</DESCRIPTION>"
            "<TABLE><RULE>0</RULE><RULE>*</RULE><RULE>1</RULE><RULE>1</RULE></TABLE>",
        ).replace("<LOW>x</LOW>", ""),
        build_attribute_xml("other", "10", build_attribute_xml("both")),
        "</DEXi>",
        "",
    ]
)


def with_rule(model, name, rule, value):
    return model.with_hierarchy(
        model.hierarchy.with_tables({name: model.hierarchy[name].table.with_rules([rule], value)})
    )


def test_a_round_trip_changes_only_the_edited_text(path):
    path.write_bytes(DETAILED_XML.encode())
    model = pickle.loads(pickle.dumps(read_dexi(path)))
    write_dexi(model, path)
    assert path.read_bytes().decode() == DETAILED_XML

    model = with_rule(with_rule(model, "both", 1, 1), "top", 1, 0)
    write_dexi(model.with_hierarchy(model.hierarchy.renamed({"both": "pair"})), path)
    expected = (
        DETAILED_XML.replace("0001", "0101").replace("+--+", "++-+").replace(">*<", ">0<").replace("both", "pair")
    )
    assert path.read_bytes().decode() == expected


def test_open_rules_give_the_sets_that_dexipy_gives(path):
    inner = build_attribute_xml("inner", "0012</LOW><HIGH>0212</HIGH><LOW>x", X, Y, values=THREE_VALUES).replace(
        "<LOW>x</LOW>", ""
    )
    top = build_attribute_xml("top", "000122</LOW><HIGH>001122</HIGH><LOW>x", inner, Z, values=THREE_VALUES).replace(
        "<LOW>x</LOW>", ""
    )
    model, dexipy_model = open_dexi_file(path, top).model(), dexipy.dexi.read_dexi(path)
    rows = enumerate_combinations((2, 2, 2))
    results = dexipy_model.evaluate([dict(zip("xyz", row, strict=True)) for row in rows.tolist()])
    probabilities = model(rows.astype(float), model.Probs)
    assert [set(np.flatnonzero(row)) for row in probabilities] == [
        value if isinstance(value := result["top"], set) else {value} for result in results
    ]
    np.testing.assert_allclose(probabilities[2], [1 / 2, 1 / 6, 1 / 3])
    write_dexi(model.with_hierarchy(replace(model.hierarchy, origin=None)), path)
    assert read_dexi(path).hierarchy == model.hierarchy


def test_a_skeleton_round_trips_without_rules(path):
    model = open_dexi_file(path, build_attribute_xml("top", None, build_attribute_xml("inner", None, X, Y), Z)).model()
    np.testing.assert_allclose(model(np.zeros((1, 3)), model.Probs), [[0.5, 0.5]])
    write_dexi(model, path)
    assert "FUNCTION" not in path.read_text()


@pytest.mark.parametrize(
    ("other", "n_features"),
    [
        (build_attribute_xml(" x "), 1),
        (X.replace("<SCALE>", "<SCALE><ORDER>DESC</ORDER>"), 2),
        (X.replace("no</NAME>", "no</NAME><GROUP>BAD</GROUP>"), 2),
        (X.replace("no</NAME>", "no</NAME><DESCRIPTION>never</DESCRIPTION>"), 2),
        (build_attribute_xml("x", "01", Y).replace("no</NAME>", "no</NAME><GROUP>BAD</GROUP>", 1), 2),
    ],
)
def test_attributes_link_by_their_trimmed_names_and_equal_scales(path, other, n_features):
    path.write_text(f"<DEXi><LINKING>True</LINKING>{build_attribute_xml('top', '0110', X, other)}</DEXi>")
    assert len(read_dexi(path).hierarchy.features) == n_features


def test_alternatives_may_hold_distributions_intervals_and_high_values(path):
    def build_alternatives_xml(*texts):
        return "".join(f"<ALTERNATIVE>{text}</ALTERNATIVE>" for text in texts)

    many_valued = build_attribute_xml("many", extra="<OPTION>A</OPTION><OPTION>AB</OPTION>", values=range(20))
    x = build_attribute_xml("x", extra=build_alternatives_xml("&lt;0:0.4;1:0.6&gt;", "&lt;1:1.0&gt;"))
    continuous_attribute = (
        f"<ATTRIBUTE><NAME>n</NAME><SCALE><CONTINUOUS/></SCALE>{build_alternatives_xml('1.5:2.5', '3.5')}</ATTRIBUTE>"
    )
    discretizer = build_attribute_xml(
        "cut",
        None,
        continuous_attribute,
        extra="<DISCRETIZE><VALUE>0</VALUE><BOUND>2</BOUND><VALUE>1</VALUE></DISCRETIZE>",
    )
    file = open_dexi_file(path, build_attribute_xml("top", None, many_valued, x, discretizer))
    np.testing.assert_array_equal(file.alternatives().X, [[17, np.nan, np.nan], [np.nan, 1, 3.5]])
    write_dexi(with_rule(file.model(), "cut", 0, 1), path)
    assert "<VALUE>1</VALUE><BOUND>2</BOUND>" in path.read_text()


def test_a_large_table_is_split_where_it_decomposes(path):
    features = tuple(Feature.create_uniform(f"x{i}", tuple("abcde")) for i in range(6))
    cells = enumerate_combinations((5,) * 6)
    model = build_model(
        build_flat_hierarchy(features, (np.maximum(cells[:, 1], cells[:, 4]) + cells[:, [0, 2, 3, 5]].sum(1)) % 2)
    )
    write_dexi(model, path)
    data = space_table(model, 200)
    assert max(len(rules.text) for rules in ElementTree.parse(path).iter("LOW")) <= 10_000
    assert predict_with_dexipy(path, data) == data.Y.tolist()
    with pytest.raises(InputError, match="'class' has 15,625 rules, and does not decompose"):
        write_dexi(build_model(build_flat_hierarchy(features, np.random.default_rng(0).integers(2, size=5**6))), path)


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (Feature.create_uniform("town", tuple(map(str, range(101)))), "'town' has 101 values"),
        (Feature.create_uniform("dose", ("a", "b", "c"), (1.0, 1.0 + 1e-9)), "bounds of 'dose' are too close"),
    ],
)
def test_an_unsupported_scale_raises_an_error_that_names_it(path, feature, message):
    with pytest.raises(InputError, match=message):
        write_dexi(build_model(build_flat_hierarchy((feature,), np.arange(len(feature.values)) % 2)), path)


def test_a_model_with_an_order_is_written_with_ordered_scales(path):
    features = tuple(Feature.create_uniform(name, THREE_VALUES) for name in ("up", "down", "neither"))
    up, down, neither = enumerate_combinations((3, 3, 3)).T
    hierarchy = build_flat_hierarchy(features, (up - down + (neither == 1) > 0).astype(int))
    write_dexi(build_model(replace(hierarchy, monotone={"up": 1, "down": -1})), path)
    scales = {dexi_attribute.name: dexi_attribute.scale for dexi_attribute in dexipy.dexi.read_dexi(path).non_root}
    assert {
        name: (scale.order.name[:3], scale.quality[0].name, scale.quality[-1].name) for name, scale in scales.items()
    } == {
        "class": ("ASC", "BAD", "GOOD"),
        "up": ("ASC", "BAD", "GOOD"),
        "down": ("DES", "GOOD", "BAD"),
        "neither": ("NON", "NONE", "NONE"),
    }
