"""Reward models: load, score, read and patch."""
