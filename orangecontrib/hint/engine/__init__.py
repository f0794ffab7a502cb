"""Function decomposition on integer arrays. Nothing here imports Orange or Qt."""

from . import storage  # noqa: F401 (registers the pickle reducer of Hierarchy)
