"""The kernels that score rows against centres, and turn scores into exact labels."""
