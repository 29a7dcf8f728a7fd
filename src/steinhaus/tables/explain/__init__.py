"""Profiles, names and rules that describe the clusters of a table."""
