"""Replacing many rows by a few weighted ones."""
