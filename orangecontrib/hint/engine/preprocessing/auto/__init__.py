"""Redundancy removal and feature construction based on a model fitted by the default method."""
