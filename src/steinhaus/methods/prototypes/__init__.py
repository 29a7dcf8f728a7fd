"""K-prototypes: means for numbers and modes for categories."""
