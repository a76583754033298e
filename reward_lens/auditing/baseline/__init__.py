"""What got worse between two models."""
