"""Conversion of the best tree of soft tables to small deterministic tables."""
