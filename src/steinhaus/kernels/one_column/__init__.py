"""K-means on single numbers."""
