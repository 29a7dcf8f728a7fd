"""Centres that are prepared once, to label new rows many times."""
