"""Feature attribution: Shapley values for each row, and global importances."""
