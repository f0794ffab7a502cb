"""Redundancy removal and feature construction."""
