"""The example workflows. Orange's examples dialog lists every .ows file in this directory."""

from pathlib import Path

FOLDER = Path(__file__).parent
