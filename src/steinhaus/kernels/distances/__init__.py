"""Distances between pairs of rows in any metric, and the silhouette's sums of them."""
