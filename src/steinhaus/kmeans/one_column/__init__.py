"""The optimal clusters of a single column."""
