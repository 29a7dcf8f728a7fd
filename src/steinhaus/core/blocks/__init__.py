"""Rows in blocks: files and Dask collections."""
