"""Getting rows ready for a fit."""
