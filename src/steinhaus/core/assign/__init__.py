"""Ways to label rows that skip distances, all with the labels of a full scan."""
