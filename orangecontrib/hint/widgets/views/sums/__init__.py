"""Bar and curve plots of the points of sums."""
