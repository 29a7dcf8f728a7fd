"""Clustering a table."""
