"""Paths of the resource directories: at the repository root in a checkout, inside the package once installed."""

from pathlib import Path


def get_resource_directory(name: str) -> Path:
    package_directory = Path(__file__).parent
    installed_directory = package_directory / name
    return installed_directory if installed_directory.is_dir() else package_directory.parents[1] / name


def get_icon_path(file_name: str) -> str:
    return str(get_resource_directory("icons") / file_name)
