"""Fitting the tables of a tree with a fixed structure."""
