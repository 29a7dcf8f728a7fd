"""Clustering an image's pixels."""
