"""Learning a tree of lookup tables: its objective, fitting, structure search, sampling and postprocessing."""
