"""Posterior sampling of deterministic tables for a fixed tree whose concepts have ordered values."""
