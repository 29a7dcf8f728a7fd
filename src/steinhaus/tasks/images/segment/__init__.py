"""Cutting an image into regions."""
