"""The What if tab of Hierarchy Viewer."""
