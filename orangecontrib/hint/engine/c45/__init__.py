"""C4.5 decision trees.

Follows J. R. Quinlan, C4.5: Programs for Machine Learning (1993), with the penalty on numeric splits from
his Improved Use of Continuous Attributes in C4.5 (1996). Each stage processes a batch of nodes at the same
depth. The `tree` module does not import Numba.
"""
