"""Datasets, centres, passes over the rows, the Lloyd loop and restarts."""
