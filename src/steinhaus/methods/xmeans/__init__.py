"""X-means."""
