"""Import and export of .dxi files, the format of DEXi, a tool for qualitative multi-attribute decision models."""

from .reading import DexiFile, read_dexi
from .writing import write_dexi

__all__ = ["DexiFile", "read_dexi", "write_dexi"]
