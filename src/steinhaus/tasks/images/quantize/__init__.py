"""Reducing an image to a palette."""
