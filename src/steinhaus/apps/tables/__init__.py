"""Clustering the rows of a table: choose columns, prepare them, fit, summarise."""
