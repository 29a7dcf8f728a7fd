"""Drawing rows by their distances from centres."""
