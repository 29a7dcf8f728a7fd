"""K-means on single numbers, where the optimum can be found."""
