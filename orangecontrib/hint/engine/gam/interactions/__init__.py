"""Finding where a scorecard's inputs act together: boxes that become tables, and indexes."""
