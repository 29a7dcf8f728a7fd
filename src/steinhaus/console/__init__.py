"""The options and the terminal output that the commands share."""
