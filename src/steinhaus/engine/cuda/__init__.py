"""Rows on an NVIDIA GPU. These modules need the extra `gpu`, so import them only on demand."""
