"""Conversion of sums and of sparse or oversized tables to dense tables within DEXi's limits."""
