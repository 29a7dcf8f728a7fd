"""Passes in which every row meets every centre, for fuzzy, mixture and balanced fits."""
