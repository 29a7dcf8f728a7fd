"""Compressing a model's weights with lookup tables."""
