"""Vector quantisation, product quantisation and visual words."""
