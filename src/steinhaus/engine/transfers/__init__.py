"""The methods that move one row at a time, and the clusters that they share."""
