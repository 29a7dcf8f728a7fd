"""Results to figures. Computes nothing."""
