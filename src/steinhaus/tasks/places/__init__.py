"""Clustering latitudes and longitudes."""
