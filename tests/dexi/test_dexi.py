import math
from dataclasses import replace
from unittest.mock import patch

import dexipy.dexi
import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.hint import HINTLearner
from orangecontrib.hint.dexi import DexiFile, read_dexi, write_dexi
from orangecontrib.hint.engine.data.feature import Feature
from orangecontrib.hint.engine.errors import InputError
from orangecontrib.hint.engine.model.hierarchy import Concept, Hierarchy
from orangecontrib.hint.engine.model.lookup import Lookup
from orangecontrib.hint.model import HINTModel
from orangecontrib.hint.samples import HOUSING_FILE, load_sample
from orangecontrib.hint.space import space_table
from orangecontrib.hint.transform import HierarchyTransform
from tests.dexi.dexi_files import build_attribute_xml, build_dexi_xml
from tests.engine.model.random_hierarchies import make_random_hierarchy

X, Y, Z = build_attribute_xml("x"), build_attribute_xml("y"), build_attribute_xml("z")


def open_dexi_file(path, *roots, **options):
    path.write_text(build_dexi_xml(*roots, **options), "utf-8")
    return DexiFile(path)


def build_model(hierarchy, *unused_variables):
    def build_variable(feature):
        labels = feature.known_values
        return DiscreteVariable(feature.name, labels) if feature.cuts is None else ContinuousVariable(feature.name)

    target = DiscreteVariable(hierarchy.root.name, hierarchy.root.values)
    return HINTModel(hierarchy, Domain([*map(build_variable, hierarchy.features), *unused_variables], target))


def build_flat_hierarchy(features, outputs, values=("no", "yes")):
    table = Lookup.from_distributions(tuple(len(feature.values) for feature in features), np.eye(len(values))[outputs])
    return Hierarchy(features, (Concept("class", values, tuple(f.name for f in features), table),), ("class",))


def predict_with_dexipy(path, data):
    dexipy_model = dexipy.dexi.read_dexi(path)
    rows = [{leaf.id: row[leaf.name].value for leaf in dexipy_model.basic} for row in data]
    return [result[dexipy_model.first().id] for result in dexipy_model.evaluate(rows)]


def test_the_housing_file_agrees_with_dexipy():
    model = read_dexi(HOUSING_FILE)
    data = space_table(model, 300)
    assert predict_with_dexipy(HOUSING_FILE, data) == model(data).tolist() == data.Y.tolist()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_exports_with_shared_inputs_predict_the_same_classes(path, seed, sparse):
    model = build_model(make_random_hierarchy(seed, sparse=sparse))
    data = space_table(model)
    write_dexi(model, path)
    reloaded = read_dexi(path)
    assert predict_with_dexipy(path, data) == model(data).tolist() == reloaded(data).tolist()
    assert set(reloaded.hierarchy.positions) == set(model.hierarchy.below(model.hierarchy.outputs).positions)


def test_an_export_with_numeric_features_predicts_the_same_classes(path):
    data = load_sample("heart-disease")
    model, complete = HINTLearner("min_error", m=2)(data), data[~np.isnan(data.X).any(axis=1)]
    write_dexi(model, path)
    assert any(feature.cuts for feature in model.hierarchy.features)
    assert predict_with_dexipy(path, complete) == model(complete).tolist() == read_dexi(path)(complete).tolist()


def test_intervals_missing_values_and_special_characters_round_trip(path):
    age = Feature("<b>age</b>", ("< 0.1", "0.1 – 30", "≥ 30", "?"), (0.25,) * 4, (0.1, 30.0), True)
    kind = Feature("a&b č", ("<1", " x ", "?"), (1 / 3,) * 3, None, True)
    model = build_model(build_flat_hierarchy((age, kind), np.arange(12), tuple(f"v{i}" for i in range(12))))
    rows = [[number, code] for number in (-5, 0.0999, 0.1, 29.99, 30, 1e9, math.nan) for code in (0, 1, math.nan)]
    data = Table.from_numpy(model.domain, np.array(rows), np.zeros(len(rows)))
    complete = data[~np.isnan(data.X).any(axis=1)]
    write_dexi(model, path)
    assert predict_with_dexipy(path, complete) == model(complete).tolist()
    assert read_dexi(path).hierarchy == model.hierarchy


@pytest.mark.parametrize("column", [DiscreteVariable("d", ("a", "b")), ContinuousVariable("n")])
def test_a_constant_model_is_exported_over_a_real_column(path, column):
    model = build_model(build_flat_hierarchy((), [1]), column)
    write_dexi(model, path)
    assert predict_with_dexipy(path, Table.from_list(model.domain, [[0, 0], [1, 0]])) == [1, 1]


def test_a_hierarchy_without_a_class_has_a_root_for_each_output(path):
    hierarchy = make_random_hierarchy(0)
    write_dexi(HierarchyTransform(hierarchy.below(["c0", "c1"]), build_model(hierarchy).domain.attributes), path)
    assert DexiFile(path).roots == ["c0", "c1"]
    assert read_dexi(path, "c0").hierarchy.root.table.outputs.tolist() == hierarchy["c0"].table.outputs.tolist()


