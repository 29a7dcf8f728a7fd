"""Finding unusual rows."""
