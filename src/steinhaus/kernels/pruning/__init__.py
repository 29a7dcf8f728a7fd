"""Bounds that rule centres out before they are scored."""
