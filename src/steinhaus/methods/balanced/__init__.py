"""K-means with limits on the clusters' sizes."""
