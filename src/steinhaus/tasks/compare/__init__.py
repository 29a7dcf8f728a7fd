"""Comparing methods on a table."""
