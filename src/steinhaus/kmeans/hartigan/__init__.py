"""Hartigan-Wong and MacQueen, which update the means after every row."""
