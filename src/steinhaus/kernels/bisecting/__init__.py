"""Splitting a cluster in two. `splits` is a whole split."""
