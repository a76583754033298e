"""Intervals and power."""
