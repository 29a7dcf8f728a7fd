"""Leaving the local minimum in which a run ended. `effort` chooses how."""
