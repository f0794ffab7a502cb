"""Rendering of a hierarchy as a text outline or a diagram."""
