"""Trees of thresholded sums. They have few parameters and no width limit, so they warm-start the table search."""
