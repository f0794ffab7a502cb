"""Revision of an existing model: its concepts are retained, and its rules are corrected and filled from data."""
