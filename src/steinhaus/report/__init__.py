"""Results to HTML. Computes nothing."""
