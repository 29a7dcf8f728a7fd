"""Vector quantisation, and bags of visual words."""
