"""Exact labels in one pass, with no bounds from an earlier one."""
