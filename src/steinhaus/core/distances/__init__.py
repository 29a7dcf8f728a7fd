"""Distances in any metric, a block at a time."""
