"""DBSCAN and OPTICS, for tables."""
