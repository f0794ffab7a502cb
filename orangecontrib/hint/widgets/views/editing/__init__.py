"""Views for changing the structure of a model and for reviewing a revision."""
