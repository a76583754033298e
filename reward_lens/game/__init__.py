"""The blind auditing game."""
