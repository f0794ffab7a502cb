import subprocess
import sys
from pathlib import Path

from AnyQt.QtSvg import QSvgRenderer
from orangecanvas.help.manager import HelpManager
from orangecanvas.resources import icon_loader

from orangecontrib.hint import widgets
from orangecontrib.hint.widgets.headless import get_widget_registry


def test_canvas_discovers_every_widget_with_a_distinct_icon():
    registry = get_widget_registry()
    descriptions = [registry.category("HINT"), *registry.widgets("HINT")]
    assert len(descriptions) == 1 + len(list(Path(widgets.__file__).parent.glob("ow*.py")))
    assert len({description.icon for description in descriptions}) == len(descriptions)
    for description in descriptions:
        assert QSvgRenderer(description.icon).isValid(), description.name
        assert not icon_loader.from_description(description).get(description.icon).isNull()


def test_f1_opens_the_help_page_of_each_widget():
    manager = HelpManager()
    manager.set_registry(get_widget_registry())
    for description in get_widget_registry().widgets("HINT"):
        page = Path(manager.search({"id": description.qualified_name}).toLocalFile())
        assert f">{description.name}</h1>" in page.read_text("utf-8")


def test_discovery_imports_nothing_slow():
    script = """
import importlib, pkgutil, sys
from orangecontrib.hint import widgets
for module in pkgutil.iter_modules(widgets.__path__, widgets.__name__ + "."):
    if not module.ispkg:
        importlib.import_module(module.name)
print(sorted({"numba", "dexipy", "markdown_it", "distributed"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr
