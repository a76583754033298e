"""Planting."""
