"""Documents and log lines."""
