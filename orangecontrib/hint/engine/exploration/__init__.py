"""Interactive decomposition: the paper's single step, with the user selecting each bound set."""
