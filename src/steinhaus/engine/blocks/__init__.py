"""Rows that are visited a block at a time: those of a file, and those on a Dask cluster."""
