"""One module for each suite, with a function `run(options)` that yields its tables."""
