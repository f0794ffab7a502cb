"""Redundancy removal and feature construction by the paper's single step."""
