"""Measurements beside rival tools. Run `python -m benchmarks --help`."""
