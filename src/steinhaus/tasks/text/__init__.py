"""Clustering documents and log lines."""
