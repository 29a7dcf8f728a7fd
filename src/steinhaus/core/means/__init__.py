"""Exact sums of the rows in each cluster, and the means that follow from them."""
