"""Common CSV variants, parsed by Orange's reader and passed to the learner."""

import warnings
from itertools import product

import pytest
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.hint import HINTLearner, RemoveRedundant
from orangecontrib.hint.conversion.diagnostics import collect_input_warnings
from orangecontrib.hint.engine.errors import InputWarning


def make_csv_text(sizes=(1.5, 2.25, 3.5)):
    rows = product(("low", "mid", "high"), (1, 2, 3), sizes)
    lines = [f"{a};{b};{size};{'yes' if (a != 'low' and b > 1) or size > 3 else 'no'}\n" for a, b, size in rows]
    return "grade;code;size;ok\n" + "".join(lines * 4)


TEXT, LONG_TEXT = make_csv_text(), make_csv_text([number / 64 for number in range(300)])


@pytest.fixture
def read_csv(tmp_path):
    def read_text(content):
        (tmp_path / "table.csv").write_bytes(content.encode())
        table = Table(str(tmp_path / "table.csv"))
        *features, target = table.domain.attributes
        return table.transform(Domain(features, target, table.domain.metas))

    return read_text


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace(";", ","),
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("no\n", "no\n\n", 3),
        TEXT + ";;;\n" * 30,
        TEXT.replace("low;", "low ;", 5).replace(";yes", "; yes", 5),
    ],
    ids=["commas", "Windows", "blank lines", "empty rows", "stray spaces"],
)
def test_the_model_is_the_same(read_csv, content):
    with warnings.catch_warnings(action="error", category=InputWarning):
        assert HINTLearner()(read_csv(content)).hierarchy == HINTLearner()(read_csv(TEXT)).hierarchy


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (TEXT.replace(".", ","), "'size' were read as categories.*separators"),
        (LONG_TEXT.replace(".", ","), "'size' were read as (text|categories).*separators"),
        (LONG_TEXT.replace(";2.25;", ";n/a;", 1), "'size' were read as text.*Edit Domain"),
        (TEXT.replace("yes", "Yes", 5), "'Yes' and 'yes' count as different values of 'ok'"),
        ("Survey of 2024;;;\n" + TEXT, "title"),
    ],
    ids=["decimal commas", "many decimal commas", "a word among numbers", "mixed case", "title row"],
)
def test_a_misparsed_file_gives_a_warning(read_csv, content, expected_message):
    with pytest.warns(InputWarning, match=expected_message):
        HINTLearner()(read_csv(content))


@pytest.mark.parametrize(
    "content", [TEXT.upper().replace("OK", "ok"), TEXT.replace(";3;", ";3.0;"), TEXT.replace(";", " ;")]
)
def test_a_test_file_with_other_formatting_gets_the_same_classes(read_csv, content):
    train, test = read_csv(TEXT), read_csv(content)
    assert HINTLearner()(train)(test.transform(Domain(test.domain.attributes))).tolist() == train.Y.tolist()


def test_a_test_file_with_fewer_values_is_not_misread(read_csv):
    """The two domains compare equal, although 'low' has index 1 in one and index 0 in the other."""
    test = read_csv("".join(line for line in TEXT.splitlines(True) if not line.startswith("high")))
    assert HINTLearner()(read_csv(TEXT))(test).tolist() == test.Y.tolist()


@pytest.mark.parametrize("name", ["iris", "zoo", "heart_disease", "titanic", "brown-selected"])
def test_correctly_parsed_tables_give_no_warning(name):
    assert not collect_input_warnings(Table(name))


def test_the_labels_of_a_saved_count_give_no_warning():
    assert not collect_input_warnings(
        Table.from_domain(Domain([DiscreteVariable("count(a, b, c)", ("0, 3+", "1", "2"))]))
    )


def test_merged_values_give_no_warning():
    domain = Domain([DiscreteVariable("size", ("0.5", "1.5", "2.5", "3.5"))], DiscreteVariable("y", tuple("abc")))
    reduced = RemoveRedundant("min_complexity")(Table.from_list(domain, [[0, 0], [1, 0], [2, 1], [3, 2]]))
    assert "0.5, 1.5" in reduced.domain["size"].values
    assert not collect_input_warnings(reduced)
