"""Clustering applied to a kind of data."""
