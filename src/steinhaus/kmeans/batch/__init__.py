"""Many small k-means problems in one call."""
