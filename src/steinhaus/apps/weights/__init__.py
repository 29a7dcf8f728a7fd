"""Model weights as small tables and packed indices."""
