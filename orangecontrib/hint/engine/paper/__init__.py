"""Function decomposition as published by Zupan, Bohanec, Demšar and Bratko (IEEE Intelligent Systems, 1998)."""

from .decomposition import fit_decomposition
from .preparation import ContradictionError, prepare_paper_examples

__all__ = ["ContradictionError", "fit_decomposition", "prepare_paper_examples"]
