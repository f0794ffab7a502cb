"""The widgets of the HINT category."""

from ..resources import get_icon_path

NAME = "HINT"
DESCRIPTION = "Readable feature hierarchies by function decomposition."
ICON = get_icon_path("Category-HINT.svg")
BACKGROUND = "#BFE3D0"
PRIORITY = 100
