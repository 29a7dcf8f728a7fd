"""Distances between pairs of rows in any metric, block by block."""
