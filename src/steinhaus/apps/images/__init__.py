"""Reducing the colours of an image, and cutting it into regions."""
