"""Segments over time: their numbers and names, their drift, and the rows that move between them."""
