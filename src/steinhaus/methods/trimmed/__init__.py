"""Trimmed k-means."""
