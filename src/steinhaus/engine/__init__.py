"""Blocks of rows, the passes over them and the threads that run those."""
