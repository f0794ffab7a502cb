"""Manual edits of a hierarchy, stored as replayable records in a workflow."""
