"""Interpretation of a fitted hierarchy: formulas, compact rules, weights, comparisons and what-if analysis."""
