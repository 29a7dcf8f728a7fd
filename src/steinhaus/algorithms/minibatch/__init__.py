"""Mini-batch k-means, for fits and streams."""
