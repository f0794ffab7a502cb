"""Qt models and views for the table of a concept."""
