"""Agglomerative clustering, for tables."""
