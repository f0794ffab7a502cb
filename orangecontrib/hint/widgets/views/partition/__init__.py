"""The views of Partition Explorer."""
