"""Many rows replaced by few weighted ones."""
