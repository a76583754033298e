"""Findings on real models, spike-in, and the auditing game."""
