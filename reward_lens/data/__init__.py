"""Pairs, readers, features and carriers."""
