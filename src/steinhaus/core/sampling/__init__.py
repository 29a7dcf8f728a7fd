"""Weighted samples of the rows."""
