"""The examples in doc/ and in the docstrings run, and give their documented results."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

from orangecontrib import hint

DOC_DIRECTORY = Path(__file__).parents[1] / "doc"
PACKAGE_DIRECTORY = Path(hint.__file__).parent


def find_doctest_modules():
    """Return the names of the modules with doctests. The source is searched, so that collection imports none."""
    return [
        ".".join([hint.__name__, *path.relative_to(PACKAGE_DIRECTORY).with_suffix("").parts]).removesuffix(".__init__")
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
        if re.search(r'^\s*(r?""")?>>> ', path.read_text("utf-8"), re.MULTILINE)
    ]


@pytest.mark.parametrize("page", ["scripting.md", "dexi.md", "revision.md", "experiments.md", "paper-method.md"])
def test_the_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    if page == "experiments.md":
        pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOC_DIRECTORY / page).read_text("utf-8"), re.DOTALL)
    namespace = {"__name__": page}  # not "__main__", under which an example starts a cluster
    assert examples
    for example in examples:
        exec(compile(example, page, "exec"), namespace)


def test_doctest_modules_are_found():
    assert {"orangecontrib.hint.learner", "orangecontrib.hint.samples"} <= set(find_doctest_modules())


@pytest.mark.parametrize("module_name", find_doctest_modules())
def test_the_doctests_pass(module_name, tmp_path, monkeypatch):
    module = import_module(module_name)
    monkeypatch.chdir(tmp_path)
    # ELLIPSIS matches the default of `pytest --doctest-modules`. Failures are printed to stdout.
    results = doctest.testmod(module, verbose=False, optionflags=doctest.ELLIPSIS)
    assert results.attempted > 0
    assert results.failed == 0
