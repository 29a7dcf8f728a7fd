"""The state and the passes of each variant of k-means, under its name."""
