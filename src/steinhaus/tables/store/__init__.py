"""Tables and their columns, in memory or in scratch files."""
