"""Conversion of Orange tables to the engine's arrays, and matching of new data to the training columns."""
