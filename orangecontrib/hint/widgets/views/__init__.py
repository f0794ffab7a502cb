"""Qt views and panels that the widgets share."""
