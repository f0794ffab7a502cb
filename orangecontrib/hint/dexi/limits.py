"""Size limits of .dxi files."""

# Limits of the DEXi program.
MAX_TABLE_RULES = 10_000
MAX_VALUES = 100
#: DEXi compares numbers with a tolerance, so the bounds of an export stay at least this far apart.
MIN_CUT_GAP = 1e-5

# Limits of this package. DEXi lists every rule and repeats a shared concept at each use; the repeats are counted.
MAX_RULES = 1_000_000
MAX_ATTRIBUTES = 10_000
MAX_DEPTH = 200
