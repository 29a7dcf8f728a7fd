"""The inner loops of k-means++ and of each variant of k-means, under its name."""
