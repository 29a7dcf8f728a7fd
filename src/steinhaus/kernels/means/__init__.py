"""From labels to centres, by exact sums."""
