"""Optimising against a reward model, and repairing it."""
