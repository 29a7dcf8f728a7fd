"""Limits on the sizes of many clusters, at the cost of a few searches for each row."""
