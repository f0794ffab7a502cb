"""Analyses of a model and a table for the widgets. They use no Qt classes."""
