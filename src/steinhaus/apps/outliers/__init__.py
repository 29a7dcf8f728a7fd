"""Rows that are unlike their peers, and why."""
