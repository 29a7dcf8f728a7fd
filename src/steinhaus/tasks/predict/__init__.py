"""Labelling new rows with a saved model of any other task."""
