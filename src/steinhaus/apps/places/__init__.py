"""Places on the Earth."""
