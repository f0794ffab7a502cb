"""Interpretation of sums: the magnitude of their terms, and formatting of their points."""