def test_a_failed_export_raises_and_preserves_the_existing_file(path):
    features = tuple(Feature(f"x{i}", ("a", "b"), (0.5, 0.5)) for i in range(30))
    table = Lookup.from_distributions((2,) * 30, np.eye(2)[:1], rows=np.zeros((1, 30)), fallback=np.zeros((61, 2)))
    oversized_hierarchy = Hierarchy(
        features, (Concept("class", ("a", "b"), tuple(f.name for f in features), table),), ("class",)
    )
    path.write_text("old")
    with pytest.raises(InputError, match="'class' would have 1,073,741,824"):
        write_dexi(build_model(oversized_hierarchy), path)
    with pytest.raises(InputError, match="As a DEXi tree"):
        write_dexi(build_model(make_random_hierarchy(0, n_concepts=150)), path)
    with pytest.raises(InputError, match="control character"):
        write_dexi(build_model(build_flat_hierarchy((replace(features[0], name="a\0"),), [0, 1])), path)
    with patch("os.fsync", side_effect=OSError(28, "No space")), pytest.raises(OSError, match=r"model\.dxi"):
        write_dexi(read_dexi(HOUSING_FILE), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_leaf_links_to_the_aggregate_of_its_name(path):
    both = build_attribute_xml("both", "0001", X, Y)
    root = build_attribute_xml(
        "top", "0110", build_attribute_xml("either", "0111", build_attribute_xml("both"), Z), both
    )
    data = space_table(open_dexi_file(path, root, linking=True).model())
    assert [variable.name for variable in data.domain.attributes] == ["x", "y", "z"]
    assert data.Y.tolist() == [((x and y) or z) != (x and y) for x, y, z in data.X]
    assert len(open_dexi_file(path, root).model().domain.attributes) == 4


def test_an_input_that_is_linked_to_its_sibling_is_read_once(path):
    root = open_dexi_file(path, build_attribute_xml("top", "0110", X, X), linking=True).model().hierarchy.root
    assert (root.inputs, root.table.outputs.tolist()) == (("x",), [0, 0])


def test_the_largest_root_is_the_default(path):
    file = open_dexi_file(path, build_attribute_xml("small", "01", X), build_attribute_xml("large", "0001", Y, Z))
    assert (file.roots, read_dexi(path).hierarchy.root.name) == (["small", "large"], "large")
    with pytest.raises(InputError, match=r"no root 'other'.*small, large"):
        read_dexi(path, "other")


def test_bounds_follow_the_associate_attribute(path):
    continuous_attribute = (
        "<ATTRIBUTE><NAME>n</NAME><SCALE><CONTINUOUS/></SCALE><ALTERNATIVE>-2.5</ALTERNATIVE></ATTRIBUTE>"
    )
    function = (
        '<DISCRETIZE><VALUE>0</VALUE><BOUND Associate="Down">0</BOUND><VALUE>1</VALUE>'
        '<BOUND Associate="Up">2.5</BOUND><VALUE>0</VALUE></DISCRETIZE>'
    )
    file = open_dexi_file(path, build_attribute_xml("top", None, continuous_attribute, extra=function))
    model = file.model()
    assert model(np.array([[-1], [0], [1e-9], [2.49], [2.5]])).tolist() == [0, 0, 1, 1, 0]
    assert model.hierarchy["n"].values == ("≤ 0", "> 0 and < 2.5", "≥ 2.5")
    assert file.alternatives().X.tolist() == [[-2.5]]


def test_alternatives_keep_their_names_and_single_values(path):
    x = build_attribute_xml("x", extra="<OPTION>1</OPTION><OPTION>01</OPTION>")
    top = build_attribute_xml("top", "10", x, extra="<OPTION>0</OPTION><OPTION>*</OPTION>")
    table = open_dexi_file(path, "<OPTION>one</OPTION><OPTION>&lt;b&gt;</OPTION>", top).alternatives()
    np.testing.assert_array_equal(np.column_stack([table.X, table.Y]), [[1, 0], [np.nan, np.nan]])
    assert table.metas.ravel().tolist() == ["one", "<b>"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "damaged"),
        (build_dexi_xml(build_attribute_xml("top", "01", X))[:-20], "damaged"),
        ("<html/>", "not a DEXi file"),
        (build_dexi_xml(X), "has no model"),
        (build_dexi_xml(build_attribute_xml("top", "011", X)), "'top' has 3 rules"),
        (build_dexi_xml(build_attribute_xml("top", "07", X)), "'top' for x = yes"),
        (build_dexi_xml(build_attribute_xml("top", "01", "<ATTRIBUTE><NAME>bare</NAME></ATTRIBUTE>")), "'bare' has no"),
        (
            build_dexi_xml(
                build_attribute_xml("a", "01", build_attribute_xml("b")),
                build_attribute_xml("b", "01", build_attribute_xml("a")),
                linking=True,
            ),
            "depends on itself",
        ),
    ],
)
def test_an_invalid_file_raises_an_error_that_names_the_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_dexi(path)


def test_a_missing_file_raises_an_error_that_names_it(path):
    with pytest.raises(InputError, match=r"'model\.dxi' cannot be opened"):
        read_dexi(path)
