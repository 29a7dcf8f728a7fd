"""Reading tables of every format, and finding the types of their columns."""
