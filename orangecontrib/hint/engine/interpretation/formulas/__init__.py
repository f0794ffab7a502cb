"""Recognition and formatting of the formula that a table computes."""
