"""The other clustering methods, one folder each. They do not import each other."""
