"""Splitting clusters in two, for `BisectingKMeans` and `init="bisecting"`."""
