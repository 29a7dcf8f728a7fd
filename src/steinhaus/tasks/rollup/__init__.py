"""Summing up a log of events as one row for each ID."""
