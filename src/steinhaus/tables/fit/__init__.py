"""Fitting a method to a prepared table, and the model that results."""
