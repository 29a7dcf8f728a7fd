"""Errors, parameter checks, array types, threads, scratch memory and tuning constants."""
