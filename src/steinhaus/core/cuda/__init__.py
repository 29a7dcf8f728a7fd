"""Rows on a GPU. These modules need the extra `gpu`."""
