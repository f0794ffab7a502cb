"""The scorecard: points for each input, and for the concepts that the data supports."""
