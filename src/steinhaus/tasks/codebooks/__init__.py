"""Vector quantisation, product and residual quantisation, and visual words."""
