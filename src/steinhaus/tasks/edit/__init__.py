"""Renaming and merging the segments of a saved model."""
