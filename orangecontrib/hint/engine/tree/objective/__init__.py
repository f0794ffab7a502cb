"""The score that the tree search maximizes. doc/method.md gives the formula."""
