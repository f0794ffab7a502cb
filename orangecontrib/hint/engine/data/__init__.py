"""Training data preparation: targets, losses, feature encoding and row deduplication."""
