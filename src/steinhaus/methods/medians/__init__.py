"""K-medians."""
