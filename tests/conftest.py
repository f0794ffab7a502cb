import os
from tempfile import TemporaryDirectory

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if hasattr(os, "geteuid") and os.geteuid() == 0:
    os.environ["QTWEBENGINE_DISABLE_SANDBOX"] = "1"  # Qt WebEngine cannot start as root with the sandbox.

# Isolate the widgets' default settings, which Orange reads and writes in the XDG directories.
_settings_directory = TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = os.environ["XDG_CONFIG_HOME"] = _settings_directory.name
