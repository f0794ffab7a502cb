"""Where the package's files are. Its metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

# The one copy of the icons and of the help pages is at the top level, and is installed inside the package.
OUTSIDE = {"orangecontrib.hint.icons": "icons", "orangecontrib.hint.doc": "doc"}

setup(
    packages=[*find_namespace_packages(include=["orangecontrib.hint*"], exclude=["*.__pycache__"]), *OUTSIDE],
    package_dir=OUTSIDE,
    package_data={"": ["*.svg", "*.ows", "*.dxi"], "orangecontrib.hint.doc": ["**/*.md", "**/*.png", "**/*.svg"]},
    include_package_data=False,
)
