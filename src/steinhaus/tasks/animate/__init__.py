"""Animating the steps of k-means."""
