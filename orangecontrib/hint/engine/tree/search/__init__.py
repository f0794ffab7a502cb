"""Structure search for trees of tables."""
