"""Kernel k-means: clusters that need not be convex."""
