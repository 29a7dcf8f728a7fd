"""K-means on the observed values of rows with missing ones, with or without categories."""
