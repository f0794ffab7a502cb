"""The hierarchy, its tables and sums, and its evaluator."""
