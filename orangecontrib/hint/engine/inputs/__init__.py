"""Row sampling, column selection, feature encoding and screening statistics for the default method."""
