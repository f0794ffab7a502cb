"""The views of Hierarchy Viewer."""
